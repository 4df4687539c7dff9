"""Records the files into which the shell sends a command's output, such as `> log.txt`."""

import atexit
import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import psutil

from sweeps.ledger.home import Home
from sweeps.ledger.outputs import HEAD_BYTES, OwnOutputs, redirected_streams, teed_files

_SECONDS_BETWEEN_LOOKS = 0.1


def record_redirections(arguments: Sequence[str]) -> None:
    """Record them from now on, since a kill may come at any moment, and again at the exit."""
    # What a job on a cluster's head prints goes into Ray's own logs.
    if not (redirected_streams() or teed_files()) or "head" in arguments[:1]:
        return
    recorder = _Recorder(_home_in(arguments))
    recorder.look()
    threading.Thread(target=recorder.watch, daemon=True).start()
    atexit.register(recorder.finish)


class _Recorder:
    def __init__(self, home: Home) -> None:
        self._outputs = OwnOutputs(home)
        self._pid = os.getpid()
        self._noted_sizes: list[int] = []
        self._finished = threading.Event()
        self._one_at_a_time = threading.Lock()

    def look(self) -> None:
        """Record the files once there is a home, and again as the bytes that identify them come."""
        teed = teed_files()
        logs = [*redirected_streams().values(), *teed.values()]
        sizes = [min(found.st_size, HEAD_BYTES) for found in logs]
        with self._one_at_a_time:
            if sizes == self._noted_sizes or self._finished.is_set():
                return
            if not self._outputs.can_record():
                return
            for path in (*_redirected_files(), *teed):
                self._outputs.note_growing(path)
            self._noted_sizes = sizes

    def watch(self) -> None:
        while not self._finished.wait(_SECONDS_BETWEEN_LOOKS):
            self.look()
            if set(self._noted_sizes) == {HEAD_BYTES}:
                return

    def finish(self) -> None:
        if os.getpid() != self._pid:  # A forked child inherits the handlers of the exit.
            return
        # `tee` may write on for a moment, so its files are settled by their next reader.
        self.look()
        self._finished.set()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        with self._one_at_a_time:
            for path in _redirected_files():
                self._outputs.note(path)


def _redirected_files() -> set[Path]:
    try:
        return {Path(file.path) for file in psutil.Process().open_files() if file.fd in (1, 2)}
    except (psutil.Error, OSError):
        return set()


def _home_in(arguments: Sequence[str]) -> Home:
    """Find the command's home before it is parsed, since parsing may already print and exit."""
    given = None
    for before, word in itertools.pairwise(["", *arguments]):
        if before == "--home":
            given = word
        elif word.startswith("--home="):
            given = word.removeprefix("--home=")
    return Home.find(given)
