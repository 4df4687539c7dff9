"""Encoded rows as plain arrays. Workers import this module, and none of those that read data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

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


P_co = TypeVar("P_co", covariant=True)


@dataclass(frozen=True)
class SplitOf(Generic[P_co]):
    """One division of the rows, with all preprocessing fitted to its own training rows."""

    task: "Task"
    train: P_co
    validation: P_co
    test: P_co
    test_blocks: NDArray[np.intp] | None = None  # Test rows of one block are resampled together.
    in_time: bool = False
    unlabelled: Inputs | None = None
    auxiliary_classes: tuple[int, ...] = ()
    folds: Sequence["SplitOf[P_co]"] = ()  # These cross-validate, and have no test rows.
    rotations: Sequence["SplitOf[P_co]"] = ()  # Each scores a third of the training rows.
    # For a blend: the fold of each training and validation row; then again with the test rows.
    # In time, only the last of these parts has folds, and earlier rows have -1.
    blend_folds: Sequence[Indices] = ()

    @property
    def scored_folds(self) -> list["SplitOf[P_co]"]:
        """The splits that the fresh seeds take turns on. Their test rows do not overlap."""
        return [self, *self.rotations]


Split = SplitOf[Part]
