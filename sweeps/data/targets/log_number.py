"""Defines a target that is one positive number with a long tail, and is learned as a logarithm."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from sweeps.data.arrays import Indices, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.targets.base import constant_target
from sweeps.data.targets.number import MEND, NumberTarget
from sweeps.errors import BadKey

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks.log_regression import LogRegression


class LogNumberTarget(NumberTarget):
    """Standardizes log(value + offset). The offset is 0, unless some values are."""

    offset: float

    @classmethod
    def fit(cls, cells: Cells, train: Indices) -> tuple[Self, Targets]:
        values = cells.numbers(MEND)
        if values.min() < 0:
            raise BadKey(
                "data.log_target",
                f"{cells.name!r} has negative values, such as {values.min():g}. Remove the key.",
            )
        seen = values[train]
        if np.ptp(seen) == 0:
            raise constant_target(cells.name)
        # A typical small value keeps the zeros near the rest, whatever the unit is.
        offset = 0.0 if values.min() > 0 else float(np.quantile(seen[seen > 0], 0.1))
        logs = np.log(values + offset)
        mean, scale = logs[train].mean(), logs[train].std()
        return cls(name=cells.name, mean=mean, scale=scale, offset=offset), (logs - mean) / scale

    @property
    def task(self) -> "LogRegression":
        from regmodels.tasks.log_regression import LogRegression

        return LogRegression(self.scale, self.mean, self.offset)

    def original(self, y: Targets) -> Targets:
        return self.task.original(y)

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        logs = super().in_own_terms(predictions.clamp(max=self.task.most_deviations))
        return (logs.exp() - predictions.new_tensor(self.offset)).clamp(min=0)

    def warnings(self, parts: Sequence[Targets]) -> Iterator[str]:
        yield from ()
