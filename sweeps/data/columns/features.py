"""How each kind of column becomes numbers, once it has been fitted to the training rows."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sweeps.data.columns.cells import Cells, Floats
from sweeps.errors import BadInput, listing
from sweeps.records import Record

# Beyond this many deviations a value grows only as its logarithm.
TAIL = 4.0

Inputs = NDArray[np.float32]


class NumberColumn(Record):
    """Standardized. A gap becomes the centre, and is flagged if training rows had gaps."""

    kind: Literal["number"] = "number"
    name: str
    centre: float
    scale: float
    flags_gaps: bool
    periods: list[float] = []  # for a date: cycles, in days, that get a sine and a cosine each

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps + 2 * len(self.periods)

    def encode(self, cells: Cells, out: Inputs) -> None:
        values = cells.numbers()
        angles = [2 * np.pi * values / period for period in self.periods]
        parts = [
            _tamed((values - self.centre) / self.scale),
            *map(np.sin, angles),
            *map(np.cos, angles),
        ]
        for place, part in enumerate(parts):
            out[:, place] = np.nan_to_num(part, copy=False)
        if self.flags_gaps:
            out[:, -1] = np.isnan(values)


def _tamed(z: Floats) -> Floats:
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * (TAIL + np.log1p(np.abs(z[far]) - TAIL))
    return z


class CategoryColumn(Record):
    """One input for each common level, "" being a gap, and with `pools` one for all others."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    pools: bool

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools

    def encode(self, cells: Cells, out: Inputs) -> None:
        places = pd.Index(self.levels, dtype=object).get_indexer(levels_of(cells))[
            cells.distinct.codes
        ]
        placed = np.flatnonzero((places >= 0) | self.pools)
        out[placed, places[placed]] = 1


def levels_of(cells: Cells) -> NDArray[np.object_]:
    """For each distinct cell. NA and ? are gaps, but "none" is a level, as in "allergy: none"."""
    found = cells.distinct
    gaps = found.empty | (found.marked & ~np.isin(found.texts, ["none", "None", "NONE", "-"]))
    return np.where(gaps, "", cells.keys())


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

    def encode(self, table: pd.DataFrame, rows: NDArray[np.intp] | slice = np.s_[:]) -> Inputs:
        """[rows, inputs], whatever the order of the columns."""
        require_columns(table, [column.name for column in self.columns])
        inputs, start = np.empty((len(table.index[rows]), len(self.sources)), dtype=np.float32), 0
        for column in self.columns:
            # Filled apart, since writing down a column of a large array is slow.
            own = np.zeros((len(inputs), column.width), dtype=np.float32)
            column.encode(Cells(table[column.name].iloc[rows], self.missing), own)
            inputs[:, start : start + column.width] = own
            start += column.width
        return inputs


def require_columns(table: pd.DataFrame, names: list[str]) -> None:
    if absent := [repr(name) for name in names if name not in table.columns]:
        raise BadInput(
            f"the model needs the column {listing(absent)}, and the columns here are "
            f"{listing(table.columns)}."
        )
