"""Defines a target that is one number."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns import checks
from sweeps.data.columns.cells import Cells
from sweeps.data.targets.base import Columns, ColumnTarget, Predictions, constant_target
from sweeps.records import Diagnostics
from sweeps.records.remedies import with_remedy

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task

MEND = "Correct the cell, list it in data.missing, or set data.task to classification"
_RESIDUALS = 600
_LONG_TAIL = 3  # The skewness. An exponential distribution has 2.


class NumberTarget(ColumnTarget):
    """Standardizes the values by the mean and the deviation of the training rows."""

    task_name = "regression"

    classes: None = None

    @staticmethod
    def suits(cells: Cells) -> bool:
        return cells.are_numbers or cells.resemble_numbers

    @classmethod
    def fit(cls, cells: Cells, train: Indices) -> tuple[Self, Targets]:
        values = cells.numbers(MEND)
        if np.ptp(values[train]) == 0:
            raise constant_target(cells.name)
        target = cls(name=cells.name, mean=values[train].mean(), scale=values[train].std())
        return target, (values - target.mean) / target.scale

    @property
    def task(self) -> "Task":
        from regmodels.tasks import Regression

        return Regression(self.scale)

    @property
    def output_types(self) -> dict[str, type]:
        return {"prediction": float}

    def original(self, y: Targets) -> Targets:
        """Return values in the target's own units."""
        return y * self.scale + self.mean

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        return predictions * predictions.new_tensor(self.scale) + predictions.new_tensor(self.mean)

    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        return {"prediction": self.original(predictions[:, 0])}

    def diagnose(
        self, predictions: Predictions, y: Targets, thresholds: Sequence[float] = ()
    ) -> Diagnostics:
        pairs = self.original(np.stack([predictions[:, 0], y], axis=1))
        return Diagnostics(residuals=pairs[:: -(-len(pairs) // _RESIDUALS)].tolist())

    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        return checks.leaks(x, y, input_names, _tree_r2, linear=True)

    def warnings(self, parts: Sequence[Targets]) -> Iterator[str]:
        y = parts[0]
        values = self.original(y)
        middle = np.median(values)
        positive = values.min() >= -1e-9 * self.scale
        if positive and np.mean(y**3) > _LONG_TAIL and self.mean > 1.25 * middle:
            yield with_remedy(
                f"{self.name!r} has a long tail: its median is {abs(middle):.4g} and its largest "
                f"value {values.max():.4g}. A few rows will dominate the loss, and predictions may "
                "be negative. Learn its logarithm, which `predict` undoes:",
                ["data.log_target=true"],
            )

    def sentinel_columns(self, cells: Cells) -> list[Cells]:
        return [cells]


def _tree_r2(x: Inputs, y: Targets) -> float:
    """Grow a tree on every other row, and score it on the rest."""
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_depth=12, random_state=0).fit(x[::2], y[::2])
    true = y[1::2]
    return float(1 - np.mean((tree.predict(x[1::2]) - true) ** 2) / (true.var() or np.nan))
