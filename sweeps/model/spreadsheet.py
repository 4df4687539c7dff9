"""Writes CSV in which users' text stays text when a spreadsheet opens it."""

import re

import pandas as pd

_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_NUMBER = re.compile(r"[+-][\d.]+")


def to_csv(table: pd.DataFrame) -> str:
    return (
        table.map(_escape_formula)
        .rename(columns=_escape_formula)
        .to_csv(index=False, lineterminator="\n")
    )


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if formula else cell
