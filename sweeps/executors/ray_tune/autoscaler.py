"""This module finds the nodes that a cluster's autoscaler may start.

Ray does not tell a driver, so they are read from the autoscaler's configuration file.
"""

from pathlib import Path

import psutil
from ruamel.yaml import YAML

from sweeps.executors.resources import Size

_OPTION = "--autoscaling-config="


def possible_nodes(gcs_address: str) -> list[Size] | None:
    """Return the size of every node that the cluster can have, including its head.

    The list is empty for a cluster of fixed size. The result is None if the autoscaler runs on
    another machine, as on KubeRay.
    """
    port = gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        is_monitor = any("autoscaler" in word and word.endswith("monitor.py") for word in words)
        if is_monitor and any(w.startswith("--gcs-address") and w.endswith(port) for w in words):
            files = [word.removeprefix(_OPTION) for word in words if word.startswith(_OPTION)]
            return _configured_nodes(Path(files[0]).expanduser()) if files else []
    return None


def size_of(resources: dict[str, float]) -> Size:
    return Size(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def _configured_nodes(file: Path) -> list[Size]:
    config = YAML(typ="safe").load(file)
    most = config.get("max_workers", 2)
    return [
        size_of(kind.get("resources") or {})
        for name, kind in config["available_node_types"].items()
        for _ in range(
            1 if name == config["head_node_type"] else min(kind.get("max_workers", most), most)
        )
    ]
