"""Turns what is to be predicted into batches, for a model that was trained on a `Dataset`."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from regmodels.inputs import as_inputs
from regmodels.streams import Loading
from sweeps.data.reading.formats import read_table
from sweeps.errors import BadInput
from sweeps.spec.schema import Reading

_CPU = torch.device("cpu")


class NewItems:
    """Holds new rows, and answers what a model asks of a tensor of them.

    They are a dataset, or a list of its items with or without their targets; the rows of a table or
    an array, each of which is one item's inputs; or a batch's inputs as tensors.
    """

    def __init__(
        self,
        given: Any,
        collate: Callable[..., Any] | None,
        are_pairs: bool,
        shape: tuple[int, ...],
    ) -> None:
        self._loading, self._are_pairs = Loading(collate), are_pairs
        self.shape, self._batch = (-1, *shape), None
        parts = (
            [*given.values()]
            if isinstance(given, Mapping)
            else given
            if type(given) is tuple
            else [given]
        )
        if parts and all(map(torch.is_tensor, parts)):
            self._batch = as_inputs(given, len(parts[0]), torch.float32, _CPU)
        self._given = _items(given)

    def _all(self) -> Iterator[Any]:
        given = self._given
        is_indexed = hasattr(given, "__getitem__") and not isinstance(
            given, torch.utils.data.IterableDataset
        )
        for item in map(given.__getitem__, range(len(given))) if is_indexed else given:
            # The collate function expects a target, which nothing will read.
            is_bare = self._are_pairs and not (isinstance(item, tuple) and len(item) == 2)
            yield (item, 0) if is_bare else item

    def _collated(self, items: list[Any]) -> Any:
        return as_inputs(self._loading.pair(items)[0], len(items), torch.float32, _CPU)

    def split(self, size: int) -> Iterator[Any]:
        if self._batch is not None:
            yield from self._batch.split(size) if torch.is_tensor(self._batch) else [self._batch]
            return
        items = self._all()
        while batch := list(itertools.islice(items, size)):
            yield self._collated(batch)

    def example(self, rows: int) -> Any:
        """Return the first row so many times, for examining the module."""
        if self._batch is not None:
            first = getattr(self._batch, "given", self._batch)
            return as_inputs(_repeated(first, rows), rows, torch.float32, _CPU)
        if (item := next(self._all(), None)) is None:
            raise BadInput("there are no rows to predict.")
        return self._collated([item] * rows)


def _repeated(x: Any, rows: int) -> Any:
    if isinstance(x, dict):
        return {key: _repeated(each, rows) for key, each in x.items()}
    return tuple(_repeated(each, rows) for each in x) if isinstance(x, tuple) else x[[0] * rows]


def read_rows(rows: Any, reading: Reading) -> Any:
    """Read a table's file, before the folder changes to the project's. Leave all else as it is."""
    if not isinstance(rows, str | Path):
        return rows
    if not Path(rows).is_file():
        raise BadInput(
            f"{rows}: there is no such file. Give a table with one item's inputs in each row."
        )
    return read_table(Path(rows), reading).cells


def _items(given: Any) -> Any:
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return torch.tensor(given).unbind()
    if not isinstance(given, pd.DataFrame):
        return list(given) if isinstance(given, Iterator | pd.Series) else given
    if given.shape[1] == 1:
        return given.iloc[:, 0].tolist()
    try:
        return _items(given.to_numpy(float))
    except ValueError:
        raise BadInput(
            f"the table has {given.shape[1]} columns. Give one column, whose cells are what your "
            "dataset has as inputs, or only columns of numbers."
        ) from None
