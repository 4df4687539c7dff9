"""The driver's handle on the process that mirrors its ledger, so that MLflow never holds it up."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Self

from sweeps.environment import PRIVATE_MLFLOW
from sweeps.errors import SweepFailed
from sweeps.store.home import SweepFolder

# MLflow's own defaults retry a dead server for four minutes on each call.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
_SECONDS_TO_CLOSE_RUNS = 2.5


class Follower:
    def __init__(self, folder: SweepFolder, warn: Callable[[str], None], verbose: bool) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sweeps.store.follow", folder.home.path, folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else subprocess.DEVNULL,
            text=True,
            env={**_IMPATIENT, **os.environ, **PRIVATE_MLFLOW},
            # Ctrl-C must reach the driver alone: the follower still has runs to close.
            start_new_session=True,
        )
        self._warn, self._following = warn, False
        self._relay = threading.Thread(target=self._relay_warnings, daemon=True)
        self._relay.start()

    def follow(self, uri: str | None) -> None:
        """Start mirroring. The URI goes through the pipe, where other users cannot see it."""
        self._following = True
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(uri), file=self._process.stdin, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """Wait for MLflow to be up to date, but only briefly after an interruption."""
        assert self._process.stdin
        try:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.close()
            if self._following:
                patient = kind in (None, SweepFailed)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    if code := self._process.wait(None if patient else _SECONDS_TO_CLOSE_RUNS):
                        self._warn(
                            f"the mirror to MLflow ended with status {code}. "
                            "`regsweep sync --verbose` tries again and shows why."
                        )
        finally:
            self._process.kill()
            self._process.wait()
            self._relay.join()

    def _relay_warnings(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._warn(line.strip())
