"""A target that is one number."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns import checks
from sweeps.data.columns.cells import Cells
from sweeps.data.targets.base import Predictions, Target, constant_target
from sweeps.records import Diagnostics

if TYPE_CHECKING:
    from regmodels.tasks import Task

_RESIDUALS = 600


class NumberTarget(Target):
    """Standardizes the values by the mean and the deviation of the training rows."""

    task_name = "regression"

    classes: None = None

    @staticmethod
    def suits(cells: Cells) -> bool:
        return cells.are_numbers or cells.resemble_numbers

    @classmethod
    def fit(cls, cells: Cells, train: Indices) -> tuple[Self, Targets]:
        values = cells.numbers(
            "Correct the cell, list it in data.missing, or set data.task to classification"
        )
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

    def decode(self, predictions: Predictions) -> dict[str, NDArray[Any]]:
        return {"prediction": predictions[:, 0] * self.scale + self.mean}

    def diagnose(self, predictions: Predictions, y: Targets) -> Diagnostics:
        pairs = np.stack([predictions[:, 0], y], axis=1) * self.scale + self.mean
        return Diagnostics(residuals=pairs[:: -(-len(pairs) // _RESIDUALS)].tolist())

    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        return checks.leaks(x, y, input_names, _tree_r2, linear=True)

    def sentinel_columns(self, cells: Cells) -> list[Cells]:
        return [cells]


def _tree_r2(x: Inputs, y: Targets) -> float:
    """Grow a tree on every other row, and score it on the rest."""
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_depth=12, random_state=0).fit(x[::2], y[::2])
    predicted, true = tree.predict(x[1::2]), y[1::2]
    return float(1 - np.mean((predicted - true) ** 2) / (true.var() or np.nan))
