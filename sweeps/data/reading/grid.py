"""From the lines of a CSV file or a sheet to a table: finding the header, and the rows below it."""

import itertools
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.errors import BadInput
from sweeps.spec import limits
from sweeps.spec.schema import Reading

Line = tuple[int, list[str]]  # its number in the file, and its cells
# A faster way to the rows, from the first one's line and the width. It may decline with None.
Bulk = Callable[[int, int], pd.DataFrame | None]

_SAMPLE_LINES = 60
_CELLS_AT_ONCE = 60_000
_TOTALS = {"total", "totals", "total:", "grand total", "sum"}


def table_of(
    label: object, lines: Iterable[Line], reading: Reading, bulk: Bulk | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Stripped text cells, indexed by line number, and a note of any lines passed over."""
    filled = (
        line
        for line in lines
        if line[0] > (reading.skip_rows or 0) and any(map(str.strip, line[1]))
    )
    sample = list(itertools.islice(filled, _SAMPLE_LINES))
    if not sample:
        raise BadInput(f"{label}: the file is empty.")
    title = (
        0 if reading.skip_rows is not None else _title_lines(sample, reading.header is not False)
    )
    limits.check_table(label, 0, len(first := sample[title][1]))
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in first]
    if reading.header is False:
        names = [""] * len(first)
    else:
        _check_header(label, names, [cells for _, cells in sample[title + 1 :]], reading)
    body = sample[title + (reading.header is not False) :]
    if (table := bulk(body[0][0], len(names)) if bulk and body else None) is None:
        table = _collect(label, itertools.chain(body, filled), len(names))
    if table.empty:
        raise BadInput(f"{label}: the table has a header and no rows.")
    _check_for_totals(label, table)

    # A sheet's table may start further right, and a line may end in a separator.
    # Without a header a column is known only by its place, so an empty one stays.
    used = [
        n
        for n, name in enumerate(names)
        if name or reading.header is False or (table[n] != "").any()
    ]
    table = table[used].set_axis([names[place] or f"c{place - used[0]}" for place in used], axis=1)
    notes = [
        f"{label}: the table is taken to start at line {sample[title][0]}, and the lines above it "
        "to be a title. If they are not, set data.skip_rows."
    ]
    return table, notes if title else []


def _title_lines(sample: list[Line], has_header: bool) -> int:
    """Those at the top that are shorter than the rows, or much emptier than a header would be."""
    width = statistics.mode(len(cells) for _, cells in reversed(sample))
    fills = [sum(map(bool, map(str.strip, cells))) for _, cells in sample]
    usual = statistics.median_high(fills)
    for place, ((_, cells), fill) in enumerate(zip(sample, fills, strict=True)):
        nearly_full = fill >= 0.75 * usual or fill >= max(usual - 1, 2)
        if (
            (nearly_full and len(cells) > 1)
            or (len(cells) == width and not has_header)
            or width == 1
        ):
            return place
    return 0


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdecimal()


def _check_header(label: object, names: list[str], rows: list[list[str]], reading: Reading) -> None:
    columns = list(zip(names, *rows, strict=False))
    over_numbers = [
        name for name, *cells in columns if name and sum(map(_is_number, cells)) > len(cells) / 2
    ]
    counting = all(map(str.isdecimal, over_numbers)) and len(over_numbers) > 2
    counting = counting and len(set(np.diff([int(name) for name in over_numbers]))) == 1
    numbers_above_numbers = over_numbers and all(map(_is_number, over_numbers))
    repeated_below = rows and all(name in map(str.strip, cells) for name, *cells in columns)
    if reading.header is None and (
        (numbers_above_numbers and not (counting and len(set(over_numbers)) > 1)) or repeated_below
    ):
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


def _rectangular(label: object, lines: Iterable[Line], width: int) -> Iterator[Line]:
    for number, cells in lines:
        if len(cells) < width or (len(cells) > width and any(map(str.strip, cells[width:]))):
            raise BadInput(
                f"{label}, line {number}: it has {len(cells)} cells, and the table has {width} "
                "columns. Mend or remove the line, or quote cells that contain the separator. "
                "For another separator or start, set data.delimiter or data.skip_rows."
            )
        yield number, cells if len(cells) == width else cells[:width]


def _collect(label: object, lines: Iterable[Line], width: int) -> pd.DataFrame:
    """In batches, since Python's strings take ten times the memory of Arrow's."""
    numbers, parts, rows = [], [list[pa.Array]() for _ in range(width)], 0
    checked = _rectangular(label, lines, width)
    while batch := list(itertools.islice(checked, max(_CELLS_AT_ONCE // width, 200))):
        limits.check_table(label, rows := rows + len(batch), width, exact=False)
        own_numbers, own_cells = zip(*batch, strict=True)
        numbers.append(np.array(own_numbers))
        flat = pa.array(list(itertools.chain.from_iterable(own_cells)), pa.large_string())
        cells, places = pc.utf8_trim_whitespace(flat), np.arange(len(flat)).reshape(-1, width)
        for part, own in zip(parts, np.ascontiguousarray(places.T), strict=True):
            part.append(cells.take(own))
    if not rows:
        return pd.DataFrame()
    columns = {place: pd.array(pa.concat_arrays(parts.pop(0)), "str") for place in range(width)}
    return pd.DataFrame(columns, index=np.concatenate(numbers), copy=False)


def _check_for_totals(label: object, table: pd.DataFrame) -> None:
    for place, cell in table.iloc[-1].items():
        if cell.lower() in _TOTALS and len(table) > 2 and (table[place] == cell).sum() == 1:
            raise BadInput(f"{label}, line {table.index[-1]}: this is a row of totals. Remove it.")
