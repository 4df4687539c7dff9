"""This module writes files so that a kill or a network file system cannot damage them."""

import contextlib
import io
import os
import shutil
import sqlite3
from pathlib import Path
from typing import IO

# Content that may be too large for memory is passed on as the file that holds it.
Payload = bytes | Path


def opened(payload: Payload) -> IO[bytes]:
    return io.BytesIO(payload) if isinstance(payload, bytes) else payload.open("rb")


def content_of(payload: Payload) -> bytes:
    return payload if isinstance(payload, bytes) else payload.read_bytes()


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file that never changes a second name, or copy it where that is not possible."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        with source.open("rb") as content:
            write_whole(target, content)


def write_whole(path: Path, content: bytes | IO[bytes]) -> None:
    """Write a file so that readers see the old content or the new, even if the writer is killed."""
    write_piece(path, 0, content, is_last=True)


def write_piece(path: Path, start: int, content: bytes | IO[bytes], is_last: bool) -> None:
    """Write a file in pieces, which come in order. Readers see the old content until the last."""
    partial = path.with_name(f".{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab" if start else "wb") as file:
        shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
        if not is_last:
            return
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def leave_write_ahead_mode(db: sqlite3.Connection) -> None:
    """Give a database the rollback journal, unless another process has it open."""
    with contextlib.suppress(sqlite3.OperationalError):
        db.execute("PRAGMA journal_mode = delete")
