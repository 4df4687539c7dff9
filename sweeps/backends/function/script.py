"""Runs a user's command once for each trial, and follows what it reports."""

import contextlib
import math
import os
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeps.backends.function.output import OutputTail
from sweeps.backends.function.process import CallFailed, exit_message
from sweeps.backends.function.reports import LoggedReports, PrintedReports
from sweeps.backends.function.sandbox import Sandbox
from sweeps.records import Scores
from sweeps.records.wording import duration_text
from sweeps.spec.command import filled
from sweeps.spec.secrets import reveal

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


@contextlib.contextmanager
def _watching_for_end(process: "subprocess.Popen[bytes]") -> Iterator[int]:
    """Yield a descriptor that can be read from the moment that the process has ended.

    What a child of the script prints after that moment is no report of the script's.
    """
    end, signal_end = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(signal_end)

    threading.Thread(target=wait, daemon=True).start()
    try:
        yield end
    finally:
        os.close(end)


class Script:
    """`wanted` are the metrics that it must report. Each report of the first is one epoch."""

    def __init__(
        self,
        words: Sequence[str],
        secrets: Mapping[str, str],
        wanted: Sequence[str],
        timeout: float | None,
        sandbox: Sandbox,
    ) -> None:
        self._words, self._secrets, self._wanted = words, secrets, wanted
        self._timeout, self._sandbox = timeout or math.inf, sandbox
        self._output = OutputTail()

    def call(
        self, params: dict[str, Any], seed: int, goes_on: Callable[[Scores], bool]
    ) -> Scores | None:
        """Run the command, and return the last value of each score."""
        words = self._command({"seed": seed} | params)
        self._sandbox.reads.watch(words[1:])
        with (
            tempfile.TemporaryDirectory(dir=self._sandbox.scratch) as store,
            contextlib.closing(self._output),
        ):
            logged = LoggedReports(Path(store, "mlruns"))
            variables = self._variables() | logged.variables
            try:
                process = self._sandbox.start(words, variables, self._output.open())
            except (OSError, ValueError) as error:
                raise CallFailed(f"it could not be started: {error}.") from None
            try:
                with _watching_for_end(process) as end:
                    return self._follow(process, end, logged, goes_on)
            finally:
                self._sandbox.end(process)

    def _command(self, values: Mapping[str, Any]) -> list[str]:
        words = [self._sandbox.routes.rewrite(word) for word in self._words]
        words = [reveal(word, self._secrets) for word in filled(words, values)]
        for place, word in enumerate(words):
            name, _, entries = word.partition("=")
            if name == "PYTHONPATH":
                words[place] = f"{name}={self._sandbox.python_path([entries])}"
        return words

    def _variables(self) -> dict[str, str]:
        # The user's own settings for MLflow are those of the sweep's store.
        inherited = self._sandbox.variables().items()
        variables = {name: value for name, value in inherited if not name.startswith("MLFLOW_")}
        path = self._sandbox.routes.rewrite(search_path())
        return variables | {"PATH": path, "PYTHONUNBUFFERED": "1"}

    def _follow(
        self,
        process: "subprocess.Popen[bytes]",
        end: int,
        logged: LoggedReports,
        goes_on: Callable[[Scores], bool],
    ) -> Scores | None:
        deadline, printed = time.monotonic() + self._timeout, PrintedReports(self._wanted)
        latest, source, ended = dict[str, float](), None, False
        while not ended:
            ready, _, _ = select.select([self._output.fileno(), end], [], [], _POLL_SECONDS)
            ended = end in ready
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
