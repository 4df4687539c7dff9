"""Targets of several columns: labels that are each present or not, or numbers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.targets.base import Columns, Positives, Predictions, Target
from sweeps.data.targets.classes import ClassTarget
from sweeps.data.targets.number import NumberTarget
from sweeps.errors import BadKey
from sweeps.records import Diagnostics

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task


class _Several(Target):
    parts: Sequence[ClassTarget | NumberTarget]

    @property
    def column_names(self) -> list[str]:
        return [part.name for part in self.parts]

    def diagnose(
        self, predictions: Predictions, y: Targets, thresholds: Sequence[float] = ()
    ) -> Diagnostics:
        return Diagnostics()

    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        for part, own in zip(self.parts, y.T, strict=True):
            yield from (f"For {part.name!r}, {w}" for w in part.leak_warnings(x, own, input_names))


class LabelsTarget(_Several):
    """Each column has two values, of which the later, such as 1, true or yes, is present."""

    task_name = "classification"

    parts: list[ClassTarget]
    tunes_thresholds: bool

    def judged(self, positive: str | None, by_positives: bool) -> Self:
        target = super().judged(positive, by_positives)
        return target.model_copy(update={"tunes_thresholds": by_positives})

    def given_thresholds(self, threshold: float) -> tuple[Self, list[float]]:
        return self, [threshold] * len(self.parts)

    @property
    def task(self) -> "Task":
        from regmodels.tasks.several_labels import SeveralLabels

        return SeveralLabels(len(self.parts), self.tunes_thresholds)

    @property
    def output_types(self) -> dict[str, type]:
        labels: dict[str, type] = {f"prediction_{x.name}": type(x.labels[0]) for x in self.parts}
        return labels | {f"probability_{part.name}": float for part in self.parts}

    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        present = self.task.decided(predictions.astype(np.float64), thresholds).T > 0
        labels = [
            np.array(x.labels)[own.astype(int)] for x, own in zip(self.parts, present, strict=True)
        ]
        return dict(zip(self.output_types, [*labels, *_probabilities(predictions).T], strict=True))

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        return predictions.sigmoid()

    @property
    def positive_names(self) -> list[str]:
        return self.column_names

    def positives(self, predictions: Predictions, y: Targets) -> Iterator[Positives]:
        yield from zip(_probabilities(predictions).T, y.T == 1, strict=True)


class NumbersTarget(_Several):
    """Standardizes each column, so that all count alike in the loss."""

    task_name = "regression"

    parts: list[NumberTarget]

    @property
    def task(self) -> "Task":
        from regmodels.tasks.several_numbers import SeveralNumbers

        return SeveralNumbers(scales=tuple(part.scale for part in self.parts))

    @property
    def output_types(self) -> dict[str, type]:
        return {f"prediction_{part.name}": float for part in self.parts}

    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        values = (x.original(own) for x, own in zip(self.parts, predictions.T, strict=True))
        return dict(zip(self.output_types, values, strict=True))

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        scales, means = predictions.new_tensor([(x.scale, x.mean) for x in self.parts]).T
        return predictions * scales + means


def fit_several(
    columns: Sequence[Cells], train: Indices, task: str | None
) -> tuple[LabelsTarget | NumbersTarget, Targets]:
    """Take columns that all have two values for labels, and any others for numbers."""
    name = ", ".join(cells.name for cells in columns)
    many = [cells for cells in columns if len(set(cells.labels())) > 2]
    if task != "regression" and not many:
        labels, ys = zip(*(ClassTarget.fit(cells, train) for cells in columns), strict=True)
        return LabelsTarget(name=name, parts=[*labels], tunes_thresholds=False), np.stack(ys, 1)
    if many and (task == "classification" or not all(map(NumberTarget.suits, columns))):
        raise BadKey(
            "data.target",
            f"{many[0].name!r} has more than two values. Several targets must all be labels with "
            "two values, or all be numbers. Sweep the others apart.",
        )
    numbers, ys = zip(*(NumberTarget.fit(cells, train) for cells in columns), strict=True)
    return NumbersTarget(name=name, parts=[*numbers]), np.stack(ys, 1)


def _probabilities(log_odds: Predictions) -> Predictions:
    return np.exp(-np.logaddexp(0, -log_odds))
