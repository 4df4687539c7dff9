"""This script ends a scratch folder's processes and removes it, once its owner has ended or died.

`scratch_janitor.py FOLDER` waits until its standard input closes.
"""

import contextlib
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterable, Sequence

import psutil

# Set to the scratch folder for a trial's process, from which all that it starts inherits it.
MARK = "REGSWEEP_TRIAL"
_SECONDS_TO_DIE = 10


def marked_processes(folder: str, pids: Iterable[int], leader: int | None) -> list[psutil.Process]:
    """Find those among `pids` that have the folder's mark, or are in the session of `leader`."""
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            is_marked = os.getsid(pid) == leader or process.environ().get(MARK) == folder
            if is_marked and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def end_processes(folder: str, older: Sequence[int] = (), leader: int | None = None) -> None:
    """Kill the folder's processes with their groups, and wait until none is left.

    `older` are processes that cannot be among them, which saves looking at each.
    """
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while time.monotonic() < deadline:
        found = marked_processes(folder, set(psutil.pids()).difference(older), leader)
        if not found:
            return
        for process in found:
            with contextlib.suppress(OSError):
                os.killpg(os.getpgid(process.pid), signal.SIGKILL)
        time.sleep(0.01)


def remove(folder: str) -> None:
    for top, inner, _ in os.walk(folder):
        for path in (os.path.join(top, name) for name in inner):  # noqa: PTH118
            # A folder that a trial has closed could not be emptied.
            if not os.path.islink(path):  # noqa: PTH114
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)  # noqa: PTH101
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    # As an orphan, it outlives whatever ends its owner with all descendants.
    if os.fork() == 0:
        sys.stdin.read()
        if os.path.exists(sys.argv[1]):  # noqa: PTH110
            end_processes(sys.argv[1])
            remove(sys.argv[1])
