"""This module makes private temporary folders that do not outlive their process."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sweeps.system import scratch_janitor

SCRATCH_PREFIX = "regsweep-scratch-"
_LOCK = "in-use"


@contextlib.contextmanager
def locked_folder(parent: Path, prefix: str = SCRATCH_PREFIX) -> Iterator[Path]:
    """Yield a new folder that only this user can enter. A lock tells others that it is in use."""
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
        # Until it is locked, another process may take it for abandoned and remove it.
        with contextlib.suppress(FileNotFoundError):
            lock = (folder / _LOCK).open("a")
            with contextlib.suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder / _LOCK).exists():
                break
            lock.close()
    try:
        with lock:
            yield folder
    finally:
        scratch_janitor.remove(str(folder))


def abandoned_folders(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield each locked folder of this user whose process was killed, while holding its lock."""
    for folder in parent.resolve().glob(f"{prefix}*"):
        with contextlib.suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with (folder / _LOCK).open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    yield folder


def remove_abandoned(parent: Path) -> None:
    for folder in abandoned_folders(parent, SCRATCH_PREFIX):
        scratch_janitor.end_processes(str(folder))
        scratch_janitor.remove(str(folder))


def start_janitor(folder: Path) -> "subprocess.Popen[bytes]":
    """Start the process that clears a folder away once this one closes its input, or is killed."""
    # The mark by which another janitor knows its processes must not reach this one.
    variables = {name: x for name, x in os.environ.items() if name != scratch_janitor.MARK}
    return subprocess.Popen(
        [sys.executable, "-P", scratch_janitor.__file__, str(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=variables,
        start_new_session=True,
    )


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder for trials. It ends with their processes, even if this one is killed."""
    with locked_folder(Path(tempfile.gettempdir())) as folder, start_janitor(folder):
        try:
            yield folder
        finally:
            scratch_janitor.end_processes(str(folder))
