"""A user's function runs in a child process, so that a hang or crash does not reach the worker."""

import contextlib
import math
import multiprocessing
import signal
import subprocess
import sys
import time
from multiprocessing.connection import wait
from typing import Any

from sweeps.backends.function.curves import Report, Source
from sweeps.backends.function.following import Following
from sweeps.backends.function.output import OutputTail
from sweeps.backends.function.sandbox import Sandbox
from sweeps.errors import BadKey
from sweeps.records import Code, Scores
from sweeps.records.wording import duration_text

_MAIN = "sweeps.backends.function.process_main"
_POLL_SECONDS = 0.5
# A short limit for trials must not count against importing large libraries.
_SECONDS_TO_IMPORT = 300
_SECONDS_TO_ANSWER = 10


class CallFailed(Exception):
    """The call failed. The message is the user's traceback, or says how the process ended."""


class Unreported(CallFailed):
    """The trial ended well, and did not give a metric that the sweep needs."""


class FunctionProcess:
    """Calls the user's function in a child process.

    The process serves the next trial too, which spares the imports, unless it has died or anything
    of the last trial would live on in it.
    """

    def __init__(self, code: Code, timeout: float | None, sandbox: Sandbox) -> None:
        self._code, self._timeout, self._sandbox = code, timeout or math.inf, sandbox
        self._output = OutputTail()
        self._process: subprocess.Popen[bytes] | None = None
        self._import_writes = False

    def close(self) -> None:
        self._stop()

    def start(self) -> None:
        """Start the process and import the function, if not yet done. Raise CallFailed on error."""
        if self._process and self._process.poll() is None:
            return
        self._stop()
        self._pipe, child_end = multiprocessing.Pipe()
        variables = self._sandbox.variables() | {"PYTHONIOENCODING": "utf-8"}
        with child_end:
            words = [sys.executable, "-uP", "-m", _MAIN, str(child_end.fileno())]
            sink = self._output.open()
            self._process = self._sandbox.start(words, variables, sink, child_end.fileno())
        deadline = time.monotonic() + max(self._timeout, _SECONDS_TO_IMPORT)
        try:
            self._ask((self._code, self._sandbox.base), deadline)
        except CallFailed:
            self._stop()
            raise
        # What the import has made must be there for every trial.
        made = self._sandbox.folder.written()
        self._import_writes = not all(path.is_dir() and not path.is_symlink() for path in made)
        if not self._import_writes:
            self._sandbox.folder.keep_folders(made)

    def call(self, params: dict[str, Any], seed: int, trial: Following) -> None:
        """Call the function, and pass on what it yields and returns. Raise CallFailed on error."""
        self.start()
        self._sandbox.reads.watch(value for value in params.values() if isinstance(value, str))
        deadline = time.monotonic() + self._timeout
        try:
            kind, (scores, arrays) = self._ask((params, seed), deadline)
            step = 0
            while kind == "yielded":
                step += 1
                trial.add_arrays(arrays, is_epoch=True)
                answers = [trial.goes_on(report) for report in _reports(scores, step)]
                kind, (scores, arrays) = self._ask(all(answers), deadline)
            trial.add_arrays(arrays, is_epoch=False)
            for report in _reports(scores, None):
                trial.curves.add(report)
        except CallFailed:
            self._end_trial()
            raise
        self._end_trial()

    def take_output(self) -> str:
        return self._output.take()

    def _end_trial(self) -> None:
        if self._process is None:
            return
        with contextlib.suppress(CallFailed):
            _, has_threads = self._ask(None, time.monotonic() + _SECONDS_TO_ANSWER)
            if has_threads or self._import_writes or self._sandbox.has_leftovers(self._process):
                self._stop()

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
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        status = self._sandbox.end(process)
        self._pipe.close()
        self._output.close()
        return status


def _reports(scores: Scores, step: int | None) -> list[Report]:
    return [Report(name, value, Source.FUNCTION, step=step) for name, value in scores.items()]


def check_function(code: Code, timeout: float | None, sandbox: Sandbox) -> None:
    """Raise BadKey if the function cannot be imported, or does not take params and a seed."""
    with contextlib.closing(FunctionProcess(code, timeout, sandbox)) as process:
        try:
            process.start()
        except CallFailed as error:
            cause = sandbox.shown(str(error))
            raise BadKey("objective", f"{code.written} cannot be used:\n{cause}") from None


def exit_message(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}."
    memory = ", perhaps for want of memory" if -status == signal.SIGKILL else ""
    return f"its process died: {signal.strsignal(-status)}{memory}."
