"""A private Ray for one run: on loopback, silent towards the outside, and gone afterwards."""

import contextlib
import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from sweeps.environment import variables
from sweeps.execution import janitor
from sweeps.execution.resources import Workers

_START_ATTEMPTS = 3

_SETTINGS = {
    # Despite its name, 0 keeps Ray on 127.0.0.1 on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # Workers get the same share of the processor as the driver and the mirror.
    "RAY_worker_niceness": "0",
    # Tune gives its workers an environment of their own, so it cannot use these.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # Tune's snapshots are never read: the ledger is the record.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
}

# Each step frees and takes back the same tensors, which glibc would return to the system between.
_KEEP_FREED_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}

# Ray reads the token once, so every Ray of this process shares it.
_TOKEN = secrets.token_hex(32)


@contextlib.contextmanager
def local_ray(workers: Workers, verbose: bool) -> Iterator[Path]:
    """Start Ray, unless the caller already has. Yields a scratch folder."""
    # Ray's sockets live below this folder, and their paths must stay under 104 characters.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    scratch = tempfile.mkdtemp(prefix="rs", dir=parent)
    cleaning = [sys.executable, "-P", janitor.__file__, str(os.getpid()), scratch]
    with (
        subprocess.Popen(cleaning, stdin=subprocess.PIPE, start_new_session=True),
        variables(_SETTINGS),
    ):
        import ray

        with contextlib.ExitStack() as running:
            if not verbose:
                running.enter_context(_silenced())
            if not ray.is_initialized():
                running.callback(ray.shutdown)
                _start(Path(scratch), workers, verbose)
            yield Path(scratch)


def _start(folder: Path, workers: Workers, verbose: bool) -> None:
    import ray
    from ray._private import ray_constants

    # The variable is read on import, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Unless this file is in its home, Ray asks the cloud metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    on_terminate, real_home = signal.getsignal(signal.SIGTERM), str(Path.home())
    with variables({"HOME": str(folder), "RAY_AUTH_TOKEN": _TOKEN, janitor.MARK: str(folder)}):
        for attempt in range(1, _START_ATTEMPTS + 1):
            try:
                ray.init(
                    address="local",
                    num_cpus=workers.machine_cpus,
                    num_gpus=workers.machine_gpus,
                    include_dashboard=False,
                    log_to_driver=verbose,
                    runtime_env={"env_vars": {"HOME": real_home, **_KEEP_FREED_MEMORY}},
                    _temp_dir=str(folder),
                )
                break
            except Exception:
                # On a busy machine, Ray's processes can time out waiting for each other.
                if attempt == _START_ATTEMPTS:
                    raise
                ray.shutdown()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    logger = logging.getLogger("ray")
    handlers, logger.handlers = logger.handlers, [logging.NullHandler()]
    try:
        with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
            yield
    finally:
        logger.handlers = handlers
