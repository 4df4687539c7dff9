"""Loads batches in this process or in several others, whichever is faster, to the same result."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence
from torch.utils.data import DataLoader, Dataset

# Each pass begins with so many batches in this process, which show what a batch costs.
TIMED_BATCHES = 3
# `benchmarks/loading.py` measures these two.
_SECONDS_FOR_A_PROCESS = 0.05  # to start and to end it
_SECONDS_FOR_A_HANDOVER = 0.002  # of one batch
# The times are rough, so other processes must promise to save more than this share.
_LEAST_SAVING = 0.1


@dataclass(frozen=True)
class Pace:
    """Holds the seconds that one batch takes to load, and then to train on or to evaluate."""

    loading: float
    using: float

    def best_processes(self, batches: int, most: int) -> int:
        """Choose how many other processes should load so many batches. It may well be none."""
        best = 0
        least_seconds = (1 - _LEAST_SAVING) * batches * (self.loading + self.using)
        for count in range(1, most + 1):
            each = max(self.loading / count, self.using) + _SECONDS_FOR_A_HANDOVER
            seconds = count * _SECONDS_FOR_A_PROCESS + self.loading + batches * each
            if seconds < least_seconds:
                best = count
                least_seconds = seconds
        return best


def load_batches(
    load: Callable[[int], Any], count: int, most_processes: int, pins: bool
) -> Iterator[Any]:
    """Yield `load(0)` to `load(count - 1)`, with the help of other processes where that pays.

    With `pins`, the batches of other processes arrive in pinned memory, which a GPU copies from
    while it computes. Processes are used only on Linux, where a fork needs no pickled dataset.
    """
    if not most_processes or sys.platform != "linux":
        yield from map(load, range(count))
        return
    loading = []
    using = []
    for number in range(min(TIMED_BATCHES, count)):
        batch, seconds = _timed(load, number)
        loading.append(seconds)
        start = time.perf_counter()
        yield batch
        using.append(time.perf_counter() - start)
    rest = range(TIMED_BATCHES, count)
    processes = 0
    if rest:
        processes = _processes_for(load, Pace(min(loading), min(using)), len(rest), most_processes)
    if processes:
        yield from in_other_processes(load, rest, processes, pins)
        return
    for number in rest:
        yield _timed(load, number)[0]


def _processes_for(load: Callable[[int], Any], pace: Pace, batches: int, most: int) -> int:
    """Choose the number of processes, and none for a dataset that remembers what it has loaded.

    A fork's memory is lost after each pass. A cache would never fill there, and a generator that
    the dataset holds would make the same draws in each epoch.
    """
    if not pace.best_processes(batches, most):
        return 0
    first, seconds = _timed(load, 0)
    second, _ = _timed(load, 0)
    if not _are_equal(first, second):
        return 0
    return Pace(min(pace.loading, seconds), pace.using).best_processes(batches, most)


def _timed(load: Callable[[int], Any], number: int) -> tuple[Any, float]:
    with _one_thread():
        start = time.perf_counter()
        batch = load(number)
        return batch, time.perf_counter() - start


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Compute as a `DataLoader`'s process does, since a sum over threads rounds otherwise."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def in_other_processes(
    load: Callable[[int], Any], numbers: Sequence[int], processes: int, pins: bool
) -> Iterator[Any]:
    """Yield the batches with these numbers in their order, from so many forks of this process."""
    loader: Any = DataLoader(
        _Parcels(load),
        batch_size=None,
        sampler=numbers,
        num_workers=processes,
        pin_memory=pins,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # It would draw from the global one.
    )
    for parcel in loader:
        yield parcel.batch


@dataclass(frozen=True)
class _Parcel:
    """Hides a batch from the `DataLoader`, which would turn its tuples into lists."""

    batch: Any

    def pin_memory(self) -> "_Parcel":
        return _Parcel(_pinned(self.batch))


class _Parcels(Dataset[_Parcel]):
    def __init__(self, load: Callable[[int], Any]) -> None:
        self._load = load

    def __getitem__(self, number: int) -> _Parcel:
        return _Parcel(self._load(number))


def _pinned(x: Any) -> Any:
    if isinstance(x, Tensor | PackedSequence):
        return x.pin_memory()
    if isinstance(x, Mapping):
        return {key: _pinned(part) for key, part in x.items()}
    if isinstance(x, tuple):
        return tuple(map(_pinned, x))
    return list(map(_pinned, x)) if isinstance(x, list) else x


def _are_equal(one: Any, other: Any) -> bool:
    """Compare two batches. Objects of the user's own classes count as different."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return _are_equal(list(one.items()), list(other.items()))
    if isinstance(one, tuple | list) and isinstance(other, tuple | list):
        return len(one) == len(other) and all(map(_are_equal, one, other))
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return torch.equal(one.to_dense().nan_to_num(), other.to_dense().nan_to_num())
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other)
    return isinstance(one, str | bytes | int | float | None) and one == other
