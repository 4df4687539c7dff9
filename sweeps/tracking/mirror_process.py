"""The driver mirrors its ledger in a separate process, so that MLflow never holds it up."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Self

from sweeps.errors import BadInput, SweepFailed
from sweeps.ledger.home import SweepFolder
from sweeps.system.environment import PRIVATE_MLFLOW
from sweeps.tracking.store import Store

NOT_MIRRORED = 3
_MAIN = "sweeps.tracking.mirror_main"

# MLflow's own defaults retry a dead server for four minutes on each call.
SHORT_RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
_SECONDS_TO_ANSWER = 8
_SECONDS_TO_CLOSE_RUNS = 2


class MirrorProcess:
    """Starts the mirror process, sends it commands and passes on its warnings."""

    def __init__(
        self, folder: SweepFolder, store: Store, warn: Callable[[str], None], verbose: bool
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _MAIN, folder.home.path, folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else subprocess.DEVNULL,
            text=True,
            env={**SHORT_RETRIES, **os.environ, **PRIVATE_MLFLOW},
            # Ctrl-C must reach the driver alone: the mirror process still has runs to close.
            # In a session of its own, Linux would ignore its niceness.
            process_group=0,
        )
        self._store = store
        self._warn = warn
        self._mirroring = False
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._relay = threading.Thread(target=self._listen, daemon=True)
        self._relay.start()
        # The URI goes through the pipe, where other users cannot see it.
        self._send(json.dumps(store.uri))

    @property
    def succeeded(self) -> bool:
        return self._process.returncode == 0

    def check_store(self) -> None:
        """Raise BadInput if the store can never take this sweep. One that is only down passes."""
        if self._store.file is None or self._store.file.exists():
            self._answered.wait(_SECONDS_TO_ANSWER)
        if self._refusal:
            raise BadInput(f"{self._refusal}.")

    def begin(self) -> None:
        """Tell the process to start mirroring. The ledger must exist."""
        self._mirroring = True
        self._send("begin")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """Wait for MLflow to be up to date, but only briefly after an interruption."""
        assert self._process.stdin
        try:
            if self._mirroring and kind in (None, SweepFailed):
                self._send("finish")
                code = self._process.wait()
                if code not in (0, NOT_MIRRORED):
                    self._warn(
                        f"the process that writes to MLflow ended with status {code}. "
                        "`regsweep sync --verbose` tries again and shows why."
                    )
        finally:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_CLOSE_RUNS)
            self._process.kill()
            self._process.wait()
            self._relay.join()

    def _send(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(line, file=self._process.stdin, flush=True)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for message in (json.loads(line) for line in lines if line.startswith('{"')):
                if "warning" in message:
                    self._warn(message["warning"])
                else:
                    self._refusal = message["refusal"]
                    self._answered.set()
        self._answered.set()
