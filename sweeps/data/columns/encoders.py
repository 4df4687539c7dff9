"""Encodes each kind of column as numbers, with statistics that come from the training rows."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sweeps.data.arrays import Indices, Inputs
from sweeps.data.columns.cells import Cells, Floats
from sweeps.data.reading.parsing import ParseRules
from sweeps.errors import BadInput, listing
from sweeps.records import Record

# Beyond this many deviations a value grows only as its logarithm.
TAIL = 4.0


class NumberEncoder(Record):
    """Standardizes numbers. A gap becomes the centre, and is flagged if training rows had gaps."""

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
            _compress_tails((values - self.centre) / self.scale),
            *map(np.sin, angles),
            *map(np.cos, angles),
        ]
        for place, part in enumerate(parts):
            out[:, place] = np.nan_to_num(part, copy=False)
        if self.flags_gaps:
            out[:, -1] = np.isnan(values)


def _compress_tails(z: Floats) -> Floats:
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * (TAIL + np.log1p(np.abs(z[far]) - TAIL))
    return z


class CategoryEncoder(Record):
    """One-hot encodes `levels`, where "" is a gap. With `pools`, all others share one input."""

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
    """Return the level of each distinct cell. NA is a gap, but "none" is a level like any other."""
    found = cells.distinct
    gaps = found.empty | (found.missing & ~np.isin(found.texts, ["none", "None", "NONE", "-"]))
    return np.where(gaps, "", cells.keys())


ColumnEncoder = Annotated[NumberEncoder | CategoryEncoder, Field(discriminator="kind")]


class TableEncoder(Record):
    """Encodes a table's columns side by side, as inputs [rows, inputs]."""

    takes_pictures: ClassVar[bool] = False
    array_layout: ClassVar[None] = None

    kind: Literal["table"] = "table"
    columns: list[ColumnEncoder]
    missing: list[str]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.columns for _ in range(column.width)]

    @property
    def parse_rules(self) -> ParseRules:
        categories = [column.name for column in self.columns if column.kind == "category"]
        return ParseRules(unparsed=categories, missing=self.missing)

    def encode_array(self, rows: NDArray[Any]) -> Inputs:
        if rows.ndim != 2:
            raise BadInput(
                f"this model takes rows of a table, and got the shape {list(rows.shape)}."
            )
        return self.encode_table(pd.DataFrame(rows).add_prefix("c"))

    def encode_table(self, table: pd.DataFrame, indices: Indices | slice = np.s_[:]) -> Inputs:
        require_columns(table, self.column_names)
        inputs, start = np.empty((len(table.index[indices]), len(self.input_names)), np.float32), 0
        for column in self.columns:
            # Filled apart, since writing down a column of a large array is slow.
            own = np.zeros((len(inputs), column.width), dtype=np.float32)
            column.encode(Cells(table[column.name].iloc[indices], self.missing), own)
            inputs[:, start : start + column.width] = own
            start += column.width
        return inputs


def require_columns(table: pd.DataFrame, names: list[str]) -> None:
    if absent := [repr(name) for name in names if name not in table.columns]:
        raise BadInput(
            f"the model needs the column {listing(absent)}, and the columns here are "
            f"{listing(table.columns)}."
        )
