"""Lists the kinds of target column. Each is one file, and one entry in `AnyTarget`."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from sweeps.data.arrays import Indices, Targets
from sweeps.data.columns.cells import Cells
from sweeps.data.targets.base import Target
from sweeps.data.targets.classes import ClassTarget
from sweeps.data.targets.log_number import LogNumberTarget
from sweeps.data.targets.number import NumberTarget
from sweeps.data.targets.other import OtherTarget
from sweeps.data.targets.several import LabelsTarget, NumbersTarget, fit_several
from sweeps.errors import BadInput

# A column is of the first kind that suits it. A stored target is of the kind whose fields it has.
OneColumn = ClassTarget | NumberTarget | LogNumberTarget
TARGETS: tuple[type[OneColumn], ...] = get_args(OneColumn)
AnyTarget = OneColumn | LabelsTarget | NumbersTarget | OtherTarget

__all__ = ["TARGETS", "AnyTarget", "Target", "encode_auxiliary", "fit_target", "with_target"]


def fit_target(
    columns: Sequence[Cells],
    train: Indices,
    task: str | None,
    log: bool,
    present_first: Sequence[str] = (),
) -> tuple[AnyTarget, Targets]:
    """Fit to the training rows of columns without gaps, and return `y` for all their rows."""
    if len(columns) > 1:
        return fit_several(columns, train, task, present_first)
    return target_kind(columns[0], task, log).fit(columns[0], train)


def target_kind(cells: Cells, task: str | None = None, log: bool = False) -> type[OneColumn]:
    """Return the kind of target that the sweep file names, or else infer it from the column."""
    if log:
        return LogNumberTarget
    return next(kind for kind in TARGETS if (kind.task_name == task if task else kind.suits(cells)))


def with_target(cells: Cells) -> NDArray[np.bool_]:
    """Tell which rows have a target. In a column of text, NA or None may well be a class."""
    return ~(cells.missing if cells.are_numbers or cells.resemble_numbers else cells.empty)


def encode_auxiliary(
    columns: Sequence[Cells], train: Indices
) -> tuple[NDArray[np.float32], tuple[int, ...]]:
    """Return the targets [rows, columns], with NaN for gaps, and each column's count of classes."""
    values = np.full((len(columns[0]) if columns else 0, len(columns)), np.nan)
    classes = []
    for place, column in enumerate(columns):
        known = np.flatnonzero(with_target(column))
        cells = column.take(known)
        in_train = np.flatnonzero(np.isin(known, train))
        if not len(in_train):
            raise BadInput(f"the auxiliary column {column.name!r} is empty in all training rows.")
        target, values[known, place] = target_kind(cells).fit(cells, in_train)
        classes.append(target.task.classes)
    return values.astype(np.float32), tuple(classes)
