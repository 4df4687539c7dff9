"""This module builds an output beside its place, so that it appears whole or not at all."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeps.system.scratch import abandoned_folders, locked_folder

STAGE_PREFIX = ".regsweep-partial-"
_MOVES = "moves.json"


@dataclass(frozen=True)
class Stage:
    path: Path

    @property
    def output(self) -> Path:
        """The file or the folder is built here. Scratch files may lie beside it."""
        return self.path / "output"

    def move_to(self, target: Path) -> None:
        """Put the output in place in one step. It replaces a file or an empty folder."""
        _flush(self.output)
        with contextlib.suppress(OSError):
            shutil.copymode(target, self.output)
        target.parent.mkdir(parents=True, exist_ok=True)
        self.output.replace(target)

    def move_each_into(self, folder: Path, last: Sequence[str]) -> None:
        """Move the output's entries into a folder that cannot be replaced.

        The names in `last`, which make the others usable, come last. Unless all arrive,
        `take_back` removes the others again.
        """
        _flush(self.output)
        entries = sorted(self.output.iterdir(), key=lambda entry: entry.name in last)
        moves = {os.path.relpath(folder / x.name, self.path): _identity(x) for x in entries}
        (self.path / _MOVES).write_text(json.dumps(moves))
        folder.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            entry.rename(folder / entry.name)

    def take_back(self) -> None:
        """Undo a `move_each_into` that was cut short."""
        with contextlib.suppress(OSError, ValueError):
            if not any(self.output.iterdir()):
                return
            for place, identity in json.loads((self.path / _MOVES).read_text()).items():
                moved = self.path / place
                if moved.exists() and _identity(moved) == identity:
                    moved.rename(self.output / moved.name)


@contextlib.contextmanager
def staged_in(folder: Path) -> Iterator[Stage]:
    """Yield a new stage in the folder, and remove it afterwards."""
    remove_abandoned(folder)
    with locked_folder(folder, STAGE_PREFIX) as path:
        try:
            yield Stage(path)
        finally:
            Stage(path).take_back()


def remove_abandoned(folder: Path) -> None:
    """Remove the stages that killed processes have left in this folder."""
    for path in abandoned_folders(folder, STAGE_PREFIX):
        Stage(path).take_back()
        shutil.rmtree(path, ignore_errors=True)


def _identity(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_ino, found.st_mtime_ns]


def _flush(path: Path) -> None:
    """Put the content on the disk before its name, in case the machine stops."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
