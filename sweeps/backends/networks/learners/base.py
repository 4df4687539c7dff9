"""The interface of a learner, which is a candidate for the blend that is no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from regmodels.learners.registry import Learned
from sweeps.verdict.tuning import Sample

_Model = TypeVar("_Model", bound=Learned)


@dataclass(frozen=True)
class Size:
    """The size of the rows that one fold trains on."""

    rows: int
    inputs: int
    outputs: int
    classes: int  # It is 0 unless each row has one class.

    @classmethod
    def of(cls, sample: Sample) -> "Size":
        rows, inputs = sample.x.shape
        task = sample.truth.task
        return cls(rows, inputs, task.outputs, task.classes)


class Learner(Protocol[_Model]):
    """Its work is bounded by the table's size and never by a clock, so a seed gives one model."""

    needs_validation: bool  # If it does not, the kept model is fitted to all rows.

    def suits(self, size: Size) -> bool:
        """Say whether a useful model of such a table can be had within the bounds."""

    def seconds(self, size: Size) -> float:
        """Estimate how long one fold takes on one core."""

    def fit(self, train: Sample, validation: Sample, seed: int) -> _Model:
        """Fit one fold's model. The validation rows may tune it, as they stop a network."""

    def mean_of(self, models: Sequence[_Model]) -> _Model:
        """Make one model of the folds' models."""


def at_most(rows: int, sample: Sample, seed: int) -> Sample:
    """Draw so many rows at random, if the sample has more."""
    if len(sample.x) <= rows:
        return sample
    drawn = np.random.default_rng(seed).choice(len(sample.x), rows, replace=False)
    return sample.take(np.sort(drawn))
