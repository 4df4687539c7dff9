"""Defines the interface between a target column and the code that splits, predicts and reports."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sweeps import records
from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns.cells import Cells
from sweeps.errors import BadInput, BadKey

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task

Predictions = NDArray[np.floating]  # [rows, outputs], after the task's link function
Columns = dict[str, NDArray[Any]]
Positives = tuple[Predictions, NDArray[np.bool_]]  # A label's probability, and its truth.


class Target(records.Record):
    """Maps a column to the `y` that a task trains on, and predictions back to the user's terms.

    Its fields are stored in `model.json`. That must load without torch or scikit-learn, so a
    subclass imports those within its methods.
    """

    task_name: ClassVar[records.TaskName]  # as in `data.task`

    name: str
    classes: list[str] | None = None  # in the user's spelling
    mean: float = 0.0
    scale: float = 1.0

    @property
    def column_names(self) -> list[str]:
        return [self.name]

    def judged(self, positive: str | None, by_positives: bool) -> Self:
        """Apply `data.positive`. With `by_positives`, a metric asks how well they are found."""
        if positive is not None:
            raise BadKey("data.positive", "needs a target of one column of classes. Remove it.")
        return self

    def given_thresholds(self, threshold: float) -> tuple[Self, list[float]]:
        """Return the target and the thresholds that `predict --threshold` stands for."""
        raise BadInput(f"--threshold: the model predicts {self.name!r} without one. Leave it out.")

    @property
    @abstractmethod
    def task(self) -> "Task": ...

    @property
    @abstractmethod
    def output_types(self) -> dict[str, type]:
        """The name and the Python type of each column that `decode` returns."""

    @abstractmethod
    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        """Turn predictions into the columns that a user gets."""

    @abstractmethod
    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        """Compute the probabilities or values of `decode` with torch, so that it can be traced."""

    @property
    def numeric_output(self) -> tuple[str, list[str]]:
        """What `in_own_terms` gives, and the name that `decode` has for each of its columns."""
        probabilities = [name for name in self.output_types if name.startswith("probability_")]
        if probabilities:
            return "probabilities", probabilities
        return "values", list(self.output_types)

    @property
    def positive_names(self) -> list[str]:
        """The label that each of the task's thresholds is for."""
        return []

    def positives(self, predictions: Predictions, y: Targets) -> Iterator[Positives]:
        """List what each of the task's thresholds is applied to."""
        yield from ()

    @abstractmethod
    def diagnose(
        self, predictions: Predictions, y: Targets, thresholds: Sequence[float] = ()
    ) -> records.Diagnostics:
        """Summarize the errors of predictions, for the report's charts."""

    @abstractmethod
    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        """Warn of input columns that give the target away in these training rows."""

    def warnings(self, parts: Sequence[Targets]) -> Iterator[str]:
        """Warn of problems in `y`, given that of the training, validation and test rows."""
        yield from ()

    def imbalance(self, y: Targets) -> float | None:
        """Return the share of the smallest class, if another class is far larger."""
        return None

    def sentinel_columns(self, cells: Cells) -> list[Cells]:
        """Return the target's cells, if a number there could be a code for a missing value."""
        return []


class ColumnTarget(Target):
    """Adds to a target the methods that fit it to a single column."""

    @staticmethod
    @abstractmethod
    def suits(cells: Cells) -> bool:
        """Tell whether a column without gaps looks like a target of this kind."""

    @classmethod
    @abstractmethod
    def fit(cls, cells: Cells, train: Indices) -> tuple[Self, Targets]:
        """Fit to the training rows of a column without gaps, and return `y` for all its rows."""


def constant_target(name: str) -> BadInput:
    return BadInput(
        f"the target {name!r} has one value in all training rows, so there is nothing to "
        "learn. Choose another column."
    )
