"""Reads CSV and similar files with Arrow's parser, and finds the line on which each row starts."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from csv import Error, Sniffer
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sweeps.data.reading.header import Block, Grid, find_table
from sweeps.data.reading.table import Table
from sweeps.data.reading.text import check_row_count, open_text, read_lines
from sweeps.errors import BadInput
from sweeps.records.spec import Reading
from sweeps.spec import limits

BLOCK_CHARACTERS = 4 * 10**6

_SAMPLE_LINES = 100
_SNIFFED_LINES = 20
_DELIMITERS = ",;\t|"


def read_delimited(path: Path, reading: Reading) -> Table:
    with open_text(path, reading.encoding) as file:
        sample = list(itertools.islice(read_lines(path, file, limits.FILE_BYTES), _SAMPLE_LINES))
        filled = [line.strip("\r\n") for line in sample if line.strip()]
        delimiter = reading.delimiter or _guess_delimiter(path, filled)
        head = "".join(sample)
        if len(sample) == _SAMPLE_LINES and filled:
            # The first lines only say whether it is worth counting the rows before parsing them.
            rows = path.stat().st_size * _SAMPLE_LINES // len(head.encode())
            width = len(max(_parse(path, "\n".join(filled), delimiter, 1), key=len).columns)
            if rows > min(limits.ROWS, limits.CELLS / width):
                above = _SAMPLE_LINES + (reading.skip_rows or 0)
                check_row_count(path, reading.encoding, limits.FILE_BYTES, width, above, delimiter)
        rest = read_lines(path, file, limits.FILE_BYTES, BLOCK_CHARACTERS)
        texts = _without_final_blank_lines(itertools.chain([head], rest))
        return find_table(path, _blocks(path, texts, delimiter), reading, delimiter)


def _without_final_blank_lines(texts: Iterable[str]) -> Iterator[str]:
    """Drop the blank lines that editors leave at the end. A last line of separators stays."""
    held = ""
    for text in texts:
        end = len(text.rstrip("\r\n"))
        if not end:
            held += text
            continue
        end += 2 if text.startswith("\r\n", end) else 1
        yield held + text[:end]
        held = text[end:]


def _guess_delimiter(path: Path, lines: list[str]) -> str:
    """Guess from the sample's last lines, which no title disturbs, or else from a single line."""
    if not set(_DELIMITERS) & set("".join(lines)):
        return ","
    sniffer = Sniffer()
    # Where both are as regular, the commas are decimal commas.
    sniffer.preferred = ["\t", ";", "|", ","]
    for part in (lines[-_SNIFFED_LINES:], lines[:1], lines[len(lines) // 2 :][:1]):
        # Quotes mislead the sniffer more often than they help it.
        bare = "\n".join("".join(line[:2000].split('"')[::2]).replace("'", "") for line in part)
        with contextlib.suppress(Error):
            return sniffer.sniff(bare, _DELIMITERS).delimiter
    if len(lines[0].split()) == 1:
        return ","
    raise BadInput(f"{path}: its separator is not clear. Set data.delimiter.")


def _blocks(path: Path, texts: Iterable[str], delimiter: str) -> Iterator[Block]:
    """Parse consecutive texts of whole lines, and number their rows by line."""
    first_line = width = 1
    unfinished = b""
    for more in itertools.chain(filter(None, texts), [""]):
        text = unfinished.decode() + more
        if not text:
            return
        lines = text.encode().splitlines(keepends=True)
        grids = _parse(path, text, delimiter, width)
        width = len(max(grids, key=len).columns)
        spans = np.ones(sum(map(len, grids)), dtype=np.int64)
        if len(spans) < len(lines):  # Some quoted cells hold line breaks.
            for grid in grids:
                for column in grid.columns:
                    spans[grid.lines] += pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
            spans[-1] = len(lines) - spans[:-1].sum()
        starts = first_line + spans.cumsum() - spans
        # The last row may go on in the next text, so it is parsed again with that.
        complete = len(spans) - 1 if more else len(spans)
        first_line = starts[-1]
        unfinished = b"".join(lines[-spans[-1] :])
        grids = [grid.where(grid.lines < complete) for grid in grids]
        unclosed = [row for grid in grids for row in _unclosed(grid, spans[grid.lines], delimiter)]
        if unclosed or (spans[-1] > 1 and len(unfinished) > limits.LINE_CHARACTERS):
            line = starts[min(unclosed, default=-1)]
            raise BadInput(
                f"{path}, line {line}: a quote is not closed. Correct the line's quotes."
            )
        yield [Grid(starts[grid.lines], grid.columns) for grid in grids]


def _unclosed(grid: Grid, spans: np.ndarray, delimiter: str) -> np.ndarray:
    """Find the rows whose last cell has swallowed several lines with all their delimiters."""
    long = grid.where(spans > 2)
    expected = max(len(grid.columns) - 1, 1) * (spans[spans > 2] - 1)
    return long.lines[pc.count_substring(long.columns[-1], delimiter).to_numpy() >= expected]


def _parse(path: Path, text: str, delimiter: str, width: int) -> Block:
    """Split text into rows, which are numbered from 0. `width` is the likeliest count of cells.

    Arrow takes one width at a time, so rows of each other width are set aside and parsed together.
    """
    if ' "' in text or delimiter == " ":
        # Arrow would not skip the spaces that start a cell, nor see a quote behind them.
        cell_start = rf'(?<![^\r\n{re.escape(delimiter)}])(?=[ "])'
        text = re.sub(rf'{cell_start} *("(?:[^"]++|"")*+"?)?', r"\1", text)
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 2] = row.text
        return "skip"

    def columns(text: str, width: int) -> list[pa.Array]:
        limits.check_table(path, 0, width)
        names = list(map(str, range(width)))
        mark = delimiter if delimiter.isascii() else "\x1f"  # Arrow takes only ASCII.
        # A first line to skip keeps Arrow from dropping a byte-order mark.
        content = f"\n{text}".replace(delimiter, mark).encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, skip_rows=1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        cells = [column.combine_chunks() for column in table.columns]
        if mark == delimiter:
            return cells
        return [pc.replace_substring(column, mark, delimiter) for column in cells]

    usual = columns(text, width)
    irregular = [number for rows in others.values() for number in rows]
    grids = [Grid(np.delete(np.arange(len(usual[0]) + len(irregular)), irregular), usual)]
    for other_width, rows in others.items():
        grids.append(Grid(np.array(list(rows)), columns("\n".join(rows.values()), other_width)))
    return grids
