"""Says where a learner's scores for one column of targets belong among the task's outputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regmodels.tasks.base import Floats
from sweeps.verdict.tuning import LEAST_PROBABILITY, Column, Sample

_RULED_OUT = math.log(LEAST_PROBABILITY)


@dataclass(frozen=True)
class Placed:
    """One column of targets, whose learner gives a score for each of these `outputs`.

    There are none if the training rows have only one class. `bias` [all outputs] rules out the
    classes that they lack.
    """

    train: Column
    validation: Column
    outputs: list[int]
    bias: Floats


def placed_columns(train: Sample, validation: Sample) -> Iterator[Placed]:
    task = train.truth.task
    pairs = zip(train.columns(), validation.columns(), strict=True)
    for number, (column, held_out) in enumerate(pairs):
        outputs = [number]
        bias = np.zeros(task.outputs)
        if task.classes:
            present = np.unique(column.y).tolist()
            bias[:] = _RULED_OUT
            bias[present] = 0
            # Of two classes, scikit-learn scores the second against the first.
            outputs = present if len(present) > 2 else present[1:]
        elif column.has_one_class:
            outputs = []
            bias[number] = -_RULED_OUT if column.y[0] else _RULED_OUT
        yield Placed(column, held_out.known_to(column), outputs, bias)
