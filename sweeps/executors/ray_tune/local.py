"""A private Ray for one run: on loopback, silent towards the outside, and gone afterwards."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import DEFAULT, patch

from sweeps.executors.ray_tune import janitor
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES, keeping_sigterm, ray_settings
from sweeps.executors.resources import this_machine
from sweeps.system.environment import variables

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
    """Yields a scratch folder."""
    # Ray's sockets live below this folder, and their paths must stay under 104 characters.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    scratch = tempfile.mkdtemp(prefix="rs", dir=parent)
    cleaning = [sys.executable, "-P", janitor.__file__, str(os.getpid()), scratch]
    with (
        subprocess.Popen(cleaning, stdin=subprocess.PIPE, start_new_session=True),
        variables(_SETTINGS),
        ray_settings(verbose),
    ):
        import ray

        try:
            with keeping_sigterm(), _without_extras(verbose):
                _start(Path(scratch), verbose)
            yield Path(scratch)
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _without_extras(verbose: bool) -> Iterator[None]:
    """Ray has no switch for the processes that serve its dashboard and autoscaler.

    They take two seconds of processor time to start, and the first asks the cloud metadata
    addresses where it runs.
    """
    from ray._private.node import Node

    idle = ["start_api_server", "start_monitor", *["start_log_monitor"] * (not verbose)]
    with patch.multiple(Node, **dict.fromkeys(idle, DEFAULT)):
        yield


def _start(folder: Path, verbose: bool) -> None:
    import ray
    from ray._private import ray_constants

    # The variable is read on import, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Unless this file is in its home, Ray asks the cloud metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    machine, real_home = this_machine(), str(Path.home())
    with variables({"HOME": str(folder), "RAY_AUTH_TOKEN": _TOKEN, janitor.MARK: str(folder)}):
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
                    _temp_dir=str(folder),
                )
                return
            except Exception:
                # On a busy machine, Ray's processes can time out waiting for each other.
                if attempt == _START_ATTEMPTS:
                    raise
                ray.shutdown()
