"""The interface between a task and the code that trains, combines and scores networks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Targets = NDArray[Any]

# The loss of predictions that were scaled by one temperature, fitted to the validation rows.
CALIBRATED_LOSS = "calibrated_loss"


@dataclass(frozen=True)
class Metric:
    """A score of predictions. It takes row weights, so that a bootstrap is one `weighted_sum`.

    `compute` maps predictions [rows, outputs], targets [rows] and weights [draws, rows] to scores
    [draws]. The weights of each draw sum to 1.
    """

    direction: Literal["min", "max"]
    compute: Callable[[Floats, Targets, Floats], Floats]
    counts_rows: bool = False  # It moves in steps of about one over the number of rows.
    decides: bool = False  # It scores decisions, so thresholds apply to the predictions first.
    under_attack: bool = False  # It scores the predictions on adversarial inputs.
    is_convex: bool = False  # An average of predictions scores no worse than they do on average.


class Task(Protocol):
    """Defines a network's outputs, its loss, and how its predictions are combined and scored.

    `y` [rows, ...] is what the data holds for each row. *Outputs* are what a network computes, and
    *predictions* are outputs after the link function.
    """

    @property
    def name(self) -> str: ...

    @property
    def outputs(self) -> int:
        """The number of outputs that a network needs."""

    @property
    def classes(self) -> int:
        """The number of classes, of which each row has one. It is 0 if there are none."""

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """The scores by name. `loss` is always among them, and is the mean of `losses`."""

    @property
    def also_compared(self) -> tuple[str, ...]:
        """The metrics that show what a gain is made of. They may include `CALIBRATED_LOSS`."""

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        """Turn the `y` of some rows into the targets [..., outputs] that the loss takes."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the loss [members, rows] of outputs [members, rows, outputs]."""

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return each member's mean loss and its gradient with respect to `outputs`.

        It works without autograd, and may overwrite `outputs`.
        """

    def link(self, outputs: Tensor) -> Tensor:
        """Turn outputs [members, rows, outputs] into predictions of the same shape."""

    def soft_targets(self, outputs: Tensor) -> Tensor:
        """Return the targets for which these outputs have the lowest possible loss."""

    def average(self, predictions: Tensor) -> Tensor:
        """Average predictions over their first axis, as an ensemble does."""

    def vote(self, targets: Tensor) -> Tensor:
        """Predict from the targets [rows, neighbours, outputs] of each row's nearest neighbours."""

    def errors(self, predictions: Tensor, y: Tensor) -> Tensor:
        """Return how far each prediction is from the truth, as [members, rows]."""

    def constant_prediction(self, y: Targets) -> Floats:
        """Return the best prediction [outputs] for `y` that ignores the inputs."""

    def temperature(self, predictions: NDArray[np.floating], y: Targets) -> float | None:
        """Fit the temperature with the lowest loss, or return None if there is no confidence."""

    def tempered(self, predictions: NDArray[np.floating], temperature: float) -> Floats:
        """Scale the confidence of predictions [rows, outputs]. Above 1, they become less sure."""

    def calibrated(self, predictions: Tensor, temperature: float, rows: int) -> Tensor:
        """Apply a temperature, and allow no more confidence than so many `rows` can vouch for."""

    def thresholds(self, predictions: Floats, y: Targets, weights: Floats) -> list[float]:
        """Choose the probabilities from which a positive is predicted, if the task has any."""

    def decided(self, predictions: Floats, thresholds: Sequence[float]) -> Floats:
        """Shift predictions so that the usual decision is that of these thresholds."""

    def strata(self, y: Targets) -> NDArray[np.int64]:
        """Number the rows so that a split keeps the share of each number in every part."""


def weighted_sum(weights: Floats, values: NDArray[Any]) -> Floats:
    """Sum values [rows] under each draw's weights [draws, rows], with the same bits on any node.

    `weights @ values` would go to BLAS, whose order of adding depends on the kernel that it has
    chosen for the processor, and on its threads. NumPy's own loop has one order.
    """
    weights = np.ascontiguousarray(weights, np.float64)
    values = np.ascontiguousarray(values, np.float64)
    return np.einsum("dr,r->d", weights, values, optimize=False)


def sums_by_group(weights: Floats, values: NDArray[Any], groups: Targets) -> Floats:
    """Take the `weighted_sum` [draws, groups] within each of the groups [rows] that occur."""
    order = np.argsort(groups, kind="stable")
    _, starts = np.unique(groups[order], return_index=True)
    terms = weights.take(order, axis=1) * values[order]
    return np.add.reduceat(terms, starts, axis=1)


def mean_of_ratios(ratios: Iterable[tuple[Floats, Floats]], otherwise: float) -> Floats:
    """Average several ratios of a part and a whole [draws], such as one for each class."""
    parts, wholes = (np.stack(own, 1) for own in zip(*ratios, strict=True))
    return np.round(mean_ratio(parts, wholes, otherwise), 12)


def mean_ratio(parts: Floats, wholes: Floats, otherwise: float) -> Floats:
    """Average the ratios [draws, n] that are defined, and return `otherwise` where none is."""
    defined = wholes > 0
    total = (parts / np.where(defined, wholes, np.inf)).sum(1)
    return np.where(defined.any(1), total / np.maximum(defined.sum(1), 1), otherwise)
