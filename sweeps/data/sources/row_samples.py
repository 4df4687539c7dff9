"""Reads a user's Dataset for its fingerprint: all rows if there is time, and else a sample."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from regmodels.streams import StreamedRows, UnfitBatch
from sweeps.data.sources.streams import Streams
from sweeps.records import RowSample, RowsRead, Sketch
from sweeps.usercode.own_files import UserFiles
from sweeps.usercode.sketches import Sketcher
from sweeps.usercode.watching import Watched, watching

SECONDS = 20.0
_FIRST_SAMPLE = 8
_GROWTH = 16
_BATCH = 64
_READ_TWICE = 128
_NAMED_FILES = 12
_UNSTEADY = "the rows that data.source returns differ from one reading to the next"
_UNREADABLE = "some rows of data.source cannot be read"


@dataclass(frozen=True)
class DataRead:
    rows: RowsRead
    loaded: Watched  # All that was opened for the data.
    collated: Watched  # What the collate function has opened.


def read_samples(data: Streams, files: UserFiles, loaded: Watched) -> DataRead:
    """Read ever larger samples, so that a slow machine and a quick one have some in common."""
    collated = Watched()
    collate = data.parts["train"].loading.collate
    if collate:
        data = data.loaded_as(collate=_noting(collate, collated))
    try:
        rows = _samples(data, files, loaded)
    except UnfitBatch:
        raise
    except (Exception, SystemExit):
        # The trials will show the error, with the user's own lines.
        rows = RowsRead(fault=_UNREADABLE)
    # A collate function that opens a file for each row is reading data, which no model may carry.
    is_data = len(files.read_in(collated)) > _NAMED_FILES
    return DataRead(rows, loaded, Watched() if is_data else collated)


def _samples(data: Streams, files: UserFiles, loaded: Watched) -> RowsRead:
    deadline = time.monotonic() + SECONDS
    most = max(map(len, data.parts.values()))
    before = files.read_in(loaded)
    samples: list[RowSample] = []
    opened = set()
    size = _FIRST_SAMPLE
    is_whole = False
    with contextlib.suppress(TimeoutError):
        while not is_whole:
            with watching() as seen:
                parts = _sketches(data, size, deadline)
            began = time.monotonic()
            if size <= _READ_TWICE:
                again = _sketches(data, size, deadline)
                if not all(sketch.matches(again[name]) for name, sketch in parts.items()):
                    return RowsRead(fault=_UNSTEADY)
            seconds = time.monotonic() - began
            opened |= files.besides_code(seen)
            samples.append(RowSample(parts=parts, files=files.checksums(opened, _NAMED_FILES)))
            is_whole = size >= most
            growth = _count(data, size * _GROWTH) / _count(data, size)
            if time.monotonic() + seconds * growth > deadline:
                break
            size *= _GROWTH
    is_from_inputs = files.are_inputs(opened - before)
    return RowsRead(samples=samples, is_whole=is_whole, is_from_inputs=is_from_inputs)


def _count(data: Streams, size: int) -> int:
    return sum(min(size, len(rows)) for rows in data.parts.values())


def _sketches(data: Streams, size: int, deadline: float) -> dict[str, Sketch]:
    sketches = {}
    for name, rows in data.parts.items():
        sketcher = Sketcher()
        sketcher.add(len(rows))
        for x, y in _batches(rows, min(size, len(rows))):
            sketcher.add((getattr(x, "given", x), y))
            if time.monotonic() > deadline:
                raise TimeoutError
        sketches[name] = sketcher.sketch()
    return sketches


def _batches(rows: StreamedRows, count: int) -> Iterator[Any]:
    """Load evenly spaced rows, or the first of an iterable, each batch under a fixed seed."""
    order = torch.arange(count) * len(rows) // count
    unread = StreamedRows(rows.dataset, rows.count, rows.loading)
    return unread.load(0, order, [*range(0, count, _BATCH), count])


def _noting(collate: Callable[[list[Any]], Any], into: Watched) -> Callable[[list[Any]], Any]:
    def noted(items: list[Any]) -> Any:
        with watching() as seen:
            batch = collate(items)
        into.include(seen)
        return batch

    return noted
