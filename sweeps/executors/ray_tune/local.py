"""This module starts a private Ray for one run, which stays on loopback and is removed after."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.errors import SweepFailed
from sweeps.executors.ray_tune import janitor
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES, ray_settings
from sweeps.executors.resources import Workers, this_machine
from sweeps.system.environment import variables
from sweeps.system.ray_internals import keeping_signal_handlers, minimal_local_node

_START_ATTEMPTS = 3
# So many workers start with Ray. A small sweep would have no work for more.
_MOST_FIRST_WORKERS = 8
_WORKER_MODULES = ("sweeps.system.preload", "sweeps.executors.ray_tune.trainable")

_SETTINGS = {
    # Despite its name, 0 keeps Ray on 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # Workers get the same share of the processor as the driver and the mirror.
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "1",
    "RAY_prestart_worker_first_driver": "0",
    # The raylet closes its agents' standard input when it ends.
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
    # Tune would set this for its workers, for the sake of PyTorch Lightning.
    "PL_DISABLE_FORK": "1",
    "RAY_enable_metrics_collection": "0",
}

# Ray reads the token once, so every Ray of this process shares it.
_TOKEN = secrets.token_hex(32)


@contextlib.contextmanager
def local_ray(verbose: bool, workers: Workers, modules: Sequence[str]) -> Iterator[Path]:
    """Start Ray on this machine for the length of the block, and yield a scratch folder.

    The first workers import these `modules` while the driver is still importing Tune.
    """
    # Ray's sockets live below this folder, and their paths must stay under 104 characters.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    scratch = tempfile.mkdtemp(prefix="rs", dir=parent)
    janitor_command = [sys.executable, "-P", janitor.__file__, str(os.getpid()), scratch]
    with (
        subprocess.Popen(janitor_command, stdin=subprocess.PIPE, start_new_session=True),
        variables(_SETTINGS),
        ray_settings(verbose),
    ):
        import ray

        try:
            first = min(workers.count, _MOST_FIRST_WORKERS)
            inherited = {
                **WORKER_VARIABLES,
                **dict.fromkeys(("RAY_TMPDIR", janitor.SCRATCH_VARIABLE), scratch),
                "RAY_AUTH_TOKEN": _TOKEN,
                "RAY_preload_python_modules": ",".join([*_WORKER_MODULES, *modules]),
                # Ray would set this only after the workers have imported NumPy.
                "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(workers.each.cpus)),
            }
            with (
                keeping_signal_handlers(),
                minimal_local_node(verbose, first),
                variables(inherited),
            ):
                _start(verbose)
            yield Path(scratch)
        finally:
            ray.shutdown()


def _start(verbose: bool) -> None:
    import ray

    machine = this_machine()
    for _ in range(_START_ATTEMPTS):
        try:
            ray.init(
                address="local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=False,
                log_to_driver=verbose,
            )
            return
        except Exception as error:
            # On a busy machine, Ray's processes can time out waiting for each other.
            cause = " ".join(str(error).split())
            ray.shutdown()
    raise SweepFailed(
        f"Ray did not start in {_START_ATTEMPTS} tries. The machine may be too busy: run the same "
        f"command again when it is not. Ray said: {cause:.300}"
    )
