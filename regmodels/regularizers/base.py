"""The interface between the training loop and a regularizer."""

import enum
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from regmodels.randomness import Rng


class Site(enum.Enum):
    """Where a regularizer acts. It gets one instance, with its own draws, for each such place."""

    NETWORK = enum.auto()  # once
    WEIGHTS = enum.auto()  # each weight tensor; never biases
    UNITS = enum.auto()  # each hidden layer's activations


@dataclass(frozen=True)
class Batch:
    """Inputs `x` [members, rows, ...] and targets `y` [members, rows, outputs]."""

    x: Tensor
    y: Tensor


@dataclass(frozen=True)
class Step:
    """A training step after its forward pass."""

    batch: Batch
    outputs: Tensor  # [members, rows, outputs]
    losses: Tensor  # [members, rows]


@dataclass(frozen=True)
class Update:
    """One update of the weights."""

    lr: Tensor  # [members], after the schedule


@dataclass(frozen=True, eq=False)
class Regularizer:
    """Tensors lead with the member axis. Each hook does nothing by default.

    Fields declared with `setting` arrive as tensors [members]. Members for which the method is
    off may share the stack, and at its off value a hook must change nothing.
    """

    site: ClassVar[Site] = Site.NETWORK

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        """Before the forward pass: noise, augmentation, soft labels."""
        return batch

    def weight(self, w: Tensor, rng: Rng) -> Tensor:
        """The weights to use in this forward pass only."""
        return w

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        """After a hidden layer's activation."""
        return h

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        """[members], added to each member's loss."""
        return step.losses.new_zeros(len(step.losses))

    def decay(self, w: Tensor, update: Update) -> Tensor:
        """The stored weights, after the gradient is taken and before it is applied.

        May work in place.
        """
        return w

    def project(self, w: Tensor, update: Update) -> Tensor:
        """The stored weights, after the update. May work in place."""
        return w


def per_member(values: Tensor, like: Tensor) -> Tensor:
    """`values` [members], shaped to broadcast against `like` [members, ...]."""
    return values.view(-1, *[1] * (like.ndim - 1))
