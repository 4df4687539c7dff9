"""What the training loop asks of a network, and what a network may ask of a forward pass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.models.layout import Slot, Tensors


class Pass:
    """One plain forward pass over a stack's tensors. Regularizers act through a subclass."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors

    def weight(self, name: str) -> Tensor:
        return self.tensors[name]

    def hidden(self, h: Tensor, layer: int) -> Tensor:
        """Networks call this on each hidden layer's activations."""
        return h

    def linear(self, name: str, x: Tensor) -> Tensor:
        """[members, rows, inputs] to [members, rows, units]."""
        bias = self.tensors[f"{name}.bias"].unsqueeze(1)
        return torch.baddbmm(bias, x, self.weight(f"{name}.weight"))


@dataclass(frozen=True)
class Network(ABC):
    """An architecture without weights. Its fields are its shape settings."""

    @property
    @abstractmethod
    def hidden_layers(self) -> int:
        """Hidden layers are numbered from 0, and the output layer comes after them."""

    @abstractmethod
    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        """The tensors of one member."""

    @abstractmethod
    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        """Multiply-adds for one row through one member."""

    @abstractmethod
    def activations(self, input_shape: tuple[int, ...]) -> int:
        """Inputs and hidden units for one row through one member."""

    @abstractmethod
    def forward(self, x: Tensor, run: Pass) -> Tensor:
        """[members, rows, *input_shape] to [members, rows, outputs]."""
