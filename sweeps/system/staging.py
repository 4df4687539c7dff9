"""Builds an output in a hidden folder beside its place, so that it appears whole or not at all."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

STAGE_PREFIX = ".regsweep-partial-"
_LOCK, _MOVES, _OUTPUT = "lock", "moves.json", "output"


@dataclass(frozen=True)
class Stage:
    path: Path

    @property
    def output(self) -> Path:
        """Where to build the file or the folder. Scratch files may lie beside it."""
        return self.path / _OUTPUT

    def move_to(self, target: Path) -> None:
        """Put the output in place in one step. It replaces a file or an empty folder."""
        _flush(self.output)
        with contextlib.suppress(OSError):
            shutil.copymode(target, self.output)
        target.parent.mkdir(parents=True, exist_ok=True)
        self.output.replace(target)

    def move_each_into(self, folder: Path, last: Sequence[str]) -> None:
        """Move the output's entries into a folder that cannot be replaced.

        The names in `last`, which make the others usable, come last. Unless all arrive, the
        removal of this stage takes the others back.
        """
        _flush(self.output)
        entries = sorted(self.output.iterdir(), key=lambda entry: entry.name in last)
        moves = {os.path.relpath(folder / x.name, self.path): _identity(x) for x in entries}
        (self.path / _MOVES).write_text(json.dumps(moves))
        folder.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            entry.rename(folder / entry.name)

    def remove(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            if any(self.output.iterdir()):
                self._take_back()
        shutil.rmtree(self.path, ignore_errors=True)

    def _take_back(self) -> None:
        for place, identity in json.loads((self.path / _MOVES).read_text()).items():
            moved = self.path / place
            if moved.exists() and _identity(moved) == identity:
                moved.rename(self.output / moved.name)


@contextlib.contextmanager
def staged_in(folder: Path) -> Iterator[Stage]:
    """Yield a new stage, and remove it afterwards. A lock tells others that it is in use."""
    remove_abandoned(folder)
    while True:
        stage = Stage(Path(tempfile.mkdtemp(prefix=STAGE_PREFIX, dir=folder)))
        # Until it is locked, another process may take it for abandoned.
        lock = _lock(stage)
        if lock:
            break
    try:
        with lock:
            try:
                yield stage
            finally:
                stage.remove()
    finally:
        # A network file system keeps an open file, and so its folder, until it is closed.
        shutil.rmtree(stage.path, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed processes have left in this folder."""
    for path in folder.glob(f"{STAGE_PREFIX}*"):
        with contextlib.suppress(OSError):
            if path.is_symlink() or path.stat().st_uid != os.geteuid():
                continue
            lock = _lock(Stage(path))
            if lock:
                with lock:
                    Stage(path).remove()


def _lock(stage: Stage) -> IO[bytes] | None:
    """Return the stage's locked file, or None if another process holds it or has removed it."""
    import fcntl

    try:
        file = (stage.path / _LOCK).open("ab")
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (stage.path / _LOCK).stat()
    except (BlockingIOError, FileNotFoundError):
        file.close()
        return None
    except OSError:
        pass  # This file system has no locks, and the output can be written without one.
    return file


def _identity(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_ino, found.st_mtime_ns]


def _flush(path: Path) -> None:
    """Put the content on the disk before its name, in case the machine stops."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
