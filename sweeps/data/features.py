"""From input columns to numbers. Every statistic comes from training rows."""

from collections.abc import Collection
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sweeps.data.cells import Cells
from sweeps.errors import BadInput, listing
from sweeps.records import ColumnSummary, Record

MAX_LEVELS = 50

Inputs = NDArray[np.float32]


class NumberColumn(Record):
    """Standardized. A gap becomes the mean, and is flagged if training rows had gaps."""

    kind: Literal["number"] = "number"
    name: str
    mean: float
    scale: float
    flags_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps

    def encode(self, cells: Cells, out: Inputs) -> None:
        gaps = np.isnan(numbers := cells.numbers())
        out[:, 0] = np.where(gaps, 0.0, (numbers - self.mean) / self.scale)
        if self.flags_gaps:
            out[:, 1] = gaps


class CategoryColumn(Record):
    """One input for each common level, "" being a gap. Other levels are all zeros."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, cells: Cells, out: Inputs) -> None:
        places = pd.Index(self.levels).get_indexer(_levels(cells))
        known = np.flatnonzero(places >= 0)
        out[known, places[known]] = 1


Column = Annotated[NumberColumn | CategoryColumn, Field(discriminator="kind")]


class Features(Record):
    """The fitted encoding of a table's inputs."""

    kind: Literal["table"] = "table"
    columns: list[Column]
    missing: list[str]

    @property
    def sources(self) -> list[str]:
        """The column that each input comes from."""
        return [column.name for column in self.columns for _ in range(column.width)]

    def encode(self, table: pd.DataFrame) -> Inputs:
        """[rows, inputs], whatever the order of the columns."""
        require_columns(table, [column.name for column in self.columns])
        inputs = np.zeros((len(table), sum(c.width for c in self.columns)), dtype=np.float32)
        start = 0
        for column in self.columns:
            cells = Cells(table[column.name], self.missing)
            column.encode(cells, inputs[:, start : start + column.width])
            start += column.width
        return inputs


def require_columns(table: pd.DataFrame, names: list[str]) -> None:
    if absent := [repr(name) for name in names if name not in table.columns]:
        raise BadInput(
            f"the model needs the column {listing(absent)}, and the columns here are "
            f"{listing(table.columns)}."
        )


def fit_column(
    cells: Cells, train: NDArray[np.intp], categorical: Collection[str]
) -> tuple[Column | None, ColumnSummary]:
    """A column's encoding, or None if it is dropped, and the account that `check` shows."""
    missing = int(cells.missing.sum())
    chosen = cells.name in categorical
    if not chosen and (cells.are_numbers or cells.resemble_numbers):
        return _fit_number(cells, train, missing)
    counts = pd.Series(_levels(cells)[train]).value_counts().sort_index()
    if len(counts) < 2:
        return _dropped("the same in every training row" if cells.distinct else "empty")
    if not chosen and counts.drop("", errors="ignore").max() == 1:
        return _dropped("unique in every row")
    common = counts.sort_values(ascending=False, kind="stable").index[:MAX_LEVELS]
    summary = ColumnSummary(kind="category", missing=missing, levels=cells.distinct)
    return CategoryColumn(name=cells.name, levels=sorted(common)), summary


def _fit_number(
    cells: Cells, train: NDArray[np.intp], missing: int
) -> tuple[Column | None, ColumnSummary]:
    numbers = cells.numbers(
        "Write numbers with a decimal point and nothing else; or list the cell in data.missing, "
        "or the column in data.categorical or data.drop"
    )
    seen = numbers[train][~np.isnan(numbers[train])]
    gaps = len(seen) < len(train)
    constant = not len(seen) or seen.min() == seen.max()
    if not len(seen) or (constant and not gaps):
        return _dropped("the same in every training row")
    scale = 1.0 if constant else seen.std()
    column = NumberColumn(name=cells.name, mean=seen.mean(), scale=scale, flags_gaps=gaps)
    return column, ColumnSummary(kind="number", missing=missing, mean=float(np.nanmean(numbers)))


def _dropped(why: str) -> tuple[None, ColumnSummary]:
    return None, ColumnSummary(kind="dropped", why=why)


def _levels(cells: Cells) -> NDArray[np.object_]:
    return np.where(cells.empty, "", cells.labels())
