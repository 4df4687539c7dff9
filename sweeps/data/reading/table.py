"""Defines the table that every file format is read into."""

from dataclasses import dataclass, field

import pandas as pd

from sweeps.records import Record


class Notation(Record):
    """Records how a table writes numbers and dates, so that new rows can be read alike."""

    decimal: str | None = None
    day_first: bool | None = None
    zoned: dict[str, bool] = {}  # Whether each column of times names its zone.


@dataclass(frozen=True)
class Table:
    """Holds a table's cells, and what was learned while reading them."""

    cells: pd.DataFrame  # indexed by line, or by row where the format has no lines
    warnings: list[str] = field(default_factory=list)
    # A comma also stands for any format that writes its own numbers with a decimal point.
    delimiter: str | None = None
    empty_rows: list[int] = field(default_factory=list)  # the lines that were left out
    units: dict[str, str] = field(default_factory=dict)  # those that were taken off columns
    codes: list[str] = field(default_factory=list)  # columns of labels that look like numbers
    likely_codes: list[str] = field(default_factory=list)  # by their name, zeros or length
    weightless: list[int] = field(default_factory=list)  # the places of the rows that were left out
    categorical: list[str] = field(default_factory=list)  # columns that the file declares as such
    notation: Notation = field(default_factory=Notation)
    given_test: int = 0  # This many of the last rows came as test rows.
