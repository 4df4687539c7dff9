"""Finds out what a sweep must know of a `Dataset` whose targets have any shape."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from regmodels.randomness import globally_seeded
from regmodels.row_scores import blocks_of
from regmodels.streams import TARGETS_AT_ONCE, StreamedRows
from regmodels.tasks import Task
from regmodels.tasks.other import OtherTask
from sweeps.data.sources.streams import Streams
from sweeps.data.targets.other import OtherTarget
from sweeps.records.spec import DataSpec, SearchSpec

_HELD_OUT = ("validation", "test")


def other_target(streams: Streams, spec: DataSpec) -> OtherTarget:
    held_out = [streams.parts[name] for name in _HELD_OUT]
    if isinstance(spec.classes, list):
        outputs = len(spec.classes)
    else:
        outputs = spec.classes or _count_labels(held_out)
    names = spec.classes if isinstance(spec.classes, list) else None
    return OtherTarget(name="target", classes=names, outputs=outputs, padding=_padding(held_out))


def for_search(task: Task, search: SearchSpec) -> Task:
    """Have the user's metrics resampled only if the sweep is judged by one of them."""
    if isinstance(task, OtherTask):
        return replace(task, resamples_metrics=not search.by_loss_alone)
    return task


def blocks_for(task: Task, rows: int) -> NDArray[np.intp] | None:
    """Number the blocks of test rows that the task needs resampled together, if it does."""
    return blocks_of(task, rows) if isinstance(task, OtherTask) else None


def _count_labels(parts: list[StreamedRows]) -> int:
    """Count up to the highest whole-numbered target. Any other targets give 1."""
    count = 1
    for rows in parts:
        for _, y in rows.parts(TARGETS_AT_ONCE):
            if y.is_floating_point():
                return 1
            count = max(count, int(y.long().max()) + 1)
    return count


def _padding(parts: list[StreamedRows]) -> float | None:
    """Find the target that the collate function adds when it joins a short row with a long one."""
    loading = parts[0].loading
    if not loading.collate:
        return None
    first = None
    with globally_seeded(0):
        for rows in parts:
            for item in rows.each_item():
                _, y = loading.pair([item])
                if first is None:
                    first = item, y
                if y.shape != first[1].shape:
                    _, together = loading.pair([first[0], item])
                    added = _counts(together) - _counts(first[1]) - _counts(y)
                    return float(next(iter(added))) if len(added) == 1 else None
    return None


def _counts(y: Tensor) -> Counter[float]:
    # NaN equals nothing, so only the very same object is counted as one key.
    return Counter(math.nan if math.isnan(x) else x for x in y.flatten().tolist())
