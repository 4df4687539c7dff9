"""Reads JSON Lines, or one JSON document in any of the layouts that pandas writes."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from sweeps.data.reading.table import Table
from sweeps.data.reading.text import check_row_count, open_text, read_lines
from sweeps.errors import BadInput
from sweeps.records.spec import Reading
from sweeps.spec import limits

# Numbers stay as they are written, since 1.10 may be a label.
_parse = json.JSONDecoder(parse_float=str, parse_int=str).decode


def read_json_lines(path: Path, reading: Reading) -> Table:
    rows: dict[int, dict[str, Any]] = {}
    names: set[str] = set()
    with open_text(path, reading.encoding) as file:
        for number, line in enumerate(read_lines(path, file, limits.PARSED_WHOLE_BYTES), 1):
            if not line.strip():
                continue
            row = _object_in(line)
            if row is None:
                raise BadInput(f"{path}, line {number}: each line must be one JSON object.")
            if not rows:
                check_row_count(path, reading.encoding, limits.PARSED_WHOLE_BYTES, len(row))
            rows[number] = row
            names.update(row)
            limits.check_table(path, len(rows), len(names), exact=False)
    return Table(pd.DataFrame(list(rows.values()), list(rows), dtype=object), delimiter=",")


def read_json(path: Path, reading: Reading) -> Table:
    """Read a .json file. It holds JSON Lines if its first line is a row, or the next one is."""
    with open_text(path, reading.encoding) as file:
        text = file.read(limits.PARSED_WHOLE_BYTES + 1).strip()
    limits.check(path, len(text), limits.PARSED_WHOLE_BYTES, "bytes", "Save it as Parquet", False)
    first, _, rest = text.partition("\n")
    row = _object_in(first) if rest or len(first) <= limits.LINE_CHARACTERS else None
    if not text or (row is not None and (rest or not _is_nested(row))):
        return read_json_lines(path, reading)
    try:
        cells = _document_rows(path, _parse(text))
    except (TypeError, RecursionError):
        raise ValueError("it is neither a list of rows nor a table that pandas wrote") from None
    return Table(cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), delimiter=",")


def _object_in(line: str) -> dict[str, Any] | None:
    try:
        found = _parse(line)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _is_nested(row: dict[str, Any]) -> bool:
    return all(isinstance(value, dict | list) for value in row.values())


def _document_rows(path: Path, document: Any) -> pd.DataFrame:
    match document:
        case {"columns": list(names), "data": list(rows)}:
            limits.check_table(path, len(rows), len(names))
            return pd.DataFrame(rows, columns=names, dtype=object)
        case {"schema": dict(), "data": list(rows)} | list(rows):
            records = rows
        case dict() if all(map(str.isdecimal, document)):
            records = list(document.values())
        case dict() if _is_nested(document):
            limits.check_table(path, max(map(len, document.values())), len(document))
            columns = {k: pd.Series(x, dtype=object) for k, x in document.items()}
            # pandas would sort the rows if the columns listed them differently.
            return pd.concat(columns, axis=1, sort=False)
        case _:
            raise TypeError
    if not all(isinstance(row, dict) for row in records):
        raise TypeError
    limits.check_table(path, len(records), len(set().union(*records)))
    return pd.DataFrame(records, dtype=object)
