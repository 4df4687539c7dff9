"""Logistic or ridge regression, with its penalty chosen on the fold that is left out."""

from collections.abc import Sequence

import numpy as np
import torch

from regmodels.learners.linear import Linear
from sweeps.backends.networks.learners.base import Size, at_most
from sweeps.backends.networks.learners.columns import placed_columns
from sweeps.verdict.tuning import Sample, tuned_linear

_MOST_WEIGHTS = 5_000
_MOST_WORK = 10**7  # Rows times weights.
_SECONDS_FOR_THE_MOST_WORK = 1.5


class LinearLearner:
    needs_validation = True

    def suits(self, size: Size) -> bool:
        return size.inputs * size.outputs <= _MOST_WEIGHTS

    def seconds(self, size: Size) -> float:
        work = min(size.rows * size.inputs * size.outputs, _MOST_WORK)
        return _SECONDS_FOR_THE_MOST_WORK * work / _MOST_WORK

    def fit(self, train: Sample, validation: Sample, seed: int) -> Linear:
        size = Size.of(train)
        rows = _MOST_WORK // (size.inputs * size.outputs)
        weight = np.zeros((size.inputs, size.outputs))
        bias = np.zeros(size.outputs)
        for column in placed_columns(at_most(rows, train, seed), at_most(rows, validation, seed)):
            bias += column.bias
            if column.outputs:
                fitted = tuned_linear(column.train, column.validation)
                weight[:, column.outputs] = np.atleast_2d(fitted.coef_).T
                bias[column.outputs] += fitted.intercept_
        tensors = {"weight": torch.tensor(weight).float(), "bias": torch.tensor(bias).float()}
        return Linear(train.truth.task, tensors)

    def mean_of(self, models: Sequence[Linear]) -> Linear:
        return Linear.mean_of(models)
