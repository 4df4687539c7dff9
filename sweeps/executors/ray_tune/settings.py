"""These settings apply to Ray wherever a sweep runs. Ray reads most of them on import."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from sweeps.system.environment import HASH_SEED, variables
from sweeps.system.ray_internals import make_shutdown_safe

_DRIVER_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # Tune's snapshots are never read: the ledger is the record.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    # Our searcher sets the limit. With Tune's, an autoscaler would see one pack waiting.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
}

WORKER_VARIABLES = {
    **HASH_SEED,
    # Each step frees and takes back the same tensors, which glibc would return to the system.
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}


def ray_variables() -> contextlib.AbstractContextManager[None]:
    return variables(_DRIVER_VARIABLES)


@contextlib.contextmanager
def ray_settings(verbose: bool) -> Iterator[None]:
    """Import Ray with our settings and, unless `verbose`, hide its output within the block."""
    with ray_variables(), contextlib.ExitStack() as quiet:
        import ray

        make_shutdown_safe()
        if not verbose:
            logger = logging.getLogger(ray.__name__)
            quiet.callback(setattr, logger, "handlers", logger.handlers)
            logger.handlers = [logging.NullHandler()]
            nowhere = quiet.enter_context(Path(os.devnull).open("w"))
            quiet.enter_context(contextlib.redirect_stdout(nowhere))
        yield
