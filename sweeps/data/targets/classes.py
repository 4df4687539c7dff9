"""Defines a target that is one of several classes."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from sweeps.data.arrays import Indices, Inputs, Targets
from sweeps.data.columns import checks
from sweeps.data.columns.cells import Cells
from sweeps.data.spelling import respell
from sweeps.data.targets.base import Columns, ColumnTarget, Positives, Predictions, constant_target
from sweeps.errors import BadInput, BadKey, listing
from sweeps.records import Diagnostics
from sweeps.spec import limits

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task

_MAX_INFERRED_CLASSES = 20
_IMBALANCE = 5
_FEWEST_IN_CLASS = 5


class ClassTarget(ColumnTarget):
    """Numbers the classes in sorted order. Those of all rows count, not only of training rows."""

    task_name = "classification"

    classes: list[str]
    rarest: int | None = None  # The class with the fewest rows, if they were counted.
    judged_classes: tuple[int, ...] = ()  # Those that average precision and F1 are of.

    @staticmethod
    def suits(cells: Cells) -> bool:
        """Take text, two values, or a few whole numbers that repeat, for classes."""
        few = cells.distinct_count <= min(_MAX_INFERRED_CLASSES, len(cells) / 3)
        if not cells.are_numbers:
            return few or not cells.resemble_numbers
        whole = bool((cells.numbers() % 1 == 0).all())
        return cells.distinct_count <= 2 or (whole and few)

    @classmethod
    def fit(cls, cells: Cells, train: Indices) -> tuple[Self, Targets]:
        if cells.are_numbers:
            cells.numbers()  # It refuses an infinite value.
        y = cells.label_numbers(by_value=cells.are_numbers)
        mend = "Check the column, or set data.task to regression"
        count = int(y.max()) + 1
        limits.check(f"the target {cells.name!r}", count, limits.CLASSES, "classes", mend)
        _, first = np.unique(y, return_index=True)
        classes = list(cells.distinct.texts[cells.distinct.codes[first]])
        if len(classes) < 2:
            raise constant_target(cells.name)
        rarest = len(classes) - 1 - int(np.bincount(y)[::-1].argmin())  # Of equals, the last.
        return cls(name=cells.name, classes=classes, rarest=rarest), y.astype(np.int64)

    def judged(self, positive: str | None, by_positives: bool) -> Self:
        chosen: Sequence[int | None] = ()
        if positive is not None:
            label = respell([positive], self.classes).get(positive, positive)
            if label not in self.classes:
                known = listing(map(repr, self.classes))
                raise BadKey("data.positive", f"{positive!r} is no class. The classes are {known}.")
            chosen = [self.classes.index(label)]
        elif by_positives:
            chosen = range(len(self.classes)) if len(self.classes) > 2 else [self.rarest]
        return self.model_copy(update={"judged_classes": tuple(chosen)})

    def given_thresholds(self, threshold: float) -> tuple[Self, list[float]]:
        if len(self.judged_classes) == 1:
            return self, [threshold]
        if len(self.classes) > 2 or self.rarest is None:
            raise BadInput(
                "--threshold: the model has no positive class. Name one in data.positive, in a "
                "new sweep, or apply the threshold to a column of probabilities yourself."
            )
        return self.judged(None, by_positives=True), [threshold]

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        return predictions.exp()

    @property
    def positive_names(self) -> list[str]:
        return [self.classes[number] for number in self.judged_classes]

    def positives(self, predictions: Predictions, y: Targets) -> Iterator[Positives]:
        for number in self.judged_classes:
            yield np.exp(predictions[:, number]), y == number

    @property
    def task(self) -> "Task":
        from regmodels.tasks import Classification

        return Classification(len(self.classes), self.judged_classes)

    @property
    def labels(self) -> list[str] | list[int] | list[float] | list[bool]:
        """The classes, as numbers or booleans where that loses nothing of their spelling."""
        if set(self.classes) == {"True", "False"}:
            return [label == "True" for label in self.classes]
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in self.classes):
            return [int(label) for label in self.classes]
        if all(re.fullmatch(r"-?\d+\.\d+", x) and str(float(x)) == x for x in self.classes):
            return [float(label) for label in self.classes]
        return self.classes

    @property
    def output_types(self) -> dict[str, type]:
        probabilities = {f"probability_{label}": float for label in self.classes}
        return {"prediction": type(self.labels[0]), **probabilities}

    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        decided = self.task.decided(predictions.astype(np.float64), thresholds)
        labels = np.array(self.labels)[decided.argmax(1)]
        return dict(zip(self.output_types, [labels, *np.exp(predictions).T], strict=True))

    def diagnose(
        self, predictions: Predictions, y: Targets, thresholds: Sequence[float] = ()
    ) -> Diagnostics:
        from regmodels.tasks.classification import confidence_bins

        predicted = predictions.argmax(1)
        decided = self.task.decided(predictions.astype(np.float64), thresholds).argmax(1)
        confidence, bins = confidence_bins(predictions)
        pairs, counts = np.unique(np.stack([y, decided], axis=1), axis=0, return_counts=True)
        return Diagnostics(
            calibration=[
                (confidence[inside].mean(), (predicted == y)[inside].mean(), inside.sum())
                for inside in (bins == number for number in np.unique(bins))
            ],
            confusion=np.column_stack([pairs, counts]).tolist(),
        )

    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        return checks.leaks(x, y, input_names, _tree_balanced_accuracy)

    def warnings(self, parts: Sequence[Targets]) -> Iterator[str]:
        by_part = np.array([np.bincount(y, minlength=len(self.classes)) for y in parts])
        counts = by_part.sum(0)
        rare = (counts < _FEWEST_IN_CLASS) | (by_part == 0).any(0)
        if rare.any():
            named = (f"{self.classes[n]!r} ({counts[n]})" for n in np.flatnonzero(rare).tolist())
            yield (
                "Too rare to split into training, validation and test rows: the class "
                f"{listing(named, 8)}. Merge it with another, or list it in data.missing."
            )
        yield from checks.similar_levels(self.name, self.classes)

    def imbalance(self, y: Targets) -> float | None:
        counts = np.bincount(y)
        smallest = counts[counts >= _FEWEST_IN_CLASS].min(initial=len(y))
        return float(smallest / len(y)) if counts.max() >= _IMBALANCE * smallest else None


def _tree_balanced_accuracy(x: Inputs, y: Targets) -> float:
    """Grow a tree on every other row, and score it on the rest."""
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_depth=12, random_state=0).fit(x[::2], y[::2])
    predicted = tree.predict(x[1::2])
    true = y[1::2]
    recalls = [np.mean(predicted[true == label] == label) for label in np.unique(true)]
    return float(np.mean(recalls)) if len(recalls) > 1 else 0.0
