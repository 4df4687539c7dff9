"""The interface between the training loop and the code that takes its steps."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.models.precision import Precision
from regmodels.regularizers.base import Batch
from regmodels.training.batches import Batches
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

    def advance(self, batches: Batches) -> None:
        """Take one step for each of `batches`.

        It updates the stack's weights and optimizer in place, and reports to `Stack.record`.
        Nothing reads the stack until it returns, so members may take their steps one after another.
        """

    def validation_loss(self) -> NDArray[np.floating]:
        """Return each member's mean loss on its validation rows."""


class EagerStepper(ABC):
    """Takes one step of all members at a time. Subclasses say how the gradient is computed."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self.gradient = stack, torch.zeros_like(stack.weights)

    def advance(self, batches: Batches) -> None:
        stack = self.stack
        for batch, lr in zip(stack.load(batches), stack.next_rates(len(batches)), strict=True):
            stack.record(self.learn(batch, lr, stack.steps_done), batch.indices.shape[1])

    def validation_loss(self) -> NDArray[np.floating]:
        with Precision().on(self.gradient.device):
            return self.stack.validation_loss().cpu().numpy()

    def learn(self, batch: Batch, lr: Tensor, step: int | Tensor) -> Tensor:
        """Update the weights from one batch, and return each member's loss on it."""
        loss = self.backward(self.stack.hooks.batch(batch, self.stack.steps_done))
        self.stack.update(self.gradient, lr, step)
        return loss

    @abstractmethod
    def backward(self, batch: Batch) -> Tensor:
        """Write `self.gradient`, and return each member's mean loss without penalties."""
