"""A private Ray for one run: on loopback, silent towards the outside, and gone afterwards."""

import contextlib
import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

from sweeps.environment import variables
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
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # Tune's snapshots are never read: the ledger is the record.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
}

# Ray reads the token once, so every Ray of this process shares it.
_TOKEN = secrets.token_hex(32)


@contextlib.contextmanager
def local_ray(workers: Workers, verbose: bool) -> Iterator[Path]:
    """Start Ray, unless the caller already has. Yields a scratch folder."""
    # Ray's sockets live below this folder, and their paths must stay under 104 characters.
    parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
    with (
        tempfile.TemporaryDirectory(prefix="rs", dir=parent, ignore_cleanup_errors=True) as folder,
        variables(_SETTINGS),
    ):
        import ray

        with contextlib.nullcontext() if verbose else _silenced():
            if ray.is_initialized():
                yield Path(folder)
                return
            others = set(psutil.Process().children(recursive=True))
            try:
                _start(Path(folder), workers, verbose)
                yield Path(folder)
            finally:
                started = set(psutil.Process().children(recursive=True)) - others
                ray.shutdown()
                _end(started)


def _start(folder: Path, workers: Workers, verbose: bool) -> None:
    import ray
    from ray._private import ray_constants

    # The variable is read on import, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Unless this file is in its home, Ray asks the cloud metadata addresses where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    on_terminate = signal.getsignal(signal.SIGTERM)
    with variables({"HOME": str(folder), "RAY_AUTH_TOKEN": _TOKEN}):
        for attempt in range(1, _START_ATTEMPTS + 1):
            try:
                ray.init(
                    address="local",
                    num_cpus=workers.machine_cpus,
                    num_gpus=workers.machine_gpus,
                    include_dashboard=False,
                    log_to_driver=verbose,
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


def _end(processes: set[psutil.Process]) -> None:
    """Ray's agents outlive its shutdown by up to a minute."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    logger = logging.getLogger("ray")
    handlers, logger.handlers = logger.handlers, [logging.NullHandler()]
    try:
        with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
            yield
    finally:
        logger.handlers = handlers
