"""Reads and checks the predictions that a script writes, or that a function returns."""

import hashlib
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from regmodels.tasks import Task
from sweeps.errors import listing
from sweeps.records import Computed, Part, Predicted
from sweeps.verdict.own_predictions import task_of

Arrays = Mapping[str, NDArray[Any]]

_KINDS = ("logits", "probabilities", "values")
# The driver holds the predictions of all fresh seeds at once.
_MOST_NUMBERS = 20_000_000
# A probability of exactly 0 would make the log loss infinite.
_FOR_ZERO = 1e-15
_SUM_TOLERANCE = 0.02


class BadPredictions(Exception):
    """The message is a sentence about a run, as in "it wrote no predictions.npz"."""


def read_arrays(file: Path) -> Arrays:
    import safetensors.torch

    try:
        if file.suffix == ".npz":
            with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as stored:
                names = [name for name in stored if name.endswith(("targets", *_KINDS))]
                return {name: stored[name] for name in names or stored}
        tensors = safetensors.torch.load_file(file)
    except (OSError, ValueError, zipfile.BadZipFile, safetensors.SafetensorError) as error:
        raise BadPredictions(
            f"its {file.name} cannot be read as arrays of numbers: {error}"
        ) from None
    # NumPy has no bfloat16.
    return {
        name: (x.float() if x.is_floating_point() and x.itemsize < 4 else x).numpy()
        for name, x in tensors.items()
    }


@dataclass(frozen=True)
class _Part:
    name: str  # That of the array.
    targets: NDArray[Any]
    outputs: NDArray[Any]  # [epochs, rows, outputs], with one epoch if it was given none.
    has_epochs: bool

    @property
    def classes(self) -> int:
        return 0 if self.name.endswith("values") else self.outputs.shape[2]


class Given:
    """The predictions of one run. A `place` is an index into their epochs."""

    def __init__(self, arrays: Arrays) -> None:
        """Raises BadPredictions if the arrays do not fit together."""
        found = {part: _part(part, arrays) for part in get_args(Part)}
        self._parts: dict[Part, _Part] = {part: x for part, x in found.items() if x}
        if not self._parts:
            raise BadPredictions(
                f"its predictions have {listing(arrays) or 'no arrays'}. They need "
                "validation_targets or test_targets, each with its logits, probabilities or "
                "values, as in test_logits."
            )
        first, *others = self._parts.values()
        for other in others:
            if _layout(other) != _layout(first):
                raise BadPredictions(
                    f"its {first.name} have the shape {[*arrays[first.name].shape]}, and its "
                    f"{other.name} {[*arrays[other.name].shape]}. Only their rows may differ."
                )
        self.task: Task = task_of(first.classes)
        self.epochs = len(first.outputs) if first.has_epochs else None

    @property
    def predicted(self) -> Predicted:
        targets = {part: self.targets(part) for part in self._parts}
        return Predicted(
            classes=self.task.classes,
            rows={part: len(y) for part, y in targets.items()},
            targets={
                part: hashlib.sha256(y.tobytes()).hexdigest()[:16] for part, y in targets.items()
            },
        )

    @property
    def parts(self) -> list[Part]:
        return [*self._parts]

    def has(self, computed: Computed | None) -> bool:
        return bool(
            computed and computed.part in self._parts and computed.metric in self.task.metrics
        )

    def targets(self, part: Part) -> NDArray[Any]:
        return self._parts[part].targets

    def at(self, part: Part, place: int) -> NDArray[np.floating]:
        """Return [rows, outputs] as the task takes them: log-probabilities, or values."""
        name = self._parts[part].name
        outputs = self._parts[part].outputs[place]
        exact = outputs.astype(np.float64)
        with np.errstate(all="ignore"):
            if name.endswith("logits"):
                exact = log_softmax(exact, axis=1)
                exact[np.isneginf(exact)] = np.log(_FOR_ZERO)
            elif name.endswith("probabilities"):
                exact = np.log(np.where(exact == 0, _FOR_ZERO, exact))
            return exact.astype(np.promote_types(outputs.dtype, np.float32))

    def not_finite(self, place: int) -> str | None:
        """Name an array that has NaN or infinity at this place."""
        for part, found in self._parts.items():
            if not np.isfinite(self.at(part, place)).all():
                return found.name
        return None

    def has_finite(self, place: int) -> bool:
        return any(np.isfinite(self.at(part, place)).any() for part in self._parts)

    def score(self, computed: Computed, place: int) -> float:
        predictions = self.at(computed.part, place)
        return score_of(self.task, computed.metric, predictions, self.targets(computed.part))


def score_of(task: Task, metric: str, predictions: NDArray[Any], targets: NDArray[Any]) -> float:
    if not np.isfinite(predictions).all():
        return np.nan
    shares = np.full((1, len(targets)), 1 / len(targets))
    return float(task.metrics[metric].compute(predictions.astype(np.float64), targets, shares)[0])


def _layout(part: _Part) -> tuple[int, int, bool]:
    return len(part.outputs), part.classes, part.has_epochs


def _part(part: Part, arrays: Arrays) -> _Part | None:
    names = [f"{part}_{kind}" for kind in _KINDS if f"{part}_{kind}" in arrays]
    of_targets = f"{part}_targets"
    if not names and of_targets not in arrays:
        return None
    if of_targets not in arrays or not names:
        lacking = of_targets if names else f"{part}_logits, {part}_probabilities or {part}_values"
        raise BadPredictions(f"its predictions have {listing(arrays)}, and lack {lacking}.")
    name = names[0]
    for each in (name, of_targets):
        if arrays[each].dtype.kind not in "biuf":
            raise BadPredictions(f"its {each} must be numbers, and are {arrays[each].dtype}.")
    targets = _targets(of_targets, arrays[of_targets])
    outputs, has_epochs = _outputs(name, arrays[name], len(targets))
    if name.endswith("values"):
        return _Part(name, targets.astype(np.float64), outputs, has_epochs)
    classes = outputs.shape[2]
    wrong = targets[(targets % 1 != 0) | (targets < 0) | (targets >= classes)]
    if len(wrong):
        raise BadPredictions(
            f"its {of_targets} include {wrong[0]:g}. With {name} for {classes} classes, they must "
            f"be whole numbers from 0 to {classes - 1}."
        )
    if name.endswith("probabilities"):
        _check_probabilities(name, outputs)
    return _Part(name, targets.astype(np.int64), outputs, has_epochs)


def _targets(name: str, given: NDArray[Any]) -> NDArray[Any]:
    targets = given[:, 0] if given.shape[1:] == (1,) else given
    if targets.ndim != 1 or len(targets) < 2:
        raise BadPredictions(
            f"its {name} have the shape {[*given.shape]}, and must be [rows], with one class "
            "number or value for each of two rows or more."
        )
    if not np.isfinite(targets).all():
        raise BadPredictions(f"its {name} include NaN or infinity. Leave those rows out.")
    return targets.astype(np.float64)


def _outputs(name: str, given: NDArray[Any], rows: int) -> tuple[NDArray[Any], bool]:
    """Return the array as [epochs, rows, outputs], and whether it came with epochs."""
    is_regression = name.endswith("values")
    outputs = given[..., None] if is_regression and given.shape[-1:] == (rows,) else given
    has_shape = outputs.ndim in (2, 3) and outputs.size and outputs.shape[-2] == rows
    if not has_shape or is_regression != (outputs.shape[-1] == 1):
        one_epoch = f"{rows}" if is_regression else f"{rows}, classes"
        hint = "" if is_regression else " Two classes need a column each."
        raise BadPredictions(
            f"its {name} have the shape {[*given.shape]}. For {rows} targets they must be "
            f"[{one_epoch}], or [epochs, {one_epoch}].{hint}"
        )
    if rows * outputs.shape[-1] > _MOST_NUMBERS:
        raise BadPredictions(
            f"its {name} have {rows * outputs.shape[-1]:,} numbers for one epoch, and the limit is "
            f"{_MOST_NUMBERS:,}. Give the predictions for a fixed sample of the rows."
        )
    return (outputs, True) if outputs.ndim == 3 else (outputs[None], False)


def _check_probabilities(name: str, outputs: NDArray[Any]) -> None:
    sums = outputs.sum(2, dtype=np.float64)
    if (outputs < 0).any() or (np.abs(sums - 1) > _SUM_TOLERANCE).any():
        raise BadPredictions(
            f"its {name} are negative or do not sum to 1 in some rows. If they are logits, name "
            "them so."
        )
