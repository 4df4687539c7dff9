"""A user's function in a process of its own, which may hang or crash and take nothing along."""

import contextlib
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from sweeps.backends.function.process_main import end_with_descendants
from sweeps.errors import BadKey
from sweeps.records import Code, Scores
from sweeps.records.wording import duration_text

OUTPUT_BYTES = 20_000
_MAIN = "sweeps.backends.function.process_main"
_POLL_SECONDS = 0.5
# A short limit for trials must not count against importing large libraries.
_SECONDS_TO_IMPORT = 300


class CallFailed(Exception):
    """With the user's traceback, or what became of the process."""


class Caller:
    """The process lasts from call to call, and is started again after one that ended it."""

    def __init__(self, code: Code, timeout: float | None) -> None:
        self._code, self._timeout = code, timeout or math.inf
        self._printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        self._end()
        self._printed.close()

    def start(self) -> None:
        """Import the function. Raises CallFailed."""
        if self._process and self._process.poll() is None:
            return
        self._line, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-uP",
                    "-m",
                    "sweeps.backends.function.process_main",
                    str(theirs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
            )
        try:
            self._ask(self._code, time.monotonic() + max(self._timeout, _SECONDS_TO_IMPORT))
        except CallFailed:
            self._end()
            raise

    def call(
        self, params: dict[str, Any], seed: int, goes_on: Callable[[Scores], bool]
    ) -> Scores | None:
        """What it returns, if anything. `goes_on` gets what it yields. Raises CallFailed."""
        self.start()
        deadline = time.monotonic() + self._timeout
        kind, scores = self._ask((params, seed), deadline)
        while kind == "yielded":
            kind, scores = self._ask(goes_on(scores), deadline)
        return scores

    def take_output(self) -> str:
        """The end of what was printed since the last time."""
        skipped = self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - OUTPUT_BYTES, 0))
        text = self._printed.read(OUTPUT_BYTES).decode(errors="replace")
        # The process writes at this same position.
        self._printed.truncate(self._printed.seek(0))
        return f"[{skipped:,} earlier bytes are not kept]\n{text}" if skipped else text

    def _ask(self, message: object, deadline: float) -> tuple[str, Any]:
        assert self._process
        try:
            self._line.send(message)
            while time.monotonic() < deadline and not self._line.poll(_POLL_SECONDS):
                # Processes that it forked may hold the line open.
                if self._process.poll() is not None:
                    raise EOFError
            answer = self._line.recv() if time.monotonic() < deadline else None
        except (EOFError, OSError):
            raise CallFailed(_crash(self._end(grace=_POLL_SECONDS))) from None
        if answer is None:
            self._end()
            raise CallFailed(
                f"it was ended after {duration_text(self._timeout)} (search.trial_timeout)."
            )
        if answer[0] == "error":
            raise CallFailed(answer[1])
        return answer

    def _end(self, grace: float = 0) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        try:
            process.wait(grace)
        except subprocess.TimeoutExpired:
            end_with_descendants(process.pid)
        self._line.close()
        return process.wait()


def check_function(code: Code, timeout: float | None) -> None:
    """Refuse one that cannot be imported, or does not take params and a seed."""
    with contextlib.closing(Caller(code, timeout)) as caller:
        try:
            caller.start()
        except CallFailed as error:
            raise BadKey("objective", f"{code.written} cannot be used:\n{error}") from None


def _crash(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}."
    memory = ", perhaps for want of memory" * (-status == signal.SIGKILL)
    return f"its process died: {signal.strsignal(-status)}{memory}."
