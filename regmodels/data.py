"""The rows that a stack trains on, and the loss of its outputs."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """Inputs `x` [rows, ...] and targets `y` [rows]: class numbers, or values to regress on."""

    x: Tensor
    y: Tensor

    def __post_init__(self) -> None:
        if self.x.ndim < 2 or self.y.shape != self.x.shape[:1] or not len(self.y):
            raise ValueError(
                "expected x [rows, ...] and y [rows] with at least one row, "
                f"got {list(self.x.shape)} and {list(self.y.shape)}"
            )

    def __len__(self) -> int:
        return len(self.y)

    def to(self, device: torch.device) -> "Rows":
        return Rows(self.x.to(device), self.y.to(device))


@dataclass(frozen=True, eq=False)
class Data:
    """Training and validation rows. `classes` is 0 for regression.

    Training runs in the floating-point type of `train.x`.
    """

    train: Rows
    validation: Rows
    classes: int

    @property
    def outputs(self) -> int:
        return self.classes or 1

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.train.x.shape[1:])

    def to(self, device: torch.device) -> "Data":
        return replace(self, train=self.train.to(device), validation=self.validation.to(device))

    def targets(self, y: Tensor) -> Tensor:
        """[...] to [..., outputs]: a distribution over the classes, or the value itself."""
        dtype = self.train.x.dtype
        if not self.classes:
            return y.to(dtype).unsqueeze(-1)
        return y.new_zeros((*y.shape, self.classes), dtype=dtype).scatter_(-1, y.unsqueeze(-1), 1)


def log_probabilities(logits: Tensor) -> Tensor:
    """Log-softmax of [members, rows, classes]."""
    # On a CPU, softmax over a short last axis is ten times slower than over a middle one.
    return logits.mT.log_softmax(1).mT


def row_losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """[members, rows]: cross-entropy, or half the squared error where there is one output."""
    if outputs.shape[-1] == 1:
        return (outputs - targets).squeeze(-1).square() / 2
    return -(log_probabilities(outputs).mT * targets.mT).sum(1)
