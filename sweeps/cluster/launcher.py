"""This module starts, reaches and ends the cluster of a cluster.yaml, with Ray's launcher."""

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

import boto3
import click
from botocore.exceptions import BotoCoreError, ClientError
from ray.autoscaler import sdk
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_CLUSTER_NAME, TAG_RAY_NODE_KIND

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
    """Yield the cluster's configuration, with a temporary kit among its file mounts."""
    with tempfile.TemporaryDirectory() as kit:
        write_kit(Path(kit))
        yield file.written | {
            "file_mounts": {**(file.written.get("file_mounts") or {}), MOUNT: kit}
        }


def up(file: ClusterFile) -> None:
    with _explaining_errors(file), launch_config(file) as config:
        sdk.create_or_update_cluster(config, no_config_cache=True)


def down(file: ClusterFile) -> None:
    with _explaining_errors(file):
        sdk.teardown_cluster(copy.deepcopy(file.written))


def head_address(file: ClusterFile) -> str | None:
    """Return the head's IP address, or None if the cluster is not up. This creates nothing."""
    provider = file.filled["provider"]
    filters = [
        {"Name": "instance-state-name", "Values": ["pending", "running"]},
        {"Name": f"tag:{TAG_RAY_CLUSTER_NAME}", "Values": [file.name]},
        {"Name": f"tag:{TAG_RAY_NODE_KIND}", "Values": [NODE_KIND_HEAD]},
    ]
    with _explaining_errors(file):
        ec2 = boto3.resource("ec2", provider["region"], **provider.get("aws_credentials") or {})
        if (head := next(iter(ec2.instances.filter(Filters=filters)), None)) is None:
            return None
    return head.private_ip_address if provider.get("use_internal_ips") else head.public_ip_address


@contextlib.contextmanager
def tunnel(
    file: ClusterFile, port: int, local: int = 0
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Forward a local port to `port` on the head. Yield the local URL and ssh's process."""
    if (head := head_address(file)) is None:
        raise BadInput(f"the cluster {file.name!r} is not up. Start it with `regsweep cluster up`.")
    with _explaining_errors(file), contextlib.redirect_stdout(None):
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
def _explaining_errors(file: ClusterFile) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (BotoCoreError, ClientError, click.ClickException) as error:
        raise BadInput(f"{file.path}: AWS: {error}. docs/cluster.md lists what it needs.") from None
