"""Turns what is to be predicted into batches, for a model that was trained on a `Dataset`."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import IterableDataset

from regmodels.inputs import as_inputs
from regmodels.randomness import globally_seeded
from regmodels.streams import TARGET_KEYS, Loading
from sweeps.data.reading.formats import read_table
from sweeps.errors import BadInput
from sweeps.records.spec import Reading
from sweeps.usercode.sketches import sketch_of

_CPU = torch.device("cpu")
# No function of class numbers is likely to turn these into one another.
_FIRST_TAG = 1000


class NewItems:
    """Holds new rows, and answers what a model asks of a tensor of them.

    They are a dataset, or a list of its items with or without their targets; the rows of a table or
    an array, each of which is one item's inputs; or a batch's inputs as tensors.
    """

    any_shape = False

    def __init__(
        self,
        given: Any,
        collate: Callable[..., Any] | None,
        are_pairs: bool,
        shape: tuple[int, ...],
    ) -> None:
        self._loading = Loading(collate, any_shape=self.any_shape)
        self._are_pairs = are_pairs
        self.shape = (-1, *shape)
        self._batch = None
        if isinstance(given, Mapping):
            parts = list(given.values())
        else:
            parts = list(given) if type(given) is tuple else [given]
        if parts and all(map(torch.is_tensor, parts)):
            self._batch = as_inputs(given, len(parts[0]), torch.float32, _CPU)
        self._given = _items(given)
        self._order: list[int] = []  # The given row that each row of the batches comes from.

    def _all(self) -> Iterator[Any]:
        given = self._given
        if hasattr(given, "__getitem__") and not isinstance(given, IterableDataset):
            given = map(given.__getitem__, range(len(given)))
        for item in given:
            is_bare = self._are_pairs and not (isinstance(item, tuple) and len(item) == 2)
            yield self._with_target(item) if is_bare else item

    def _with_target(self, inputs: Any) -> tuple[Any, Any]:
        """Add the target that the collate function expects, and that nothing will read."""
        return inputs, 0

    def _collated(self, items: list[Any]) -> Any:
        return as_inputs(self._pair(items)[0], len(items), torch.float32, _CPU)

    def _pair(self, items: list[Any]) -> tuple[Any, torch.Tensor]:
        with globally_seeded(0):
            return self._loading.pair([*items])  # A collate function may sort its list in place.

    def _order_in(self, x: Any, items: list[Any]) -> list[int] | None:
        """Find the item of each row of `x`, by collating again with numbers in place of targets."""
        numbers = list(range(len(items)))
        if not self._loading.collate or len(items) == 1:
            return numbers
        # The collate function may have no use for such targets.
        with contextlib.suppress(Exception):
            tagged, tags = self._pair([_tagged(items[n], _FIRST_TAG + n) for n in numbers])
            order = (tags.flatten() - _FIRST_TAG).tolist()
            if sorted(order) == numbers and sketch_of(tagged).matches(sketch_of(x)):
                return [int(n) for n in order]
        return None

    def split(self, size: int) -> Iterator[Any]:
        if self._batch is not None:
            yield from self._batch.split(size) if torch.is_tensor(self._batch) else [self._batch]
            return
        items = self._all()
        self._order = []
        while batch := list(itertools.islice(items, size)):
            x, _ = self._pair(batch)
            order = self._order_in(x, batch)
            start = len(self._order)
            self._order += [start + n for n in order or range(len(batch))]
            if order:
                yield as_inputs(x, len(batch), torch.float32, _CPU)
            else:
                yield from (self._collated([item]) for item in batch)

    def in_given_order(self, predictions: torch.Tensor) -> torch.Tensor:
        """Undo what the collate function did to the order of the rows in the latest `split`."""
        return predictions[np.argsort(self._order)] if self._order else predictions

    def example(self, rows: int) -> Any:
        """Return the first row so many times, for examining the module."""
        if self._batch is not None:
            first = getattr(self._batch, "given", self._batch)
            return as_inputs(_repeated(first, rows), rows, torch.float32, _CPU)
        item = next(self._all(), None)
        if item is None:
            raise BadInput("there are no rows to predict.")
        return self._collated([item] * rows)


def _tagged(item: Any, tag: int) -> Any:
    """Replace an item's target by a number, which is a tensor if the target is."""
    is_named = isinstance(item, Mapping)
    key = next(x for x in TARGET_KEYS if x in item) if is_named else -1
    target = torch.full(item[key].shape, tag) if torch.is_tensor(item[key]) else tag
    return {**item, key: target} if is_named else (*item[:-1], target)


def _repeated(x: Any, rows: int) -> Any:
    if isinstance(x, dict):
        return {key: _repeated(each, rows) for key, each in x.items()}
    return tuple(_repeated(each, rows) for each in x) if isinstance(x, tuple) else x[[0] * rows]


def read_rows(rows: Any, reading: Reading) -> Any:
    """Read a file of rows, before the folder changes to the project's. Leave all else as it is."""
    if not isinstance(rows, str | Path):
        return rows
    if not Path(rows).is_file():
        raise BadInput(
            f"{rows}: there is no such file. Give a table with one item's inputs in each row."
        )
    if Path(rows).suffix == ".npy":
        return _read_array(Path(rows))
    return read_table(Path(rows), reading).cells


def _read_array(path: Path) -> Any:
    try:
        array = np.load(path, allow_pickle=False)
    except (OSError, EOFError, ValueError) as error:
        raise BadInput(f"{path}: it cannot be read ({error}).") from None
    if not isinstance(array, np.ndarray) or not array.ndim or array.dtype.kind not in "biuf":
        raise BadInput(f"{path}: give an array of numbers, with one item's inputs in each row.")
    return array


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
