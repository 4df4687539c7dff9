"""Reads a text file that may be compressed, within the limits on its size."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import fsspec

from sweeps.spec import limits


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    compression = fsspec.utils.infer_compression(path.name)
    with fsspec.filesystem("file").open(str(path), "rb", compression=compression) as file:
        yield io.TextIOWrapper(file, encoding or "utf-8-sig", newline="")


def read_lines(path: Path, file: TextIO, limit: int, at_least: int = 0) -> Iterator[str]:
    """Yield the lines one by one, or joined into texts of `at_least` so many characters.

    They are counted as they come, since a small compressed file may unpack to any size.
    """
    total, longest = 0, limits.LINE_CHARACTERS
    while text := file.read(at_least) + file.readline(longest + 1):
        if (total := total + len(text)) > limit or len(text) > longest:
            line = len(text) - 1 - max(text.rfind(end, 0, at_least) for end in "\r\n")
            limits.check(path, line, longest, "characters in a line", "Check its format", False)
            limits.check(path, total, limit, "bytes", "Bring a sample of it, or Parquet", False)
        yield text
