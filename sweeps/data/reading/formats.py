"""Reads a file of any format into a table. Cells are text, unless the format gives them a type."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from sweeps.data.reading.delimited import read_delimited
from sweeps.data.reading.header import Grid, find_table
from sweeps.data.reading.table import Table
from sweeps.data.reading.text import open_text, read_lines
from sweeps.errors import BadInput, listing, suggestion
from sweeps.spec import limits
from sweeps.spec.schema import Reading

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")


def read_table(path: Path, reading: Reading) -> Table:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSED]
    reader = _READERS.get(suffixes[-1] if suffixes else "", read_delimited)
    try:
        limits.check(path, path.stat().st_size, limits.FILE_BYTES, "bytes", "Bring a sample of it")
        table = reader(path, reading)
    except UnicodeError:
        raise BadInput(
            f"{path}: this is not {reading.encoding or 'UTF-8'} text. Set data.encoding, such as "
            "cp1252 or utf-16 for a file from Windows, or save it as UTF-8."
        ) from None
    except BadInput:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise BadInput(f"{path}: it cannot be read ({str(error).strip():.200}).") from None
    if table.cells.empty:
        raise BadInput(f"{path}: the table has no rows.")
    return table


def _read_excel(path: Path, reading: Reading) -> Table:
    from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.check(
            path, size, limits.PARSED_WHOLE_BYTES, "bytes unpacked", "Save it as CSV or Parquet"
        )
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(error) from None
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if reading.sheet is not None and reading.sheet not in filled:
        raise BadInput(
            f"{path}: data.sheet: no sheet with data is named {reading.sheet!r}."
            f"{suggestion(reading.sheet, filled)} The sheets are {listing(filled)}."
        )
    if not filled:
        raise BadInput(f"{path}: the file is empty.")
    tables = [name for name, sheet in filled.items() if min(sheet.shape) > 1] or list(filled)
    if reading.sheet is None and len(tables) > 1:
        raise BadInput(f"{path}: the sheets {listing(tables)} hold tables. Name one in data.sheet.")
    cells = filled[reading.sheet or tables[0]].to_numpy()
    columns = [pa.array(map(str, column), pa.large_string()) for column in cells.T]
    return find_table(path, [[Grid(np.arange(len(cells)) + 1, columns)]], reading)


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet

    shape = pyarrow.parquet.read_metadata(path)
    limits.check_table(path, shape.num_rows, shape.num_columns)
    return Table(_number_rows(pd.read_parquet(path)))


def _read_arff(path: Path, reading: Reading) -> Table:
    import arff

    with open_text(path, reading.encoding) as file:
        try:
            content = arff.load(read_lines(path, file, limits.PARSED_WHOLE_BYTES))
        except arff.ArffException as error:
            raise ValueError(error) from None
    limits.check_table(path, len(content["data"]), len(content["attributes"]))
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
    return Table(_number_rows(frame), categorical=nominal)


def _read_json_lines(path: Path, reading: Reading) -> Table:
    rows, names = {}, set[str]()
    with open_text(path, reading.encoding) as file:
        for number, line in enumerate(read_lines(path, file, limits.PARSED_WHOLE_BYTES), 1):
            if not line.strip():
                continue
            try:
                rows[number] = dict(json.loads(line).items())
            except (ValueError, AttributeError, RecursionError):
                raise BadInput(
                    f"{path}, line {number}: each line must be one JSON object."
                ) from None
            names.update(rows[number])
            limits.check_table(path, len(rows), len(names), exact=False)
    return Table(pd.DataFrame(list(rows.values()), index=list(rows), dtype=object))


def _number_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def read_bundled(name: str) -> Table:
    """Load one of scikit-learn's small data sets. Its target column is `target`."""
    from sklearn import datasets

    return Table(_number_rows(getattr(datasets, f"load_{name}")(as_frame=True).frame))


_READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_excel),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_json_lines),
    ".arff": _read_arff,
}
