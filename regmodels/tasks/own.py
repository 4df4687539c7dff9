"""A task whose loss or metrics are the user's own functions."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regmodels.tasks.base import CALIBRATED_LOSS, Floats, Metric, Targets, Task, weighted_sum


class UnfitFunction(ValueError):
    """The user's loss or metrics give something other than was asked for."""

    def __init__(self, function: Callable[..., Any], problem: str) -> None:
        super().__init__(problem)
        self.function = function


@dataclass(frozen=True, eq=False)
class OwnTask:
    """Is the task `base`, but for `loss(outputs, targets)` and `measure(outputs, targets)`.

    Training gives the loss a network's outputs. Scoring gives both functions its predictions, which
    for classes are log-probabilities, and so logits too. `known` has each own metric's direction.
    """

    base: Task
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    measure: Callable[[Tensor, Tensor], Mapping[str, Any]] | None = None
    known: Mapping[str, Any] = field(default_factory=dict)
    # The shapes of one row of the outputs and of the targets, as the user's own code has them.
    shapes: tuple[tuple[int, ...], tuple[int, ...]] = ((-1,), ())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.base, name)

    @functools.cached_property
    def metrics(self) -> Mapping[str, Metric]:
        own = {
            name: Metric(way, functools.partial(self._own, name))
            for name, way in self.known.items()
        }
        return {
            **self.base.metrics,
            **own,
            **({"loss": Metric("min", self._mean_loss)} if self.loss else {}),
        }

    @property
    def also_compared(self) -> tuple[str, ...]:
        """Leave out the user's metrics, which are slow to resample."""
        unfit = {*self.known, *([CALIBRATED_LOSS] if self.loss else [])}
        return tuple(name for name in self.base.also_compared if name not in unfit)

    def targets(self, y: Tensor, dtype: torch.dtype) -> Tensor:
        """Also attach the class numbers. A method that softens the targets makes a new tensor."""
        targets = self.base.targets(y, dtype)
        vars(targets)["labels"] = y
        return targets

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Under soft labels, weigh the user's loss for each class by that class's share."""
        if self.loss is None:
            return self.base.losses(outputs, targets)
        if not self.base.classes:
            return self._for_members(outputs, targets)
        if (labels := vars(targets).get("labels")) is not None:
            return self._for_members(outputs, labels)
        ones = outputs.new_ones(outputs.shape[:2], dtype=torch.int64)
        each = [self._for_members(outputs, ones * n) for n in range(self.base.classes)]
        return (torch.stack(each, -1) * targets).sum(-1)

    def loss_and_gradient(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            loss = self.losses(leaf := outputs.detach().requires_grad_(), targets).mean(1)
        return loss.detach(), torch.autograd.grad(loss, leaf, torch.ones_like(loss))[0]

    def _for_members(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Call the loss for each member apart, since it may let one row depend on the others."""
        pairs = zip(outputs, y.expand(len(outputs), *y.shape[1:]), strict=True)
        return torch.stack([self.row_losses(*pair) for pair in pairs])

    def _shaped(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return outputs.reshape(len(y), *self.shapes[0]), y.reshape(len(y), *self.shapes[1])

    def row_losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        assert self.loss
        found = self.loss(*(given := self._shaped(outputs, y)))
        if isinstance(found, Tensor) and found.numel() == len(y) and found.ndim <= 2:
            return found.reshape(len(y))
        got = f"the shape {list(found.shape)}" if isinstance(found, Tensor) else repr(found)[:60]
        is_mean = isinstance(found, float) or (isinstance(found, Tensor) and not found.ndim)
        raise UnfitFunction(
            self.loss,
            f"for outputs {list(given[0].shape)} and targets {list(given[1].shape)} it returns "
            f"{'one number' if is_mean else got}, and must return one for each row: [{len(y)}]"
            + ('. Use reduction="none", and take no mean over the rows' if is_mean else ""),
        )

    def measured(self, outputs: Tensor, y: Tensor) -> dict[str, float]:
        assert self.measure
        return measured_by(self.measure, *self._shaped(outputs, y))

    def _mean_loss(self, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        return weighted_sum(weights, self.row_losses(*_tensors(predictions, y)).double().numpy())

    def _own(self, name: str, predictions: Floats, y: Targets, weights: Floats) -> Floats:
        """Each draw's weights count how often it has each row, so those rows are repeated."""
        each = (np.arange(len(y)).repeat(np.rint(own * len(y)).astype(int)) for own in weights)
        return np.array([self.measured(*_tensors(predictions[x], y[x]))[name] for x in each])


def measured_by(
    measure: Callable[[Tensor, Tensor], Mapping[str, Any]], outputs: Tensor, y: Tensor
) -> dict[str, float]:
    found = measure(outputs, y)
    try:
        return {str(name): float(x) for name, x in found.items()}
    except (AttributeError, TypeError, ValueError, RuntimeError):
        raise UnfitFunction(
            measure, f"it returns {found!r:.80}, and must return a dictionary of numbers"
        ) from None


def _tensors(predictions: Floats, y: Targets) -> tuple[Tensor, Tensor]:
    targets = torch.tensor(y)
    return torch.tensor(predictions).float(), targets.float() if y.dtype.kind == "f" else targets
