"""This module copies a file so that no write to the copy can reach the original."""

import fcntl
import shutil
from pathlib import Path

# Linux's request for a copy-on-write clone, which Btrfs, XFS and ZFS grant.
_FICLONE = 0x40049409


def copy_file(source: Path, target: Path) -> None:
    """Clone the file where the file system can, which takes neither time nor room."""
    with source.open("rb") as original, target.open("wb") as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            shutil.copyfileobj(original, copy, 1 << 20)
