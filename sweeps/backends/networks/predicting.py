"""Turns a model and some rows into the array [rows, columns] that its task's metrics take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from regmodels import Rows, inspection
from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model
from regmodels.row_scores import row_scores
from regmodels.streams import TARGETS_AT_ONCE, StreamedInputs
from regmodels.tasks import Task
from regmodels.tasks.other import OtherTask

Predicted = NDArray[np.floating]


class Predictor(Protocol):
    def predict(self, model: Model | Blend, x: Tensor, is_resampled: bool) -> Predicted:
        """Predict the rows `x`. Only if `is_resampled` will parts of the result be scored."""

    def of_subsets(
        self, model: Ensemble, x: Tensor, subsets: Sequence[list[int]]
    ) -> list[Predicted]:
        """Predict with each of these subsets of an ensemble's members, for resampling."""

    def error_correlation(self, model: Ensemble, rows: Rows) -> float | None:
        """Measure how alike the members err, if there are several and their errors are known."""


def predictor_for(task: Task) -> Predictor:
    return _RowScores(task) if isinstance(task, OtherTask) else _Outputs()


class _Outputs:
    """Gives the predictions themselves, which are a few numbers for each row."""

    def predict(self, model: Model | Blend, x: Tensor, is_resampled: bool) -> Predicted:
        return model.predict(x).cpu().numpy()

    def of_subsets(
        self, model: Ensemble, x: Tensor, subsets: Sequence[list[int]]
    ) -> list[Predicted]:
        members = model.member_predictions(x)
        return [model.task.average(members[subset]).cpu().numpy() for subset in subsets]

    def error_correlation(self, model: Ensemble, rows: Rows) -> float | None:
        return inspection.error_correlation(model, rows) if len(model) > 1 else None


@dataclass(frozen=True)
class _RowScores:
    """Scores outputs of any shape where they are computed, so that none is sent or stored."""

    task: OtherTask

    def predict(self, model: Model | Blend, x: Tensor, is_resampled: bool) -> Predicted:
        assert isinstance(model, Ensemble)
        everyone = list(range(len(model)))
        return row_scores(self.task, self._batches(model, x, everyone), is_resampled)

    def of_subsets(
        self, model: Ensemble, x: Tensor, subsets: Sequence[list[int]]
    ) -> list[Predicted]:
        """Make a pass for each subset, so that only one average is in memory at a time."""
        each = (self._batches(model, x, subset) for subset in subsets)
        return [row_scores(self.task, batches, is_resampled=True) for batches in each]

    def error_correlation(self, model: Ensemble, rows: Rows) -> None:
        """Only the user's loss knows what an error is, and it gives no sign."""

    def _batches(
        self, model: Ensemble, x: object, members: list[int]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield outputs and targets. All models get the same batches, and so the same padding."""
        assert isinstance(x, StreamedInputs)
        for inputs, y in x.rows.parts(TARGETS_AT_ONCE):
            yield self.task.average(model.batch_predictions(inputs)[members]), y
