"""Encodes a table's columns side by side, with statistics that come from the training rows."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sweeps.data.arrays import Indices, Inputs
from sweeps.data.columns.categories import CategoryEncoder
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.numbers import NumberEncoder
from sweeps.data.reading.parsing import ParseRules
from sweeps.errors import BadInput, listing
from sweeps.records import Record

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
        expected = {x.name: x.expected for x in self.columns if x.kind == "number"}
        return ParseRules(unparsed=categories, missing=self.missing, expected=expected)

    def encode_array(self, rows: NDArray[Any]) -> Inputs:
        if rows.ndim != 2:
            raise BadInput(
                f"this model takes rows of a table, and got the shape {list(rows.shape)}."
            )
        return self.encode_table(pd.DataFrame(rows).add_prefix("c"))

    def encode_table(self, table: pd.DataFrame, indices: Indices | None = None) -> Inputs:
        require_columns(table, self.column_names)
        rows = len(table if indices is None else indices)
        inputs = np.empty((rows, len(self.input_names)), np.float32)
        start = 0
        for column in self.columns:
            # Filled apart, since writing down a column of a large array is slow.
            block = np.zeros((len(inputs), column.width), dtype=np.float32)
            cells = Cells(table[column.name], self.missing)
            column.encode(cells if indices is None else cells.take(indices), block)
            inputs[:, start : start + column.width] = block
            start += column.width
        return inputs

    def warnings(self, table: pd.DataFrame, inputs: Inputs) -> Iterator[str]:
        empty = np.full(len(table), len(self.columns) > 1)
        for column in self.columns:
            cells = Cells(table[column.name], self.missing)
            if isinstance(column, CategoryEncoder):
                column.refuse_rounded_codes(cells)
            if warning := column.warning(cells):
                yield warning
            empty &= cells.missing
        if empty.any():
            rows = listing(table.index[empty], 10)
            yield f"These rows have no value that the model reads, and get a mere guess: {rows}."


def require_columns(table: pd.DataFrame, names: list[str]) -> None:
    if absent := [repr(name) for name in names if name not in table.columns]:
        raise BadInput(
            f"the model needs the column {listing(absent)}, and the columns here are "
            f"{listing(table.columns)}."
        )
