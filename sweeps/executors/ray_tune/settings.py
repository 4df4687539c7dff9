"""How Ray is set up for a sweep, wherever it runs. Ray reads most of this when it is imported."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from sweeps.system.environment import variables

_DRIVER = {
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

# Each step frees and takes back the same tensors, which glibc would return to the system between.
WORKER_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}


@contextlib.contextmanager
def ray_settings(verbose: bool) -> Iterator[None]:
    with variables(_DRIVER), contextlib.ExitStack() as quiet:
        import ray

        if not verbose:
            logger = logging.getLogger(ray.__name__)
            quiet.callback(setattr, logger, "handlers", logger.handlers)
            logger.handlers = [logging.NullHandler()]
            nowhere = quiet.enter_context(Path(os.devnull).open("w"))
            quiet.enter_context(contextlib.redirect_stdout(nowhere))
        yield


@contextlib.contextmanager
def keeping_sigterm() -> Iterator[None]:
    """`ray.init` would put in handlers that skip all tidying up, and exit with another status."""
    from ray._private import ray_constants, utils

    with (
        patch.object(utils, "set_sigterm_handler"),
        patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        yield
