"""Writing a file so that no kill leaves a part of it."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Readers, and a later start after a kill, see the old file or the new one."""
    partial = path.with_name(f".{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
