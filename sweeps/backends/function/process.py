"""A user's function runs in a child process, so that a hang or crash does not reach the worker."""

import contextlib
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from sweeps.backends.function.output import OutputTail
from sweeps.backends.function.process_main import kill_process_tree
from sweeps.errors import BadKey
from sweeps.records import Code, Scores
from sweeps.records.wording import duration_text

_MAIN = "sweeps.backends.function.process_main"
_POLL_SECONDS = 0.5
# A short limit for trials must not count against importing large libraries.
_SECONDS_TO_IMPORT = 300


class CallFailed(Exception):
    """The call failed. The message is the user's traceback, or says how the process ended."""


class FunctionProcess:
    """Calls the user's function in a child process, which is reused, and restarted if it dies."""

    def __init__(self, code: Code, timeout: float | None) -> None:
        self._code, self._timeout = code, timeout or math.inf
        self._output = OutputTail()
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        self._stop()
        self._output.close()

    def start(self) -> None:
        """Start the process and import the function, if not yet done. Raise CallFailed on error."""
        if self._process and self._process.poll() is None:
            return
        self._pipe, child_end = multiprocessing.Pipe()
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-uP", "-m", _MAIN, str(child_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output.sink,
                stderr=self._output.sink,
                pass_fds=[child_end.fileno()],
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
            )
        try:
            self._ask(self._code, time.monotonic() + max(self._timeout, _SECONDS_TO_IMPORT))
        except CallFailed:
            self._stop()
            raise

    def call(
        self, params: dict[str, Any], seed: int, goes_on: Callable[[Scores], bool], folder: Path
    ) -> Scores | None:
        """Call the function and return its scores, if it returns any. Raise CallFailed on error.

        `goes_on` gets each set of scores that the function yields, and returns False to stop it.
        """
        self.start()
        deadline = time.monotonic() + self._timeout
        kind, scores = self._ask((folder, params, seed), deadline)
        while kind == "yielded":
            kind, scores = self._ask(goes_on(scores), deadline)
        return scores

    def take_output(self) -> str:
        return self._output.take()

    def _ask(self, message: object, deadline: float) -> tuple[str, Any]:
        assert self._process
        try:
            self._pipe.send(message)
            while time.monotonic() < deadline and not self._has_answer():
                # Processes that it forked may hold the pipe open.
                if self._process.poll() is not None:
                    raise EOFError
            answer = self._pipe.recv() if time.monotonic() < deadline else None
        except (EOFError, OSError):
            raise CallFailed(exit_message(self._stop(grace=_POLL_SECONDS))) from None
        if answer is None:
            self._stop()
            raise CallFailed(
                f"it was ended after {duration_text(self._timeout)} (search.trial_timeout)."
            )
        if answer[0] == "error":
            raise CallFailed(answer[1])
        return answer

    def _has_answer(self) -> bool:
        """Wait a moment for an answer, and collect the output meanwhile."""
        ready = wait([self._pipe, self._output.fileno()], _POLL_SECONDS)
        self._output.drain()
        return self._pipe in ready

    def _stop(self, grace: float = 0) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        try:
            process.wait(grace)
        except subprocess.TimeoutExpired:
            kill_process_tree(process.pid)
        self._pipe.close()
        return process.wait()


def check_function(code: Code, timeout: float | None) -> None:
    """Raise BadKey if the function cannot be imported, or does not take params and a seed."""
    with contextlib.closing(FunctionProcess(code, timeout)) as process:
        try:
            process.start()
        except CallFailed as error:
            raise BadKey("objective", f"{code.written} cannot be used:\n{error}") from None


def exit_message(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}."
    memory = ", perhaps for want of memory" if -status == signal.SIGKILL else ""
    return f"its process died: {signal.strsignal(-status)}{memory}."
