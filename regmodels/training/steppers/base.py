"""The interface between the training loop and the code that takes its steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor

from regmodels.regularizers.base import Batch
from regmodels.training.stack import Stack


class Stepper(Protocol):
    """Advances a stack by some training steps.

    All that lasts from step to step belongs to the stack, since the loop makes a new stepper
    whenever members leave.
    """

    def __init__(self, stack: Stack) -> None: ...

    @staticmethod
    def supports(stack: Stack) -> bool:
        """Tell whether this stepper can train the stack's network with its regularizers."""

    def advance(self, batches: Iterable[Tensor]) -> None:
        """Take one step for each of `batches`, which are row indices [members, batch].

        It updates the stack's weights and optimizer in place, and reports to `Stack.record`.
        Nothing reads the stack until it returns, so members may take their steps one after another.
        """


class EagerStepper(ABC):
    """Takes one step of all members at a time. Subclasses say how the gradient is computed."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self.gradient = stack, torch.zeros_like(stack.weights)

    def advance(self, batches: Iterable[Tensor]) -> None:
        for indices in batches:
            self.step(indices)

    def step(self, indices: Tensor) -> None:
        loss = self.backward(self.stack.batch(indices))
        self.stack.update(self.gradient)
        self.stack.record(loss, rows=indices.shape[1])

    @abstractmethod
    def backward(self, batch: Batch) -> Tensor:
        """Write `self.gradient`, and return each member's mean loss without penalties."""
