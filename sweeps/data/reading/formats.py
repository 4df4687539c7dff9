"""Reads a file of any format into a table. Cells are text, unless the format gives them a type."""

import itertools
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from sweeps.data.reading.delimited import read_delimited
from sweeps.data.reading.dtypes import EXACT_BELOW
from sweeps.data.reading.json_rows import read_json, read_json_lines
from sweeps.data.reading.sheets import read_sheet
from sweeps.data.reading.table import Table
from sweeps.data.reading.text import check_row_count, open_text, read_lines
from sweeps.errors import BadInput
from sweeps.records.spec import Reading
from sweeps.spec import limits

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")


def read_table(path: Path, reading: Reading) -> Table:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSED]
    reader = _READERS.get(suffixes[-1] if suffixes else "", read_delimited)
    try:
        limits.check(path, path.stat().st_size, limits.FILE_BYTES, "bytes", "Bring a sample of it")
        if not path.stat().st_size:
            raise BadInput(f"{path}: the file is empty.")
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


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet

    shape = pyarrow.parquet.read_metadata(path)
    limits.check_table(path, shape.num_rows, shape.num_columns)
    frame = pd.read_parquet(path)
    # pandas turns whole numbers with gaps into floats, which would round long codes.
    for field in shape.schema.to_arrow_schema():
        column = frame.get(field.name)
        is_cast = pyarrow.types.is_integer(field.type) and column is not None and column.hasnans
        if is_cast and (frame[field.name].abs() >= EXACT_BELOW).any():
            exact = pd.read_parquet(path, columns=[field.name], dtype_backend="pyarrow")
            frame[field.name] = exact[field.name].array
    return Table(_number_rows(frame))


def _read_arff(path: Path, reading: Reading) -> Table:
    import arff

    with open_text(path, reading.encoding) as file:
        lines = read_lines(path, file, limits.PARSED_WHOLE_BYTES)
        head = [*itertools.takewhile(lambda line: line.strip().lower() != "@data", lines)]
        if all(line.strip()[:1] in ("", "%") for line in head):
            raise BadInput(f"{path}: the file is empty.")
        width = sum(line.lstrip().lower().startswith("@attribute") for line in head)
        check_row_count(path, reading.encoding, limits.PARSED_WHOLE_BYTES, width, len(head) + 1)
        try:
            content = arff.load(itertools.chain(head, ["@data"], lines))
        except arff.ArffException as error:
            raise ValueError(error) from None
    limits.check_table(path, len(content["data"]), len(content["attributes"]))
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
    return Table(_number_rows(frame), categorical=nominal)


def _number_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def read_bundled(name: str) -> Table:
    """Load one of scikit-learn's small data sets. Its target column is `target`."""
    from sklearn import datasets

    return Table(_number_rows(getattr(datasets, f"load_{name}")(as_frame=True).frame))


_READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_sheet),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".json": read_json,
    ".arff": _read_arff,
}
