"""What the training loop asks of a network, and what a network may ask of a forward pass."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from torch import Tensor

from regmodels.models.layout import Slot, Tensors
from regmodels.randomness import Rng
from regmodels.settings import Requirement


class Site(enum.Enum):
    """Where a regularizer acts. It gets one instance, with its own draws, for each such place."""

    NETWORK = enum.auto()  # once; its stored weights are a member's whole row
    WEIGHTS = enum.auto()  # each weight tensor; never biases or gains
    UNITS = enum.auto()  # each hidden layer's activations
    BRANCHES = enum.auto()  # each branch that a skip path goes around


class Mode(enum.Enum):
    EVALUATE = enum.auto()
    SAMPLE = enum.auto()  # evaluate, but with dropout's masks
    TRAIN = enum.auto()
    CLEAN = enum.auto()  # train, but without noise
    SEPARATE = enum.auto()  # train, but no gradient passes from one row to another


class Pass:
    """One plain forward pass over a stack's tensors. Regularizers act through a subclass.

    It notes the `activations` of each hidden layer, and the running `statistics` as this batch
    would leave them, for whoever decides that they count.
    """

    uses_bfloat16 = False  # products are in bfloat16

    def __init__(self, tensors: Tensors, mode: Mode = Mode.EVALUATE, step: int = 0) -> None:
        self.tensors, self.mode, self.step = tensors, mode, step
        self.activations: dict[str, Tensor] = {}
        self.statistics: dict[str, Tensor] = {}

    def uses_hook(self, hook: str, place: str) -> bool:
        """False if this pass has no use for that call, which a network may then leave out."""
        return True

    def inputs(self, x: Tensor) -> Tensor:
        return x

    def weight(self, name: str) -> Tensor:
        return self.tensors[name]

    def preactivation(self, name: str, z: Tensor, squares: Callable[[], Tensor]) -> Tensor:
        """`squares` computes the same product from squared inputs and squared weights."""
        return z

    def hidden(self, place: str, h: Tensor) -> Tensor:
        """`place` is `hidden<layer>` for activations and `branch<layer>` for a skipped branch."""
        self.activations[place] = h
        return h

    def rng(self, purpose: str) -> Rng | None:
        """Draws for the network's own noise, or None in a pass without noise."""
        return None


class Network(ABC):
    """An architecture without weights. A built-in one's fields are its shape settings."""

    requires: ClassVar[tuple[Requirement, ...]] = ()

    @property
    @abstractmethod
    def hidden_layers(self) -> int:
        """Hidden layers are numbered from 0, and the output layer comes after them."""

    @property
    def output(self) -> str:
        """The name of the output layer, a linear one."""
        return f"layer{self.hidden_layers}"

    @property
    def output_scales(self) -> tuple[str, ...]:
        """The tensors to multiply by a factor, for the outputs to grow by it."""
        return f"{self.output}.weight", f"{self.output}.bias"

    @property
    def stacking_error(self) -> str | None:
        """What keeps its members from sharing a stack, if anything does."""
        return None

    def start(self, tensors: Tensors, seeds: Sequence[int]) -> None:  # noqa: B027
        """Write the members' starting weights, if they are not those that the slots describe."""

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
    def trunk(self, x: Tensor, run: Pass) -> Tensor:
        """[members, rows, *input_shape] to the output layer's inputs [members, rows, features]."""

    @abstractmethod
    def forward(self, x: Tensor, run: Pass) -> Tensor:
        """[members, rows, *input_shape] to [members, rows, outputs]."""
