"""Starting, reaching and ending the cluster of a file, with Ray's cluster launcher."""

import contextlib
import copy
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from botocore.exceptions import BotoCoreError, ClientError
from ray.autoscaler import sdk
from ray.autoscaler._private.providers import _get_node_provider
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_NODE_KIND

from sweeps.cluster.config import ClusterFile
from sweeps.cluster.kit import MOUNT, write_kit
from sweeps.errors import BadInput
from sweeps.tracking.server import free_port

JOBS_PORT, MLFLOW_PORT = 8265, 5000

_SSH_OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": "8",
    "ExitOnForwardFailure": "yes",
    "ServerAliveInterval": "30",
    # As Ray's launcher has it: each head has a new key, at an address that others had before.
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": "/dev/null",
    "LogLevel": "ERROR",
}


@contextlib.contextmanager
def launch_config(file: ClusterFile) -> Iterator[dict[str, Any]]:
    """The file, with this project among its mounts for the length of the block."""
    with tempfile.TemporaryDirectory() as kit:
        write_kit(Path(kit))
        yield file.written | {
            "file_mounts": {**(file.written.get("file_mounts") or {}), MOUNT: kit}
        }


def up(file: ClusterFile) -> None:
    with _explaining(file), launch_config(file) as config:
        sdk.create_or_update_cluster(config, no_config_cache=True)


def down(file: ClusterFile) -> None:
    with _explaining(file):
        sdk.teardown_cluster(copy.deepcopy(file.written))


def head_address(file: ClusterFile) -> str | None:
    """None if it is not up. Unlike Ray's own call, this creates no role, key or group."""
    with _explaining(file):
        provider = _get_node_provider(settings := file.filled["provider"], file.name)
        find = provider.internal_ip if settings.get("use_internal_ips") else provider.external_ip
        heads = provider.non_terminated_nodes({TAG_RAY_NODE_KIND: NODE_KIND_HEAD})
        return find(heads[0]) if heads else None


@contextlib.contextmanager
def tunnel(
    file: ClusterFile, port: int, local: int = 0
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yields the URL on this machine of a port on the head's loopback, and ssh's process."""
    if (head := head_address(file)) is None:
        raise BadInput(f"the cluster {file.name!r} is not up. Start it with `regsweep cluster up`.")
    with _explaining(file), contextlib.redirect_stdout(None):
        auth = sdk.bootstrap_config(copy.deepcopy(file.written))["auth"]
    local = free_port(local)
    options = _SSH_OPTIONS | {"ProxyCommand": auth.get("ssh_proxy_command", "none")}
    command = [
        "ssh",
        *(f"-o{name}={value}" for name, value in options.items()),
        *("-i", auth["ssh_private_key"], "-l", auth["ssh_user"]),
        *("-N", "-L", f"127.0.0.1:{local}:127.0.0.1:{port}", head),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as ssh:
        try:
            while not _listens(local):
                if ssh.poll() is not None:
                    said = " ".join(ssh.communicate()[1].split())
                    raise BadInput(f"ssh cannot reach the head of {file.name!r}: {said:.300}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{local}", ssh
        finally:
            ssh.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def _explaining(file: ClusterFile) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (BotoCoreError, ClientError, click.ClickException) as error:
        raise BadInput(f"{file.path}: AWS: {error}. docs/cluster.md lists what it needs.") from None
