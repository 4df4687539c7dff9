"""The target column: its task, and its values as class numbers or standardized values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.columns.cells import Cells, Floats
from sweeps.errors import BadInput
from sweeps.records import Record, Task
from sweeps.spec import limits

MAX_INFERRED_CLASSES = 20

Targets = NDArray[np.int64] | Floats


class Target(Record):
    """`classes` are in the user's spelling, and None for regression."""

    name: str
    classes: list[str] | None = None
    mean: float = 0.0
    scale: float = 1.0

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"


def has_target(cells: Cells) -> NDArray[np.bool_]:
    """[rows]. In a column of text, NA or None may well be a class."""
    return ~(cells.missing if cells.are_numbers or cells.resemble_numbers else cells.empty)


def infer_task(cells: Cells) -> Task:
    """Text, two values, or a few whole numbers that repeat, are classes."""
    few = cells.count <= min(MAX_INFERRED_CLASSES, len(cells) / 3)
    if not cells.are_numbers:
        return "regression" if cells.resemble_numbers and not few else "classification"
    whole = bool((cells.numbers() % 1 == 0).all())
    return "classification" if cells.count <= 2 or (whole and few) else "regression"


def read_classes(cells: Cells) -> tuple[Target, NDArray[np.int64]]:
    keys = cells.numbers() if cells.are_numbers else cells.labels()
    y, distinct = pd.factorize(keys, sort=True)
    mend = "Check the column, or set data.task to regression"
    limits.check(f"the target {cells.name!r}", len(distinct), limits.CLASSES, "classes", mend)
    _, first_rows = np.unique(y, return_index=True)
    classes = list(cells.distinct.texts[cells.distinct.codes[first_rows]])
    if len(classes) < 2:
        raise _one_value(cells)
    return Target(name=cells.name, classes=classes), y.astype(np.int64)


def standardize(cells: Cells, train: NDArray[np.intp]) -> tuple[Target, Floats]:
    values = cells.numbers(
        "Correct the cell, list it in data.missing, or set data.task to classification"
    )
    if np.ptp(values[train]) == 0:
        raise _one_value(cells)
    target = Target(name=cells.name, mean=values[train].mean(), scale=values[train].std())
    return target, (values - target.mean) / target.scale


def auxiliary_targets(
    columns: Sequence[Cells], train: NDArray[np.intp]
) -> tuple[NDArray[np.float32], tuple[int, ...]]:
    """[rows, columns], NaN where a cell is empty, and each column's classes, 0 for a regression."""
    values, classes = np.full((len(columns[0]) if columns else 0, len(columns)), np.nan), []
    for place, whole in enumerate(columns):
        known = np.flatnonzero(has_target(whole))
        cells, in_train = whole.only(known), np.flatnonzero(np.isin(known, train))
        if not len(in_train):
            raise BadInput(f"the auxiliary column {whole.name!r} is empty in all training rows.")
        is_classes = infer_task(cells) == "classification"
        target, values[known, place] = (
            read_classes(cells) if is_classes else standardize(cells, in_train)
        )
        classes.append(len(target.classes or ()))
    return values.astype(np.float32), tuple(classes)


def _one_value(cells: Cells) -> BadInput:
    return BadInput(
        f"the target {cells.name!r} has one value in all training rows, so there is nothing to "
        "learn. Choose another column."
    )
