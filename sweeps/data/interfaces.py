"""The interfaces that hide whether a file's inputs are a table's columns or images."""

from collections.abc import Iterator
from typing import Any, ClassVar, Protocol, TypeVar

import pandas as pd
from numpy.typing import NDArray

from sweeps.data.arrays import Indices, Inputs
from sweeps.data.reading.parsing import ParseRules
from sweeps.data.reading.table import Table
from sweeps.records import ColumnSummary

ColumnSummaries = dict[str, ColumnSummary]


class Encoder(Protocol):
    """Turns new rows into a network's inputs. It is stored in `model.json`, under `features`."""

    takes_pictures: ClassVar[bool]

    @property
    def column_names(self) -> list[str]:
        """The columns that it reads. There are none if it was fitted to an array."""

    @property
    def array_layout(self) -> tuple[str, tuple[int, ...]] | None:
        """The type and the shape of one row, if it was fitted to an array."""

    @property
    def input_names(self) -> list[str]:
        """The column that each input comes from."""

    @property
    def parse_rules(self) -> ParseRules: ...

    def encode_table(self, table: pd.DataFrame) -> Inputs:
        """Encode cells that were parsed by `parse_rules`."""

    def encode_array(self, rows: NDArray[Any]) -> Inputs: ...

    def warnings(self, table: pd.DataFrame, inputs: Inputs) -> Iterator[str]:
        """Warn of new rows that are unlike the training rows. Images have an empty `table`."""


E = TypeVar("E", bound=Encoder)


class InputSource(Protocol[E]):
    """Holds all of a file's rows, and turns any of them into a network's inputs."""

    @property
    def table(self) -> Table:
        """One row for each example, with its target and any columns that the split goes by."""

    def fit(self, train: Indices) -> tuple[E, ColumnSummaries]:
        """Fit an encoder to these rows alone, and say what became of each column."""

    def encode(self, encoder: E, indices: Indices) -> Inputs: ...
