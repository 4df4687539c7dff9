"""Targets of any shape, such as a label for each token or pixel, under the user's own loss."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from regmodels.tasks.base import Floats, Metric, Targets, weighted_sum
from regmodels.tasks.own import UnfitFunction, measured_by
from regmodels.tasks.regression import Regression


@dataclass(frozen=True)
class OtherTask(Regression):
    """Hands outputs [rows, ...] and targets [rows, ...] to the user's functions as they are.

    Their shapes may differ from batch to batch. As in a regression, there is no link function, and
    an ensemble averages its members' outputs. The outputs are too large to store, so `metrics` take
    the table of `regmodels.row_scores` in their place.
    """

    width: int = 1  # What `build` gets as its number of outputs.
    loss: Callable[[Tensor, Tensor], Any] | None = None  # A model that only predicts has none.
    measure: Callable[[Tensor, Tensor], Mapping[str, Any]] | None = None
    known: Mapping[str, Literal["min", "max"]] = field(default_factory=dict)
    padding: float | None = None  # The target with which the collate function fills short rows.
    resamples_metrics: bool = True  # That takes many calls, so it is done only where it is needed.
    name = "other"
    also_compared = ()  # type: ignore[assignment]

    @property
    def outputs(self) -> int:
        return self.width

    @property
    def metrics(self) -> dict[str, Metric]:
        directions: dict[str, Literal["min", "max"]] = {"loss": "min", **self.known}
        return {
            name: Metric(direction, functools.partial(_mean_of_column, column))
            for column, (name, direction) in enumerate(directions.items())
        }

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        return y.to(dtype) if y.is_floating_point() else y

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Call the loss for each member apart. A loss of the whole batch counts for each row."""
        each_members_targets = targets.expand(len(outputs), *targets.shape[1:])
        pairs = zip(outputs, each_members_targets, strict=True)
        return torch.stack([self.row_losses(*pair).expand(outputs.shape[1]) for pair in pairs])

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        leaf = outputs.detach().requires_grad_()
        with torch.enable_grad():
            loss = self.losses(leaf, targets).mean(1)
        return loss.detach(), torch.autograd.grad(loss, leaf, torch.ones_like(loss))[0]

    def row_losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return one member's loss for each row, or one number if the user's is not by row."""
        assert self.loss
        found = self.loss(outputs, y)
        if not (isinstance(found, Tensor) and found.is_floating_point()):
            raise UnfitFunction(
                self.loss,
                f"it returns {found!r:.60}, and must return a tensor of floats: one number, or "
                "values for each row",
            )
        if found.shape[:1] == (len(y),):
            return found.reshape(len(y), -1).mean(1)
        return found.mean()

    def measured(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        assert self.measure
        return measured_by(self.measure, outputs, y)

    def constant_prediction(self, y: Targets) -> Floats:
        """Return NaN for each score, since only the user's loss knows what the outputs mean."""
        return np.full(len(self.metrics), np.nan)


def _mean_of_column(column: int, row_scores: Floats, y: Targets, weights: Floats) -> Floats:
    return weighted_sum(weights, row_scores[:, column])
