"""CSV in which users' text stays text when a spreadsheet opens it."""

import re

import pandas as pd

_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_NUMBER = re.compile(r"[+-][\d.]+")


def to_csv(table: pd.DataFrame) -> str:
    return table.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell
