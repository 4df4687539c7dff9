"""Finds the table in the rows of a CSV file or a sheet: its title, its header and its body."""

import itertools
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.data.reading.table import Table
from sweeps.errors import BadInput
from sweeps.records.spec import Reading
from sweeps.records.wording import counted
from sweeps.spec import limits

_SAMPLE_ROWS = 60
_TOTALS = {"total", "totals", "total:", "grand total", "sum"}


@dataclass(frozen=True)
class Grid:
    """Holds rows that have the same number of cells, as columns of text."""

    lines: NDArray[np.int64]  # the number of each row's line
    columns: list[pa.Array]

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, mask: NDArray[np.bool_]) -> "Grid":
        count = int(mask.sum())
        if mask[:count].all():  # A slice copies nothing.
            return Grid(self.lines[:count], [column[:count] for column in self.columns])
        return Grid(self.lines[mask], [column.filter(mask) for column in self.columns])

    def filled(self, first_column: int = 0) -> NDArray[np.bool_]:
        """Tell for each row whether it has any text, from this column on."""
        found = np.zeros(len(self), dtype=bool)
        for column in self.columns[first_column:]:
            found |= pc.binary_length(column).to_numpy() > 0
            if found.all():
                break
        return found

    def first_rows(self, count: int) -> Iterable[tuple[int, list[str]]]:
        rows = zip(*(column[:count].to_pylist() for column in self.columns), strict=True)
        return zip(self.lines[:count].tolist(), map(list, rows), strict=True)


Block = list[Grid]  # consecutive rows of a file, grouped by their number of cells


def find_table(
    label: object, blocks: Iterable[Block], reading: Reading, delimiter: str | None = None
) -> Table:
    """Return the table as stripped text, indexed by line number. `label` names the file."""
    empty_rows: list[int] = []
    cleaned = ([_clean(x, reading.skip_rows or 0, empty_rows) for x in block] for block in blocks)
    head: Block = []
    for block in cleaned:
        head.extend(filter(len, block))
        if sum(map(len, head)) >= _SAMPLE_ROWS:
            break
    if not head:
        raise BadInput(f"{label}: the file is empty.")
    numbered = sorted(row for grid in head for row in grid.first_rows(_SAMPLE_ROWS))
    sample = [cells for _, cells in numbered[:_SAMPLE_ROWS]]
    has_header = reading.header is not False
    title = 0 if reading.skip_rows is not None else _count_title_rows(sample, has_header)
    start, first = numbered[title]
    limits.check_table(label, 0, len(first))
    names = [unicodedata.normalize("NFC", cell) if has_header else "" for cell in first]
    if has_header:
        _check_header(label, names, sample[title + 1 :], reading)
    first_row = start + 1 if has_header else start
    head = [grid.where(grid.lines >= first_row) for grid in head]
    table = _join(label, itertools.chain([head], cleaned), len(names))
    _check_for_totals(label, table)

    # A sheet's table may start further right, and a line may end in a separator.
    # Without a header a column is known only by its place, so an empty one stays.
    used = [n for n, name in enumerate(names) if name or not has_header or (table[n] != "").any()]
    table = table[used].set_axis([names[place] or f"c{place - used[0]}" for place in used], axis=1)
    warning = (
        f"{label}: the table is taken to start at line {start}, and the lines above it "
        "to be a title. If they are not, set data.skip_rows."
    )
    empty_rows = sorted(line for line in empty_rows if line > start or not has_header)
    return Table(table, [warning] if title else [], delimiter, empty_rows)


def _clean(grid: Grid, skip_rows: int, empty_rows: list[int]) -> Grid:
    """Strip the cells, and leave out the rows to skip and the empty ones, which it notes."""
    grid = Grid(grid.lines, list(map(pc.utf8_trim_whitespace, grid.columns)))
    filled, wanted = grid.filled(), grid.lines > skip_rows
    empty_rows += grid.lines[wanted & ~filled].tolist()
    return grid.where(filled & wanted)


def _count_title_rows(sample: list[list[str]], has_header: bool) -> int:
    """Count the rows at the top that are shorter than the rest, or too empty to be a header."""
    width = statistics.mode(map(len, reversed(sample)))
    fills = [sum(map(bool, cells)) for cells in sample]
    usual = statistics.median_high(fills)
    for place, (cells, fill) in enumerate(zip(sample, fills, strict=True)):
        nearly_full = fill >= 0.75 * usual or fill >= max(usual - 1, 2)
        is_first_row = len(cells) == width and not has_header
        if (nearly_full and len(cells) > 1) or is_first_row or width == 1:
            return place
    return 0


def _is_number(cell: str) -> bool:
    return cell.lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdecimal()


def _check_header(label: object, names: list[str], rows: list[list[str]], reading: Reading) -> None:
    """Refuse a header that looks like data, or that repeats a name."""
    columns = list(zip(names, *rows, strict=False))
    over_numbers = [
        name for name, *cells in columns if name and sum(map(_is_number, cells)) > len(cells) / 2
    ]
    counting = all(map(str.isdecimal, over_numbers)) and len(over_numbers) > 2
    counting = counting and len(set(np.diff([int(name) for name in over_numbers]))) == 1
    counting = counting and len(set(over_numbers)) > 1
    numbers_above_numbers = over_numbers and all(map(_is_number, over_numbers)) and not counting
    repeated_below = rows and all(name in cells for name, *cells in columns)
    if reading.header is None and (numbers_above_numbers or repeated_below):
        raise BadInput(
            f"{label}: its first line looks like data, not like names of columns. Set data.header "
            f"to false, and the columns are c0 to c{len(names) - 1}; or to true, if they are names."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        places = [str(place + 1) for place, name in enumerate(names) if name == repeated[0]]
        raise BadInput(
            f"{label}: more than one column is named {repeated[0]!r} "
            f"(columns {', '.join(places)}). Rename one. If this line is not the header, set "
            "data.header or data.skip_rows."
        )


def _join(label: object, blocks: Iterable[Block], width: int) -> pd.DataFrame:
    """Join the rows into one frame. A row may have more than `width` cells if those are empty."""
    lines = []
    columns: list[list[pa.Array]] = [[] for _ in range(width)]
    rows = 0
    for block in blocks:
        ragged = [
            (line, len(grid.columns))
            for grid in block
            for line in grid.lines[grid.filled(width) | (len(grid.columns) < width)][:1]
        ]
        if ragged:
            line, cells = min(ragged)
            raise BadInput(
                f"{label}, line {line}: it has {counted(cells, 'cell')}, and the table has "
                f"{counted(width, 'column')}. "
                "Correct or remove the line, or quote cells that have the separator. "
                "For another separator or start, set data.delimiter or data.skip_rows."
            )
        for grid in filter(len, block):
            rows += len(grid)
            limits.check_table(label, rows, width, exact=False)
            lines.append(grid.lines)
            for pieces, piece in zip(columns, grid.columns, strict=False):
                pieces.append(piece)
    if not rows:
        raise BadInput(f"{label}: the table has a header and no rows.")
    # Each column's pieces are freed as soon as they are joined.
    joined = {place: pd.array(pa.concat_arrays(columns.pop(0)), "str") for place in range(width)}
    return pd.DataFrame(joined, index=np.concatenate(lines), copy=False).sort_index()


def _check_for_totals(label: object, table: pd.DataFrame) -> None:
    for place, cell in table.iloc[-1].items():
        if cell.lower() in _TOTALS and len(table) > 2 and (table[place] == cell).sum() == 1:
            raise BadInput(f"{label}, line {table.index[-1]}: this is a row of totals. Remove it.")
