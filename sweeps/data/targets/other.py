"""Describes targets of any shape, whose meaning only the user's loss knows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import ConfigDict

from sweeps import records
from sweeps.data.arrays import Inputs, Targets
from sweeps.data.targets.base import Columns, Predictions, Target

if TYPE_CHECKING:
    from torch import Tensor

    from regmodels.tasks import Task


class OtherTarget(Target):
    """A row's prediction is the array that the module returns for it."""

    model_config = ConfigDict(ser_json_inf_nan="constants")  # The padding may be NaN.
    task_name = "other"

    outputs: int  # What `build` gets as its number of outputs.
    padding: float | None  # The target with which the collate function fills short rows.

    @property
    def task(self) -> "Task":
        from regmodels.tasks.other import OtherTask

        return OtherTask(width=self.outputs, padding=self.padding)

    @property
    def output_types(self) -> dict[str, type]:
        return {"prediction": object}

    def decode(self, predictions: Predictions, thresholds: Sequence[float] = ()) -> Columns:
        """Here `predictions` [rows] holds one array for each row."""
        return {"prediction": predictions}

    def in_own_terms(self, predictions: "Tensor") -> "Tensor":
        return predictions

    def diagnose(
        self, predictions: Predictions, y: Targets, thresholds: Sequence[float] = ()
    ) -> records.Diagnostics:
        """No chart of errors suits every loss."""
        return records.Diagnostics()

    def leak_warnings(self, x: Inputs, y: Targets, input_names: Sequence[str]) -> Iterator[str]:
        """A `Dataset` has no columns to blame."""
        yield from ()
