"""This module tells whether a path that is about to be written leads to a given place."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from sweeps.usercode.checksums import file_checksum

# Each of these takes about a second.
_MOST_BYTES_TO_COMPARE = 1 << 30
_MOST_ENTRIES_TO_WALK = 200_000


class Target:
    def __init__(self, path: Path) -> None:
        self.real = Path(os.path.realpath(path))
        self.is_file = os.path.isfile(self.real)  # noqa: PTH113 (Path's raises if it may not look)
        # The folders that hold it, both by the way that it was named and with links resolved.
        self.folders = list(dict.fromkeys([*self.real.parents, *_named_folders(path)]))

    def is_same(self, other: Path) -> bool:
        return is_same(self.real, other)

    def is_below(self, folder: Path) -> bool:
        return any(is_same(parent, folder) for parent in self.folders)

    def is_at_or_below(self, path: Path) -> bool:
        return self.is_same(path) or self.is_below(path)

    def is_linked_from(self, folder: Path) -> bool:
        """Say whether a symbolic or hard link within the folder leads to it."""
        found = self.real.stat() if self.is_file else None
        shared_inode = found.st_ino if found and found.st_nlink > 1 else None
        for entry in _walk(folder):
            if entry.is_symlink() or entry.inode() == shared_inode:
                linked = Path(entry.path)
                if self.is_same(linked) or (is_folder(linked) and self.is_below(linked)):
                    return True
        return False

    @cached_property
    def sha256(self) -> str | None:
        """The checksum is None if the file is absent, empty, unreadable or too large."""
        if self.is_file and 0 < self.real.stat().st_size <= _MOST_BYTES_TO_COMPARE:
            with contextlib.suppress(OSError):
                return file_checksum(self.real)
        return None

    def start(self, size: int) -> bytes:
        """Read the first bytes, or none if there is no readable file."""
        if self.is_file:
            with contextlib.suppress(OSError), self.real.open("rb") as file:
                return file.read(size)
        return b""


# Unlike the methods of Path, these three never raise. A stored path may be out of reach, and a
# word of a command may be no path at all.
def is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def _named_folders(path: Path) -> Iterator[Path]:
    for folder in path.absolute().parents:
        yield folder
        if folder.name == "..":  # What is written before this does not hold the path.
            return


def _walk(top: Path) -> Iterator[os.DirEntry[str]]:
    """Yield a folder's entries, nearest first. Hidden folders and environments are not entered."""
    waiting = deque([top])
    seen: set[tuple[int, int]] = set()
    count = 0
    while waiting and count < _MOST_ENTRIES_TO_WALK:
        folder = waiting.popleft()
        with contextlib.suppress(OSError):
            found = folder.stat()
            if (found.st_dev, found.st_ino) in seen or exists(folder / "pyvenv.cfg"):
                continue
            seen.add((found.st_dev, found.st_ino))
            with os.scandir(folder) as entries:
                for entry in entries:
                    count += 1
                    yield entry
                    with contextlib.suppress(OSError):
                        if entry.is_dir() and not entry.name.startswith("."):
                            waiting.append(Path(entry.path))
