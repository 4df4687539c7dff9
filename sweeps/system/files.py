"""This module writes files so that a kill or a network file system cannot damage them."""

import contextlib
import io
import os
import shutil
import sqlite3
from pathlib import Path
from typing import IO


def write_whole(path: Path, content: bytes | IO[bytes]) -> None:
    """Write a file so that readers see the old content or the new, even if the writer is killed."""
    partial = path.with_name(f".{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def leave_write_ahead_mode(db: sqlite3.Connection) -> None:
    """Give a database of format 1 the rollback journal, unless another process has it open."""
    with contextlib.suppress(sqlite3.OperationalError):
        db.execute("PRAGMA journal_mode = delete")
