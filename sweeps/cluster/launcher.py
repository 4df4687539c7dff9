"""This module starts, reaches and ends the cluster of a cluster.yaml, with Ray's launcher."""

import contextlib
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from botocore.exceptions import BotoCoreError, ClientError
from ray.autoscaler import sdk

from sweeps.cluster.config import ClusterFile
from sweeps.cluster.jobs import Jobs, WrongToken
from sweeps.cluster.kit import MOUNT, write_kit
from sweeps.cluster.remote import Remote
from sweeps.cluster.ssh import Ssh
from sweeps.errors import BadInput, SweepFailed, listing
from sweeps.system.environment import variables
from sweeps.system.ray_internals import guarding_head

GCS_PORT = 6379
JOBS_PORT = 8265
MLFLOW_PORT = 5000
# A worker's first set-up downloads several gigabytes.
_SECONDS_TO_JOIN = 20 * 60


@contextlib.contextmanager
def launch_config(file: ClusterFile) -> Iterator[dict[str, Any]]:
    """Yield the cluster's configuration, with a temporary kit among its file mounts."""
    written = file.provider.written
    with tempfile.TemporaryDirectory() as kit:
        write_kit(Path(kit))
        yield written | {"file_mounts": {**(written.get("file_mounts") or {}), MOUNT: kit}}


def up(file: ClusterFile, held: str) -> None:
    """Start the head, or restart Ray on it. `held` names the sweeps that it holds."""

    def refuse() -> None:
        if file.provider.is_rented:
            raise BadInput(
                f"{file.path}: the head of {file.name!r} was started with other settings or "
                f"another SSH key. To apply these, Ray would replace that machine, and lose "
                f"{held}. Nothing was changed. Use the file and the key that started it, or pull "
                "the sweeps and run `regsweep cluster down` first."
            )

    if not file.provider.is_rented:
        head_of(file).run("true")  # Ray's launcher would keep trying for a quarter of an hour.
    with (
        _explaining_errors(file),
        launch_config(file) as config,
        guarding_head(refuse),
        variables(file.provider.launcher_variables),
    ):
        sdk.create_or_update_cluster(config, no_config_cache=True)


def wait_for_workers(file: ClusterFile, say: Callable[[str], None]) -> None:
    """Wait until the standing workers have joined, so that a first sweep sees their GPUs."""
    workers = file.provider.standing_workers()
    if not workers:
        return
    say(f"The head is up, and is setting up {listing(workers)}. Ctrl-C leaves that running.")
    deadline = time.monotonic() + _SECONDS_TO_JOIN
    with connected(file) as remote:
        while len(remote.jobs.nodes()) <= len(workers):
            if time.monotonic() > deadline:
                joined = remote.jobs.nodes()
                absent = [host for host in workers if _address_of(host) not in joined]
                raise SweepFailed(
                    f"{listing(absent)} did not join, and the cluster runs without them. The "
                    "reason is in /tmp/ray/session_latest/logs/monitor.* on the head."
                )
            time.sleep(1)


def down(file: ClusterFile) -> list[str]:
    with _explaining_errors(file):
        return file.provider.end()


def head_of(file: ClusterFile) -> Ssh:
    with _explaining_errors(file):
        if head := file.provider.head():
            return head
    raise BadInput(f"the cluster {file.name!r} is not up. Start it with `regsweep cluster up`.")


@contextlib.contextmanager
def connected(file: ClusterFile) -> Iterator[Remote]:
    """Reach the cluster's Jobs API through a tunnel. Whoever may log in may also use its token."""
    head = head_of(file)
    with head.tunnel(JOBS_PORT) as (url, _):
        label = f"the cluster {file.name!r}"
        try:
            jobs = Jobs(url, label=label)
        except WrongToken:
            jobs = Jobs(url, head.run("echo; cat ~/.ray/auth_token").split()[-1], label)
        # A container on the head does not see what is uploaded beside it.
        uploads = None if file.provider.filled.get("docker") else head
        yield Remote(jobs, label, ["--cluster", str(file.path)], uploads)


def _address_of(host: str) -> str:
    with contextlib.suppress(OSError):
        return socket.gethostbyname(host)
    return host


@contextlib.contextmanager
def _explaining_errors(file: ClusterFile) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (BotoCoreError, ClientError) as error:
        raise BadInput(f"{file.path}: AWS: {error}. docs/cluster.md lists what it needs.") from None
    except click.ClickException as error:
        raise BadInput(f"{file.path}: {error} Ray's output above has the cause.") from None
