"""Runs a user's command once for each trial, and follows what it reports."""

import math
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sweeps.backends.function.output import OutputTail
from sweeps.backends.function.process import CallFailed, exit_message
from sweeps.backends.function.process_main import kill_process_tree
from sweeps.backends.function.reports import LoggedReports, PrintedReports
from sweeps.records import Scores
from sweeps.records.wording import duration_text
from sweeps.spec.command import filled

_POLL_SECONDS = 0.2
_MOST_SCORES = 20
_LINES_IN_AN_ERROR = 12


def search_path() -> str:
    """Find programs as the user's shell does. With no active environment, try regsweep's first."""
    path = os.environ.get("PATH", os.defpath)
    is_active = "VIRTUAL_ENV" in os.environ or "CONDA_PREFIX" in os.environ
    own = str(Path(sys.executable).parent)
    # On a cluster, regsweep's is the environment with the project's requirements.
    return os.pathsep.join(
        [path, own] if is_active and "runtime_resources" not in own else [own, path]
    )


def is_program(word: str, folder: Path) -> bool:
    return bool(shutil.which(str(folder / word) if "/" in word else word, path=search_path()))


class Script:
    """`wanted` are the metrics that it must report. Each report of the first is one epoch."""

    def __init__(self, words: Sequence[str], wanted: Sequence[str], timeout: float | None) -> None:
        self._words, self._wanted, self._timeout = words, wanted, timeout or math.inf
        self._output = OutputTail()
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process and self._process.poll() is None:
            kill_process_tree(self._process.pid)
        self._output.close()

    def call(
        self, params: dict[str, Any], seed: int, goes_on: Callable[[Scores], bool], folder: Path
    ) -> Scores | None:
        """Run the command in `folder`, and return the last value of each score."""
        with tempfile.TemporaryDirectory() as scratch:
            logged = LoggedReports(Path(scratch, "mlruns"))
            # The user's own settings for MLflow are those of the sweep's store.
            variables = {k: x for k, x in os.environ.items() if not k.startswith("MLFLOW_")}
            variables |= {"PATH": search_path(), "PWD": str(folder), "PYTHONUNBUFFERED": "1"}
            try:
                self._process = process = subprocess.Popen(
                    filled(self._words, {"seed": seed} | params),
                    cwd=folder,
                    env=variables | logged.variables,
                    stdin=subprocess.DEVNULL,
                    stdout=self._output.sink,
                    stderr=self._output.sink,
                )
            except (OSError, ValueError) as error:
                raise CallFailed(f"it could not be started: {error}.") from None
            try:
                return self._follow(process, logged, goes_on)
            finally:
                if process.poll() is None:
                    kill_process_tree(process.pid)
                process.wait()

    def _follow(
        self,
        process: "subprocess.Popen[bytes]",
        logged: LoggedReports,
        goes_on: Callable[[Scores], bool],
    ) -> Scores | None:
        deadline, printed = time.monotonic() + self._timeout, PrintedReports(self._wanted)
        latest, source, ended = dict[str, float](), None, False
        while not ended:
            select.select([self._output], [], [], _POLL_SECONDS)
            ended = process.poll() is not None
            more = self._output.drain() + b"\n" * ended
            for way, reports in (("logged", logged.read()), ("printed", printed.read(more))):
                for scores in reports:
                    # A script may both print and log its metric, and one curve is enough.
                    source = source or (way if self._wanted[0] in scores else None)
                    has_room = len(latest) < _MOST_SCORES
                    latest |= {
                        k: x for k, x in scores.items() if has_room or k in (*latest, *self._wanted)
                    }
                    if self._wanted[0] in scores and way == source and not goes_on(dict(latest)):
                        return None
            if not ended and time.monotonic() > deadline:
                raise CallFailed(
                    f"it was ended after {duration_text(self._timeout)} (search.trial_timeout)."
                )
        if process.returncode:
            last = self._output.peek().strip().splitlines()[-_LINES_IN_AN_ERROR:]
            raise CallFailed("\n".join([exit_message(process.returncode), *last]))
        return latest

    def take_output(self) -> str:
        return self._output.take()
