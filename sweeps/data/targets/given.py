"""Describes targets that the user's own `Dataset` gives as numbers, and that stay as they are."""

from collections.abc import Sequence

import numpy as np

from regmodels.streams import ANY_SHAPE_HINT
from sweeps.data.arrays import Targets
from sweeps.data.targets import AnyTarget
from sweeps.data.targets.classes import ClassTarget
from sweeps.data.targets.number import NumberTarget
from sweeps.data.targets.several import LabelsTarget, NumbersTarget
from sweeps.errors import BadKey
from sweeps.records.spec import DataSpec

_NAME = "target"


def given_target(y: Targets, spec: DataSpec, metrics: Sequence[str]) -> AnyTarget:
    """Without `data.task`, floats are values to predict, and whole numbers are classes."""
    is_whole = y.dtype.kind != "f" or spec.classes
    task = spec.task or ("classification" if is_whole else "regression")
    if not np.isfinite(y).all():
        raise BadKey("data.source", "some of its held-out targets are not finite. Leave them out.")
    names = [str(column) for column in range(y.shape[1] if y.ndim > 1 else 0)]
    found: AnyTarget
    if task == "regression":
        parts = [NumberTarget(name=name) for name in names]
        found = NumbersTarget(name=_NAME, parts=parts) if parts else NumberTarget(name=_NAME)
    elif names:
        if not np.isin(y, (0, 1)).all():
            raise BadKey(
                "data.source",
                f"its rows have several targets, so each must be 0 or 1. {ANY_SHAPE_HINT}.",
            )
        labels = [ClassTarget(name=name, classes=["0", "1"]) for name in names]
        found = LabelsTarget(name=_NAME, parts=labels, tunes_thresholds=False)
    else:
        given = spec.classes or max(int(y.max()) + 1, 2)
        classes = [*map(str, range(given))] if isinstance(given, int) else given
        counts = [(y == number).sum() for number in range(len(classes))]
        found = ClassTarget(
            name=_NAME, classes=classes, rarest=len(classes) - 1 - int(np.argmin(counts[::-1]))
        )
    return found.judged(spec.positive, not {"average_precision", "f1"}.isdisjoint(metrics))
