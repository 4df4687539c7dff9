"""Rows that stay in a user's `Dataset`, and are loaded batch by batch through a `DataLoader`."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, default_collate

from regmodels.data import Rows
from regmodels.inputs import SharedInputs, as_inputs
from regmodels.models.precision import is_narrow
from regmodels.randomness import derive, globally_seeded

_CPU = torch.device("cpu")
TARGET_KEYS = ("labels", "label", "targets", "target")
# Evaluation keeps its batches, if they are smaller than this in all.
_KEPT_BYTES = 16 << 20
_TARGETS_AT_ONCE = 32


class UnfitData(ValueError):
    """The user's dataset or collate function gives something that cannot be trained on."""

    is_of_batch = False


class UnfitBatch(UnfitData):
    is_of_batch = True


@dataclass(frozen=True)
class Loading:
    """Says how a dataset's items become batches. `workers` are the `DataLoader`'s processes."""

    collate: Callable[[list[Any]], Any] | None = None
    input_shape: tuple[int, ...] = ()  # It is empty unless all rows are tensors of one shape.
    classes: int = 0
    workers: int = 0
    dtype: torch.dtype = torch.float32

    def pair(self, items: list[Any]) -> tuple[Any, Tensor]:
        """Collate items into the inputs, and the targets [rows] or [rows, targets]."""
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
        if y.ndim == 1 and len(y) < len(items):
            raise UnfitBatch(
                f"of {len(items)} rows a batch has only {len(y)}, and each row needs a prediction. "
                "Leave rows out in the dataset, and not when they are collated"
            )
        if y.shape[:1] != (len(items),) or y.ndim > 2:
            raise UnfitBatch(
                f"for {len(items)} rows the targets have the shape {list(y.shape)}, and must have "
                f"[{len(items)}], or [{len(items)}, targets]"
            )
        if not self.classes:
            return y.float() if is_narrow(y) else y
        if y.numel() != len(y) or not ((y >= 0) & (y < self.classes) & (y % 1 == 0)).all():
            raise UnfitBatch(
                f"the targets of a batch are {y.tolist()!r:.80}, and each must be one class number "
                f"from 0 to {self.classes - 1}"
            )
        return y.long()


class _Batched(Dataset[Any]):
    """Loads whole batches, each under its own seed, so that a random transform repeats."""

    def __init__(self, dataset: Any, loading: Loading) -> None:
        self._dataset, self._loading = dataset, loading

    def __getitem__(self, wanted: tuple[int, list[int]]) -> tuple[Any, Tensor]:
        seed, indices = wanted
        with globally_seeded(seed):
            many = getattr(self._dataset, "__getitems__", None)
            return self._loading.pair(
                many(indices) if many else [self._dataset[n] for n in indices]
            )


class StreamedRows(Rows):
    """Stands in for rows in memory. `y` is read in one pass when it is first needed.

    An `IterableDataset` gives its rows in its own order, and must give `count` in each pass. A
    collate function may reorder a batch, so `x` and `y` agree only with each other in their order.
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
        return torch.cat([y for _, y in self.parts(_TARGETS_AT_ONCE)])

    def inputs(self, size: int) -> Iterator[Any]:
        """Yield the inputs that belong to `y`: so many at a time, or else as `y` was read."""
        if size not in self._is_paired:
            targets = torch.cat([y for _, y in self.parts(size)])
            self._is_paired[size] = torch.equal(targets, self.y)
        return (x for x, _ in self.parts(size if self._is_paired[size] else _TARGETS_AT_ONCE))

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
            wanted = ((derive(seed, start), order[start:end].tolist()) for start, end in spans)
            pairs = DataLoader(
                _Batched(self.dataset, self.loading),
                batch_size=None,
                sampler=wanted,
                collate_fn=_unchanged,
                num_workers=self.loading.workers if len(spans) > 1 else 0,
                generator=torch.Generator(),  # It would draw from the global one.
            )
        for x, y in pairs:
            inputs = as_inputs(x, len(y), self.loading.dtype, self.device)
            yield inputs, (y[:, 0] if y.shape[1:] == (1,) else y).to(self.device)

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
        if self.is_iterable:
            return list(itertools.islice(self.dataset, most))
        return [self.dataset[n] for n in range(min(most, len(self)))]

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


def _unchanged(batch: Any) -> Any:
    return batch


def _bytes(x: Any) -> int:
    if isinstance(x, Mapping | tuple | list):
        return sum(map(_bytes, x.values() if isinstance(x, Mapping) else x))
    return x.nbytes if isinstance(x, Tensor) else sys.getsizeof(x)
