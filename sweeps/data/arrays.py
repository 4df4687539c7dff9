"""Encoded rows as plain arrays. Workers import this module, and none of those that read data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from regmodels.tasks import Task

Inputs = NDArray[np.float32]  # [rows, ...]
Targets = NDArray[Any]  # [rows], or [rows, targets]
Indices = NDArray[np.intp]  # row numbers


@dataclass(frozen=True)
class Part:
    """The training, validation or test rows of one split."""

    x: Inputs
    y: Targets
    auxiliary: NDArray[np.float32] | None = None  # [rows, tasks], with NaN for unknown values
    weight: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Split:
    """One division of the rows, with all preprocessing fitted to its own training rows."""

    task: "Task"
    train: Part
    validation: Part
    test: Part
    test_blocks: NDArray[np.intp] | None  # Test rows of one block are resampled together.
    unlabelled: Inputs | None
    auxiliary_classes: tuple[int, ...]
    folds: Sequence["Split"]  # for cross-validation; these have no test rows
    rotations: Sequence["Split"] = ()  # Each scores a third of the training rows.
    # For a blend: the fold of each training and validation row; then again with the test rows.
    # In time, only the last of these parts has folds, and earlier rows have -1.
    blend_folds: Sequence[Indices] = ()

    @property
    def scored_folds(self) -> list["Split"]:
        """The splits that the fresh seeds take turns on. Their test rows do not overlap."""
        return [self, *self.rotations]
