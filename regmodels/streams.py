"""Rows that stay in a user's `Dataset`, and are loaded batch by batch."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, IterableDataset, default_collate

from regmodels.data import Rows
from regmodels.inputs import SharedInputs, as_inputs, to_device
from regmodels.models.precision import is_narrow
from regmodels.prefetching import load_batches
from regmodels.randomness import derive, globally_seeded

_CPU = torch.device("cpu")
TARGET_KEYS = ("labels", "label", "targets", "target")
# Evaluation keeps its batches, if they are smaller than this in all.
_KEPT_BYTES = 16 << 20
TARGETS_AT_ONCE = 32
ANY_SHAPE_HINT = "For a label for each token or pixel, give `data.task: other` and your own `loss`"


class UnfitData(ValueError):
    """The user's dataset or collate function gives something that cannot be trained on."""

    is_of_batch = False


class UnfitBatch(UnfitData):
    is_of_batch = True


@dataclass(frozen=True)
class Loading:
    """Says how a dataset's items become batches. Up to `workers` other processes may help."""

    collate: Callable[[list[Any]], Any] | None = None
    input_shape: tuple[int, ...] = ()  # It is empty unless all rows are tensors of one shape.
    classes: int = 0
    workers: int = 0
    dtype: torch.dtype = torch.float32
    any_shape: bool = False  # The targets [rows, ...] stay as they are.

    def pair(self, items: list[Any]) -> tuple[Any, Tensor]:
        """Collate items into the inputs, and the targets [rows, ...]."""
        batch = (self.collate or default_collate)(items)
        if isinstance(batch, Mapping) and (key := next((k for k in TARGET_KEYS if k in batch), "")):
            batch = {k: x for k, x in batch.items() if k != key}, batch[key]
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            got = (
                f"{len(batch)} values" if isinstance(batch, tuple | list) else type(batch).__name__
            )
            raise UnfitBatch(f"a batch is {got}, and must be the pair (inputs, targets)")
        x, y = batch
        # The default collation makes a list of a tuple.
        return tuple(x) if isinstance(x, list) and not self.collate else x, self._checked(y, items)

    def _checked(self, given: Any, items: list[Any]) -> Tensor:
        try:
            y = torch.as_tensor(given)
        except (TypeError, ValueError, RuntimeError):
            raise UnfitBatch(f"the targets are {given!r:.60}, and must be numbers") from None
        if self.any_shape:
            return _of_any_shape(y, len(items))
        if y.ndim == 1 and len(y) < len(items):
            raise UnfitBatch(
                f"of {len(items)} rows a batch has only {len(y)}, and each row needs a prediction. "
                "Leave rows out in the dataset, and not when they are collated"
            )
        if y.shape[:1] != (len(items),) or y.ndim > 2:
            raise UnfitBatch(
                f"for {len(items)} rows the targets have the shape {list(y.shape)}, and must have "
                f"[{len(items)}], or [{len(items)}, targets]. {ANY_SHAPE_HINT}"
            )
        if not self.classes:
            return y.float() if is_narrow(y) else y
        if y.numel() != len(y) or not ((y >= 0) & (y < self.classes) & (y % 1 == 0)).all():
            raise UnfitBatch(
                f"the targets of a batch are {y.tolist()!r:.80}, and each must be one class number "
                f"from 0 to {self.classes - 1}"
            )
        return y.long()


def _of_any_shape(y: Tensor, rows: int) -> Tensor:
    if y.shape[:1] != (rows,):
        raise UnfitBatch(
            f"for {rows} rows the targets have the shape {list(y.shape)}, and must have "
            f"[{rows}, ...]. Flatten them in your loss, if it needs that"
        )
    return y.float() if is_narrow(y) else y


class StreamedRows(Rows):
    """Stands in for rows in memory. `y` is read in one pass when it is first needed.

    An `IterableDataset` gives its rows in its own order, and must give `count` in each pass. A
    collate function may reorder a batch, so `x` and `y` agree only with each other in their order.
    Targets of any shape are not held: `y` has only each row's sum, by which to recognize them.
    """

    def __init__(
        self, dataset: Any, count: int, loading: Loading, device: torch.device = _CPU
    ) -> None:
        vars(self).update(dataset=dataset, count=count, loading=loading, device=device)
        vars(self).update(x=StreamedInputs(self), _kept={}, _is_paired={}, _place=None)

    dataset: Any
    count: int
    loading: Loading
    device: torch.device
    _kept: dict[int, list[tuple[Any, Tensor]]]
    _is_paired: dict[int, bool]  # Whether batches of a size give the targets in `y`'s order.
    _place: tuple[int, int, Iterator[Any]] | None  # an iterable's seed, rows read and iterator
    is_streamed = True

    @property
    def is_iterable(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    @functools.cached_property
    def y(self) -> Tensor:
        return self._all_targets(TARGETS_AT_ONCE)

    def _all_targets(self, size: int) -> Tensor:
        batches = (y for _, y in self.parts(size))
        if self.loading.any_shape:
            batches = (y.reshape(len(y), -1).float().nan_to_num(0, 0, 0).sum(1) for y in batches)
        targets = list(batches)
        shapes = sorted({y.shape[1:] for y in targets})
        if len(shapes) > 1:
            raise UnfitBatch(
                f"a row's targets have the shape {list(shapes[0])} in one batch, and "
                f"{list(shapes[-1])} in another. {ANY_SHAPE_HINT}"
            )
        return torch.cat(targets)

    def inputs(self, size: int) -> Iterator[Any]:
        """Yield the inputs that belong to `y`: so many at a time, or else as `y` was read."""
        if size not in self._is_paired:
            self._is_paired[size] = torch.equal(self._all_targets(size), self.y)
        return (x for x, _ in self.parts(size if self._is_paired[size] else TARGETS_AT_ONCE))

    def __len__(self) -> int:
        return self.count

    def to(self, device: torch.device) -> "StreamedRows":
        device = torch.empty(0, device=device).device  # This has the GPU's index.
        return (
            self
            if device == self.device
            else StreamedRows(self.dataset, self.count, self.loading, device)
        )

    def joined(self, *others: Rows) -> "StreamedRows":
        both: Any = ConcatDataset([vars(rows)["dataset"] for rows in (self, *others)])
        return StreamedRows(both, len(both), self.loading, self.device)

    def load(self, seed: int, order: Tensor, bounds: Sequence[int]) -> Iterator[tuple[Any, Tensor]]:
        """Yield the inputs and the targets of the rows between `bounds` in an epoch's `order`."""
        spans = list(itertools.pairwise(bounds))
        if self.is_iterable:
            pairs: Iterable[Any] = (self._next(seed, *span) for span in spans)
        else:
            pairs = load_batches(
                lambda number: self._batch(seed, order, *spans[number]),
                len(spans),
                self.loading.workers,
                on_gpu=self.device.type == "cuda",
            )
        for x, y in pairs:
            inputs = as_inputs(x, len(y), self.loading.dtype, self.device)
            is_column = y.shape[1:] == (1,) and not self.loading.any_shape
            yield inputs, to_device(y[:, 0] if is_column else y, self.device, y.dtype)

    def _batch(self, seed: int, order: Tensor, start: int, end: int) -> tuple[Any, Tensor]:
        """Load a batch under its own seed, so that a random transform repeats in any process."""
        indices = order[start:end].tolist()
        with globally_seeded(derive(seed, start)):
            many = getattr(self.dataset, "__getitems__", None)
            return self.loading.pair(many(indices) if many else [self.dataset[n] for n in indices])

    def _next(self, seed: int, start: int, end: int) -> tuple[Any, Tensor]:
        """Read on in an iterable dataset. After a restart, it reads again what came before."""
        if not self._place or self._place[0] != seed or self._place[1] > start:
            with globally_seeded(seed):
                vars(self)["_place"] = seed, 0, iter(self.dataset)
        assert self._place
        _, place, items = self._place
        while place < end:
            size = min(end - start, start - place) if place < start else end - start
            with globally_seeded(derive(seed, place)):
                if len(batch := list(itertools.islice(items, size))) < size:
                    raise UnfitData(f"a pass gave {place + len(batch):,} rows, not {self.count:,}")
                pair = self.loading.pair(batch)
            place += size
        vars(self)["_place"] = seed, end, items
        return pair

    def parts(self, size: int) -> Iterator[tuple[Any, Tensor]]:
        """Yield all rows in their own order, so many at a time."""
        if size in self._kept:
            yield from self._kept[size]
            return
        kept, room = [], _KEPT_BYTES
        vars(self)["_place"] = None
        for x, y in self.load(
            0, torch.arange(self.count), [*range(0, self.count, size), self.count]
        ):
            room -= _bytes(x.given if isinstance(x, SharedInputs) else x) + y.nbytes
            kept.append((x, y))
            if room < 0:
                kept.clear()
            yield x, y
        if kept:
            self._kept[size] = kept

    def items(self, most: int) -> list[Any]:
        """Return the dataset's first items, as they are."""
        return list(itertools.islice(self.each_item(), most))

    def each_item(self) -> Iterator[Any]:
        if self.is_iterable:
            return iter(self.dataset)
        return (self.dataset[n] for n in range(len(self)))

    def first(self, count: int) -> tuple[Any, Tensor]:
        """Return so many of the first rows as one batch on the CPU, with repeats if need be."""
        with globally_seeded(0):
            items = list(itertools.islice(itertools.cycle(self.items(count)), count))
            x, y = self.loading.pair(items)
        return as_inputs(x, count, self.loading.dtype, _CPU), y


@dataclass(frozen=True)
class StreamedInputs:
    """Answers what training and prediction ask of the tensor of all inputs."""

    rows: StreamedRows

    @property
    def dtype(self) -> torch.dtype:
        return self.rows.loading.dtype

    @property
    def device(self) -> torch.device:
        return self.rows.device

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.rows.loading.input_shape

    def split(self, size: int) -> Iterator[Any]:
        return self.rows.inputs(size)


def _bytes(x: Any) -> int:
    if isinstance(x, Mapping | tuple | list):
        return sum(map(_bytes, x.values() if isinstance(x, Mapping) else x))
    return x.nbytes if isinstance(x, Tensor) else sys.getsizeof(x)
