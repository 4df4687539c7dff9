"""Reads the table in a workbook."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweeps.data.reading.header import Grid, find_table
from sweeps.data.reading.table import Table
from sweeps.errors import BadInput, listing, suggestion
from sweeps.records.spec import Reading
from sweeps.spec import limits

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_SMALL_AREA = 10**6

Rows = dict[int, list[str]]  # Those that hold anything, by their number.


def read_sheet(path: Path, reading: Reading) -> Table:
    read = _sparse_sheets if _is_sparse(path) else _dense_sheets
    sheets = {name: _filled_rows(cells) for name, cells in read(path)}
    filled = {name: rows for name, rows in sheets.items() if rows}
    if reading.sheet is not None and reading.sheet not in filled:
        raise BadInput(
            f"{path}: data.sheet: no sheet with data is named {reading.sheet!r}."
            f"{suggestion(reading.sheet, filled)} The sheets are {listing(filled)}."
        )
    if not filled:
        raise BadInput(f"{path}: the file is empty.")
    widths = {name: max(map(len, rows.values())) for name, rows in filled.items()}
    tables = [name for name, rows in filled.items() if min(len(rows), widths[name]) > 1]
    tables = tables or list(filled)
    if reading.sheet is None and len(tables) > 1:
        raise BadInput(f"{path}: the sheets {listing(tables)} hold tables. Name one in data.sheet.")
    name = reading.sheet or tables[0]
    rows = filled[name]
    limits.check_table(path, 0, widths[name])
    padded = (row + [""] * (widths[name] - len(row)) for row in rows.values())
    columns = [pa.array(column, pa.large_string()) for column in zip(*padded, strict=True)]
    table = find_table(path, [[Grid(np.array(list(rows)), columns)]], reading, ",")
    above = max((number for number in rows if number < table.cells.index[0]), default=0)
    between = np.setdiff1d(np.arange(above + 1, max(rows)), list(rows))
    return replace(table, empty_rows=between.tolist())


def _is_sparse(path: Path) -> bool:
    """Check the unpacked size, and tell whether a sheet spans far more cells than it can hold."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        mend = "Save it as CSV or Parquet"
        limits.check(path, size, limits.PARSED_WHOLE_BYTES, "bytes unpacked", mend)
        for entry in (x for x in archive.infolist() if "worksheets/" in x.filename):
            with archive.open(entry) as sheet:
                last = _LAST_CELL.search(sheet.read(4096))
            if not last:
                continue
            width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(last[1])))
            if width * int(last[2]) > max(entry.file_size, _SMALL_AREA):
                return True
    return False


def _dense_sheets(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    """Read with calamine, which is quick but holds the whole rectangle that a sheet spans."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            for sheet in (x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet):
                yield sheet.name, book.get_sheet_by_name(sheet.name).to_python(False)
    except CalamineError as error:
        raise ValueError(error) from None


def _sparse_sheets(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    """Read with openpyxl, which is slow for each cell but skips the empty ones."""
    import openpyxl

    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            yield sheet.title, sheet.iter_rows(values_only=True)


def _filled_rows(cells: Iterable[Sequence[object]]) -> Rows:
    rows = {}
    for number, row in enumerate(cells, 1):
        texts = [_text(cell).strip() for cell in row]
        if any(texts):
            while not texts[-1]:
                texts.pop()
            rows[number] = texts
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if type(cell) is datetime.date:
        return f"{cell} 00:00:00"
    return "" if cell is None else str(cell)
