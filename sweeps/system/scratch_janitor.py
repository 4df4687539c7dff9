"""This script ends a scratch folder's processes and removes it, once its owner has ended or died.

`scratch_janitor.py FOLDER` waits until its standard input closes.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import psutil

# Set to the scratch folder for a trial's process, from which all that it starts inherits it.
MARK = "REGSWEEP_TRIAL"
# A file of this name says what to save from an interrupted trial. `shelves.py` writes it.
ORDER_PREFIX = "shelve-"
_SECONDS_TO_DIE = 10
_MOST_SEARCHED_BYTES = 100_000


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


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """A folder's stamp is its kind alone, since its times change with what it holds."""
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def files_in(folder: Path) -> Iterator[Path]:
    """List the files and the links below a folder, and follow no link."""
    for top, inner, names in os.walk(folder):
        paths = (Path(top, name) for name in (*inner, *names))
        yield from (path for path in paths if path.is_symlink() or path.is_file())


def move(file: Path, target: Path) -> None:
    """Move a file so that a kill leaves no half of it under its name, even between two disks."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(".moving")
    shutil.move(file, partial)
    partial.replace(target)


def shelve(order: Path) -> None:
    """Carry out an order to save what a trial has written, or wait for whoever is doing so."""
    with contextlib.suppress(OSError), order.open("r+") as opened:
        with contextlib.suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(opened, fcntl.LOCK_EX)
        if not order.exists():
            return
        content = json.load(opened)
        shelf = Path(content["shelf"])
        # If the sweep has finished or is gone, this fails, and nothing is saved.
        shelf.mkdir(mode=0o700, exist_ok=True)
        if shelf.lstat().st_uid != os.getuid():
            return
        for file in (x for name in content["folders"] for x in files_in(order.with_name(name))):
            is_written = [*stamp(file.lstat())] != content["unchanged"].get(str(file))
            if is_written and not _holds_any(file, content["secrets"]):
                move(file, shelf / file.relative_to(order.parent))
        order.unlink()


def _holds_any(file: Path, secrets: Sequence[str]) -> bool:
    if file.is_symlink() or file.stat().st_size > _MOST_SEARCHED_BYTES:
        return False
    content = file.read_bytes()
    return any(os.fsencode(secret) in content for secret in secrets)


def remove(folder: str) -> None:
    for order in Path(folder).glob(f"{ORDER_PREFIX}*"):
        shelve(order)
    for top, inner, _ in os.walk(folder):
        for path in (os.path.join(top, name) for name in inner):  # noqa: PTH118
            # A folder that a trial has closed could not be emptied.
            if not os.path.islink(path):  # noqa: PTH114
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)  # noqa: PTH101
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    # Slurm sends this to all processes of a job, some time before it kills them.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # As an orphan, it outlives whatever ends its owner with all descendants.
    if os.fork() == 0:
        sys.stdin.read()
        if os.path.exists(sys.argv[1]):  # noqa: PTH110
            end_processes(sys.argv[1])
            remove(sys.argv[1])
