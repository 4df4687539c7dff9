"""From a file to a table. Cells are text, unless the format itself gives them a type."""

import contextlib
import csv
import functools
import io
import itertools
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import fsspec
import pandas as pd

from sweeps.data.reading.bulk import read_body
from sweeps.data.reading.grid import Line, table_of
from sweeps.errors import BadInput, listing, suggestion
from sweeps.spec import limits
from sweeps.spec.schema import Reading

BULK_BYTES = 5 * 10**6

_SAMPLE_LINES = 100
_SNIFFED_LINES = 20
_DELIMITERS = ",;\t|"
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_CONVERT = "Save it as CSV or Parquet"


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # indexed by line, or by row where the format has no lines
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None


def read_table(path: Path, reading: Reading) -> Table:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSED]
    reader = _READERS.get(suffixes[-1] if suffixes else "", _read_delimited)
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


@contextlib.contextmanager
def _text(path: Path, reading: Reading) -> Iterator[TextIO]:
    compression = fsspec.utils.infer_compression(path.name)
    with fsspec.filesystem("file").open(str(path), "rb", compression=compression) as file:
        yield io.TextIOWrapper(file, reading.encoding or "utf-8-sig", newline="")


def _lines(path: Path, file: TextIO, most: int) -> Iterator[str]:
    """Counted as they come, since a small compressed file may unpack to anything."""
    total = 0
    while line := file.readline(limits.LINE_CHARACTERS + 1):
        if (total := total + len(line)) > most or len(line) > limits.LINE_CHARACTERS:
            limits.check(
                path,
                len(line),
                limits.LINE_CHARACTERS,
                "characters in a line",
                "Check its format",
                False,
            )
            limits.check(path, total, most, "bytes", "Bring a sample of it, or Parquet", False)
        yield line


def _read_delimited(path: Path, reading: Reading) -> Table:
    with _text(path, reading) as file:
        lines = _lines(path, file, limits.FILE_BYTES)
        sample = list(itertools.islice(lines, _SAMPLE_LINES))
        filled = [line.strip("\r\n") for line in sample if line.strip()]
        delimiter = reading.delimiter or _sniff(path, filled)
        if len(sample) == _SAMPLE_LINES and filled:
            # Half of what the first lines suggest, so that a huge file is refused unread.
            rows = path.stat().st_size * _SAMPLE_LINES // len("".join(sample).encode()) // 2
            limits.check_table(
                path, rows, len(next(csv.reader(filled[-1:], delimiter=delimiter))), exact=False
            )
        parsed = _records(path, itertools.chain(sample, lines), delimiter)
        plain = (
            path.suffix.lower() not in _COMPRESSED and not reading.encoding and delimiter.isascii()
        )
        large = plain and path.stat().st_size >= BULK_BYTES
        bulk = functools.partial(read_body, path, delimiter) if large else None
        return Table(*table_of(path, parsed, reading, bulk), delimiter)


def _sniff(path: Path, lines: list[str]) -> str:
    """From the sample's last lines, which no title disturbs, or else from the header alone."""
    if not set(_DELIMITERS) & set("".join(lines)):
        return ","
    sniffer = csv.Sniffer()
    # Where both are as regular, the commas are decimal commas.
    sniffer.preferred = ["\t", ";", "|", ","]
    for part in (lines[-_SNIFFED_LINES:], lines[:1], lines[len(lines) // 2 :][:1]):
        # Quotes mislead the sniffer more often than they help it.
        bare = "\n".join("".join(line[:2000].split('"')[::2]).replace("'", "") for line in part)
        with contextlib.suppress(csv.Error):
            return sniffer.sniff(bare, _DELIMITERS).delimiter
    if len(lines[0].split()) == 1:
        return ","
    raise BadInput(f"{path}: its separator is not clear. Set data.delimiter.")


def _records(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            # A quote that is never closed swallows the rest of the file into one cell.
            if reader.line_num - start > 1 and cells[-1].count(delimiter) >= max(
                len(cells) - 1, 1
            ) * (reader.line_num - start):
                raise csv.Error("a quote is not closed")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{path}, line {start}: {error}. Mend the line's quotes.") from None


def _read_excel(path: Path, reading: Reading) -> Table:
    from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.check(path, size, limits.PARSED_WHOLE_BYTES, "bytes unpacked", _CONVERT)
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
    rows = filled[reading.sheet or tables[0]].to_numpy().tolist()
    return Table(
        *table_of(path, enumerate(([str(cell) for cell in row] for row in rows), 1), reading)
    )


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet

    shape = pyarrow.parquet.read_metadata(path)
    limits.check_table(path, shape.num_rows, shape.num_columns)
    return _typed(pd.read_parquet(path))


def _read_arff(path: Path, reading: Reading) -> Table:
    import arff

    with _text(path, reading) as file:
        try:
            content = arff.load(_lines(path, file, limits.PARSED_WHOLE_BYTES))
        except arff.ArffException as error:
            raise ValueError(error) from None
    limits.check_table(path, len(content["data"]), len(content["attributes"]))
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    frame.attrs["nominal"] = [
        name for name, kind in content["attributes"] if isinstance(kind, list)
    ]
    return _typed(frame)


def _read_json_lines(path: Path, reading: Reading) -> Table:
    rows, names = {}, set[str]()
    with _text(path, reading) as file:
        for number, line in enumerate(_lines(path, file, limits.PARSED_WHOLE_BYTES), 1):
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


def _typed(frame: pd.DataFrame) -> Table:
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def read_bundled(name: str) -> Table:
    """One of scikit-learn's small sets. Its target column is `target`."""
    from sklearn import datasets

    return _typed(getattr(datasets, f"load_{name}")(as_frame=True).frame)


_READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_excel),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_json_lines),
    ".arff": _read_arff,
}
