"""This module starts a private Ray for one run, which stays on loopback and is removed after."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sweeps.executors.ray_tune import janitor
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES, ray_settings
from sweeps.executors.resources import this_machine
from sweeps.system.environment import variables
from sweeps.system.ray_internals import keeping_signal_handlers, minimal_local_node

_START_ATTEMPTS = 3

_SETTINGS = {
    # Despite its name, 0 keeps Ray on 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # Workers get the same share of the processor as the driver and the mirror.
    "RAY_worker_niceness": "0",
    # Tune gives its workers an environment of their own, so it cannot use these.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
}

# Ray reads the token once, so every Ray of this process shares it.
_TOKEN = secrets.token_hex(32)


@contextlib.contextmanager
def local_ray(verbose: bool) -> Iterator[Path]:
    """Start Ray on this machine for the length of the block, and yield a scratch folder."""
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
            with keeping_signal_handlers(), minimal_local_node(keep_log_monitor=verbose):
                _start(Path(scratch), verbose)
            yield Path(scratch)
        finally:
            ray.shutdown()


def _start(folder: Path, verbose: bool) -> None:
    import ray

    # Unless this file is in its home, Ray asks the cloud metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    machine, real_home = this_machine(), str(Path.home())
    in_folder = dict.fromkeys(("HOME", "RAY_TMPDIR", janitor.SCRATCH_VARIABLE), str(folder))
    with variables(in_folder | {"RAY_AUTH_TOKEN": _TOKEN}):
        for attempt in range(1, _START_ATTEMPTS + 1):
            try:
                ray.init(
                    address="local",
                    num_cpus=machine.cpus,
                    num_gpus=machine.gpus,
                    include_dashboard=False,
                    log_to_driver=verbose,
                    runtime_env={
                        "env_vars": {"HOME": real_home, **WORKER_VARIABLES},
                        "worker_process_setup_hook": "sweeps.system.environment.collect_rarely",
                    },
                )
                return
            except Exception:
                # On a busy machine, Ray's processes can time out waiting for each other.
                if attempt == _START_ATTEMPTS:
                    raise
                ray.shutdown()
