"""Reads a text file that may be compressed, within the limits on its size."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import fsspec
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.spec import limits

_COUNTED_AT_ONCE = 4 * 10**6


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    compression = fsspec.utils.infer_compression(path.name)
    with fsspec.filesystem("file").open(str(path), "rb", compression=compression) as file:
        yield io.TextIOWrapper(file, encoding or "utf-8-sig", newline="")


def read_lines(path: Path, file: TextIO, limit: int, at_least: int = 0) -> Iterator[str]:
    """Yield the lines one by one, or joined into texts of `at_least` so many characters.

    They are counted as they come, since a small compressed file may unpack to any size.
    """
    total = 0
    longest = limits.LINE_CHARACTERS
    while text := file.read(at_least) + file.readline(longest + 1):
        total += len(text)
        if total > limit or len(text) > longest:
            line = len(text) - 1 - max(text.rfind(end, 0, at_least) for end in "\r\n")
            limits.check(path, line, longest, "characters in a line", "Check its format", False)
            limits.check(path, total, limit, "bytes", "Bring a sample of it, or Parquet", False)
        yield text


def check_row_count(
    path: Path, encoding: str | None, size: int, width: int, above: int = 0, delimiter: str = ""
) -> None:
    """Refuse a file with too many rows of `width` cells, far sooner than parsing it would.

    It never counts more rows than there are: it leaves out empty lines, those that could be ARFF's
    comments, and `above` others. With a `delimiter`, a line break within quotes ends no line.
    """
    rows = -above
    quoted = False
    with open_text(path, encoding) as file:
        for text in read_lines(path, file, size, _COUNTED_AT_ONCE):
            if delimiter and (quoted or '"' in text):
                parts = text.split('"')
                text = "".join(parts[1::2] if quoted else parts[::2])
                if len(parts) % 2 == 0:
                    quoted = not quoted
            lines = pc.split_pattern(pa.array([text]), "\n").flatten()
            lengths = pc.binary_length(pc.utf8_trim(lines, f"{delimiter} \t\r")).to_numpy()
            comments = pc.starts_with(lines, "%").true_count
            rows += int((lengths > 0).sum()) - comments
            limits.check_table(path, max(rows, 0), width, exact=False)
