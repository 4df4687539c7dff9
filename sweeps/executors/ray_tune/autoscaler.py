"""This module finds the nodes that a cluster's autoscaler may start.

Ray does not tell a driver, so they are read from the file that Ray's launcher puts on the head.
"""

import os
from pathlib import Path

from ruamel.yaml import YAML

from sweeps.executors.resources import Size

_LAUNCHER_FILE = "ray_bootstrap_config.yaml"
_SET_BY_KUBERAY = "RAY_USAGE_STATS_KUBERAY_IN_USE"


def possible_nodes(is_on_head: bool) -> list[Size] | None:
    """Return the size of every node that the cluster can have, including its head.

    The list is empty for a cluster of fixed size. The result is None if this machine cannot tell.
    """
    if not is_on_head or _SET_BY_KUBERAY in os.environ:
        return None
    file = Path.home() / _LAUNCHER_FILE
    config = YAML(typ="safe").load(file) if file.exists() else None
    if not config:
        return []
    most = config.get("max_workers", 2)
    nodes = []
    for name, kind in config.get("available_node_types", {}).items():
        count = 1 if name == config["head_node_type"] else min(kind.get("max_workers", most), most)
        nodes += [size_of(kind.get("resources") or {})] * count
    return nodes


def size_of(resources: dict[str, float]) -> Size:
    return Size(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))
