"""A real Ray cluster on loopback, each node a family of processes that the test owns."""

import contextlib
import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from sweeps.system.environment import own_packages
from tests.end_to_end.commands import descendants, free_port, wait_for

BIN = Path(sys.executable).parent


@dataclass
class Node:
    process: subprocess.Popen
    id: str = ""

    def kill(self):
        family = descendants(self.process)
        self.process.kill()
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, folder):
        self.folder, self.port, self._nodes = folder, free_port(), []
        self.gcs, self.url = f"127.0.0.1:{self.port}", f"http://127.0.0.1:{free_port()}"
        self.flags = ("--address", self.url)
        self.client_env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.env = self.client_env | {
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        # Without this file, Ray asks the cloud metadata addresses where it runs.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")

    def start_head(self, cpus, *options):
        head = self._start(
            BIN / "ray",
            *("start", "--head", "--block", f"--port={self.port}", f"--num-cpus={cpus}"),
            *("--num-gpus=0", f"--object-store-memory={100 << 20}", "--dashboard-host=127.0.0.1"),
            f"--dashboard-port={self.url.rpartition(':')[2]}",
            f"--dashboard-agent-listen-port={free_port()}",
            *("--min-worker-port=0", "--max-worker-port=0", *options),
        )
        assert any("Ray runtime started" in line for line in head.process.stdout)
        wait_for(self.nodes)

    def add_node(self, cpus=1, gpus=0, hidden=None):
        """With `hidden`, it sees neither those folders, nor the head's, nor regsweep's code."""
        command = [sys.executable, Path(__file__).with_name("node.py"), self.gcs, cpus, gpus]
        if hidden:
            folders = (shlex.quote(str(f)) for f in (*hidden, self.folder, *own_packages()))
            script = "".join(f"mount -t tmpfs none {f} && " for f in folders) + 'exec "$@"'
            command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh", *command]
        node = self._start(*command)
        node.id = node.process.stdout.readline().strip()[:8]
        assert node.id
        return node

    def nodes(self):
        """The resources of each node that is alive."""
        token = {"Authorization": f"Bearer {self.env['RAY_AUTH_TOKEN']}"}
        answer = requests.get(f"{self.url}/api/v0/nodes", headers=token, timeout=30)
        nodes = answer.json()["data"]["result"]["result"] if answer.ok else []
        return [node["resources_total"] for node in nodes if node["state"] == "ALIVE"]

    def autoscale(self, most):
        """A head without CPUs, and Ray's fake provider for up to `most` workers."""
        head = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
        config = {
            "cluster_name": "fake",
            "provider": {
                # By its own name, it would need a file of defaults that Ray's wheel lacks.
                "type": "external",
                "module": "ray.autoscaler._private.fake_multi_node.node_provider"
                ".FakeMultiNodeProvider",
                "use_node_id_as_ip": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
                "launch_multiple": True,
                "head_node_id": head,
                "gcs_address": self.gcs,
            },
            "max_workers": most,
            "idle_timeout_minutes": 0.1,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
                "gpu": {
                    "resources": {"CPU": 1, "GPU": 1, "object_store_memory": 100 << 20},
                    "node_config": {},
                    "min_workers": 0,
                    "max_workers": most,
                },
            },
            "upscaling_speed": 1,
            "auth": {},
            "file_mounts": {},
            "cluster_synced_files": [],
            **{f"{kind}setup_commands": [] for kind in ("", "head_", "worker_")},
        }
        (file := self.folder / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
        self.env |= {
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_CLOUD_INSTANCE_ID": head,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head,
        }
        self.start_head(0, f"--autoscaling-config={file}")

    def _start(self, *command):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd="/",
            env=os.environ | self.env | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._nodes.append(Node(process))
        return self._nodes[-1]

    def end(self):
        for node in self._nodes:
            node.kill()


@contextlib.contextmanager
def new_cluster():
    # Ray's sockets live below this folder, and their paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(Path(folder))
        try:
            yield cluster
        finally:
            cluster.end()
