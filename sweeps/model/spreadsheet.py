"""Writes CSV in which users' text stays text when a spreadsheet opens it."""

import json
import re

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@\t\r].", re.DOTALL)
_NUMBER = re.compile(r"[+-][\d.]+")


def to_csv(table: pd.DataFrame) -> str:
    safe = table.apply(lambda x: x if x.dtype.kind in "iufb" else x.map(_as_cell))
    # The writer quotes only the line breaks that end its own rows, so it is given both.
    text = safe.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\r\n")
    parts = text.split('"')
    parts[::2] = [unquoted.replace("\r\n", "\n") for unquoted in parts[::2]]
    return '"'.join(parts)


def _as_cell(value: object) -> object:
    """Write an array whole, as JSON. Its own text would leave out the middle of a large one."""
    if isinstance(value, np.ndarray):
        return json.dumps(value.tolist(), separators=(",", ":"))
    return _escape_formula(value)


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell
