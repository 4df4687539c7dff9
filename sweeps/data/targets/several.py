"""Defines targets of several columns: labels that are each present or not, or numbers."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.spelling import loose_key
from sweeps.data.targets.base import Columns, Positives, Predictions, Target
from sweeps.data.targets.classes import ClassTarget
from sweeps.data.targets.number import NumberTarget
from sweeps.errors import BadKey
from sweeps.records import Diagnostics

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task

_ABSENT = re.compile(
    r"0|f|n|false|none|nil|null|nan|n/?a|never|nothing|absent|neg|negative|off|nein|nee|nej|[-✗]|"
    r"(?:no|non|not|without)(?: .*)?"
)
# 1 is not among these, since a survey's 1 and 2 may mean yes and no, or no and yes.
_PRESENT = {"t", "y", "true", "yes", "present", "pos", "positive", "on", "ja", "oui", "+", "✓"}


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
        for part, column in zip(self.parts, y.T, strict=True):
            for warning in part.leak_warnings(x, column, input_names):
                yield f"For {part.name!r}, {warning}"


class LabelsTarget(_Several):
    """Each column has two values, and the second of its `classes` means present."""

    task_name = "classification"

    parts: list[ClassTarget]
    tunes_thresholds: bool

    def judged(self, positive: str | None, by_positives: bool) -> Self:
        return self.model_copy(update={"tunes_thresholds": by_positives})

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
        pairs = zip(self.parts, present, strict=True)
        labels = [np.where(rows, part.labels[1], part.labels[0]) for part, rows in pairs]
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
        values = (part.original(y) for part, y in zip(self.parts, predictions.T, strict=True))
        return dict(zip(self.output_types, values, strict=True))

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        scales, means = predictions.new_tensor([(x.scale, x.mean) for x in self.parts]).T
        return predictions * scales + means


def fit_several(
    columns: Sequence[Cells], train: Indices, task: str | None, present_first: Sequence[str]
) -> tuple[LabelsTarget | NumbersTarget, Targets]:
    """Take columns that all have two values for labels, and any others for numbers."""
    name = ", ".join(cells.name for cells in columns)
    many = _with_many_values(columns)
    if task != "regression" and not many:
        fits = (_fit_label(cells, train, cells.name in present_first) for cells in columns)
        labels, ys = zip(*fits, strict=True)
        return LabelsTarget(name=name, parts=[*labels], tunes_thresholds=False), np.stack(ys, 1)
    if many and (task == "classification" or not all(map(NumberTarget.suits, columns))):
        raise BadKey(
            "data.target",
            f"{many[0].name!r} has more than two values. Several targets must all be labels with "
            "two values, or all be numbers. Sweep the others apart.",
        )
    numbers, ys = zip(*(NumberTarget.fit(cells, train) for cells in columns), strict=True)
    return NumbersTarget(name=name, parts=[*numbers]), np.stack(ys, 1)


def _with_many_values(columns: Sequence[Cells]) -> list[Cells]:
    return [cells for cells in columns if len(set(cells.labels())) > 2]


def _fit_label(cells: Cells, train: Indices, is_reversed: bool) -> tuple[ClassTarget, Targets]:
    label, y = ClassTarget.fit(cells, train)
    if is_reversed:
        return ClassTarget(name=label.name, classes=label.classes[::-1]), 1 - y
    return label, y


def find_present_first(
    columns: Sequence[Cells], task: str | None, positive: str | None
) -> list[str]:
    """List the labels whose value for "present" sorts first, as fraud does before none."""
    if len(columns) == 1 or task == "regression" or _with_many_values(columns):
        return []
    labels = [ClassTarget.fit(cells, np.arange(len(cells)))[0] for cells in columns]
    values = {loose_key(value) for label in labels for value in label.classes}
    if positive is not None and loose_key(positive) not in values:
        raise BadKey("data.positive", f"no label has the value {positive!r}. Correct it.")
    return [label.name for label in labels if _present_value(label, positive) == label.classes[0]]


def _present_value(label: ClassTarget, positive: str | None) -> str:
    """Choose the value that means present, by `data.positive` or else by what the words say."""
    keys = {value: loose_key(value) for value in label.classes}
    named = [x for x, key in keys.items() if positive is not None and key == loose_key(positive)]
    not_absent = [x for x, key in keys.items() if not _ABSENT.fullmatch(key)]
    present = [x for x, key in keys.items() if key in _PRESENT or key == loose_key(label.name)]
    if set(keys.values()) == {"-1", "1"}:
        present = label.classes[1:]
    for found in (named, not_absent, present):
        if len(found) == 1:
            return found[0]
    first, second = label.classes
    raise BadKey(
        "data.target",
        f"it is not clear whether {first!r} or {second!r} means that the label {label.name!r} is "
        "present. Name that value in data.positive, or write the column as 1 and 0.",
    )


def _probabilities(log_odds: Predictions) -> Predictions:
    return np.exp(-np.logaddexp(0, -log_odds))
