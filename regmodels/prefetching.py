"""Loads batches in this process or in several others, whichever is faster, to the same result."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
_SECONDS_FOR_A_HANDOVER = 0.0015  # of one batch
# The times are rough, so other processes must promise to save more than this share.
_LEAST_SAVING = 0.1


@dataclass(frozen=True)
class Pace:
    """Holds the seconds that one batch takes to load, and then to train on or to evaluate."""

    loading: float
    using: float
    on_gpu: bool

    def best_processes(self, batches: int, most: int) -> int:
        """Choose how many other processes should load so many batches. It may well be none."""
        best = 0
        least_seconds = (1 - _LEAST_SAVING) * batches * (self.loading + self.using)
        for count in range(1, most + 1):
            # One more process first tries whether the dataset suits a fork.
            starting = (count + 1) * _SECONDS_FOR_A_PROCESS + 3 * self.loading
            seconds = starting + batches * self._seconds_for_a_batch(count)
            if seconds < least_seconds:
                best = count
                least_seconds = seconds
        return best

    def _seconds_for_a_batch(self, processes: int) -> float:
        loading = self.loading / processes
        # Without a GPU, a step needs all of the trial's CPUs, so loading cannot hide behind it.
        working = max(loading, self.using) if self.on_gpu else loading + self.using
        return working + _SECONDS_FOR_A_HANDOVER


def load_batches(
    load: Callable[[int], Any], count: int, most_processes: int, on_gpu: bool
) -> Iterator[Any]:
    """Yield `load(0)` to `load(count - 1)`, with the help of other processes where that pays.

    For a GPU, the batches of other processes arrive in pinned memory, which it copies from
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
        pace = Pace(min(loading), min(using), on_gpu)
        processes = _processes_for(load, pace, len(rest), most_processes)
    if processes:
        pins = on_gpu and torch.cuda.is_available()
        yield from in_other_processes(load, rest, processes, pins)
        return
    for number in rest:
        yield _timed(load, number)[0]


def _processes_for(load: Callable[[int], Any], pace: Pace, batches: int, most: int) -> int:
    """Choose the number of processes, and none for a dataset that remembers what it has loaded.

    A fork's memory is lost after each pass. A cache would never fill there, and a generator that
    the dataset holds would make the same draws in each epoch. The test for that runs in a fork
    too, so that it draws nothing from such a generator here.
    """
    if not pace.best_processes(batches, most):
        return 0

    def load_twice(number: int) -> tuple[bool, float]:
        first = load(number)
        second, seconds = _timed(load, number)
        return _are_equal(first, second), seconds

    ((repeats, seconds),) = in_other_processes(load_twice, [0], processes=1, pins=False)
    if not repeats:
        return 0
    return replace(pace, loading=min(pace.loading, seconds)).best_processes(batches, most)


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
