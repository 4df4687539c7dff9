"""What the training loop asks of a network, and what a network may ask of a forward pass."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from torch import Tensor

from regmodels.input_kinds import InputKinds
from regmodels.models.chain import Chain
from regmodels.models.layout import Slot, Tensors
from regmodels.randomness import Rng
from regmodels.settings import Requirement

_VALUES_AT_ONCE = 1 << 19
# A trained model that draws noise in evaluation holds its members' seeds under this name.
NOISE_SEEDS = "noise.seeds"


class Site(enum.Enum):
    """Says where a regularizer acts. Each such place gets an instance with its own draws."""

    NETWORK = enum.auto()  # once; its weights are all of a member's, flat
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
    """Represents one forward pass over a stack's tensors. Regularizers act through a subclass.

    It records the `activations` of each hidden layer, and the running `statistics` as this batch
    would leave them. The caller decides whether to store those.
    """

    uses_bfloat16 = False  # for the matrix products
    seed: int | None = None  # that of all members, if they are known to have the same

    def __init__(self, tensors: Tensors, mode: Mode = Mode.EVALUATE, step: int = 0) -> None:
        self.tensors, self.mode, self.step = tensors, mode, step
        self.activations: dict[str, Tensor] = {}
        self.statistics: dict[str, Tensor] = {}

    def uses_hook(self, hook: str, place: str) -> bool:
        """Tell whether this pass needs that call. If not, a network may leave it out."""
        return hook != "preactivation"

    def inputs(self, x: Tensor) -> Tensor:
        return x

    def features(self, x: Tensor) -> Tensor:
        """Adjust what the first layer sees: the result of `inputs`, or its embedding."""
        return x

    def weight(self, name: str) -> Tensor:
        return self.tensors[name]

    def preactivation(self, name: str, z: Tensor, squares: Callable[[], Tensor]) -> Tensor:
        """Adjust a layer's product. `squares` computes it from squared inputs and weights."""
        return z

    def hidden(self, place: str, h: Tensor) -> Tensor:
        """Adjust the activations at `hidden<layer>`, or the skipped branch at `branch<layer>`."""
        self.activations[place] = h
        return h

    def rng(self, purpose: str) -> Rng | None:
        """Return a generator for the network's own noise, or None in a pass without noise."""
        return None


class Network(ABC):
    """Describes an architecture without weights. A built-in one's fields are shape settings."""

    requires: ClassVar[tuple[Requirement, ...]] = ()

    @property
    @abstractmethod
    def hidden_layers(self) -> int:
        """The number of hidden layers. They count from 0, and the output layer comes next."""

    @property
    def output(self) -> str:
        """The name of the output layer, a linear one."""
        return f"layer{self.hidden_layers}"

    @property
    def output_scales(self) -> tuple[str, ...]:
        """The names of the tensors to multiply by a factor, to scale the outputs by it."""
        return f"{self.output}.weight", f"{self.output}.bias"

    @property
    def stacking_error(self) -> str | None:
        """The reason why members cannot share a stack, or None if they can."""
        return None

    @property
    def stacks(self) -> bool:
        """Whether members can predict as one stack here."""
        return not self.stacking_error

    @property
    def draws_noise(self) -> bool:
        """Whether a pass draws from other generators than `Pass.rng`. A stack shares such draws."""
        return False

    @property
    def draws_in_evaluation(self) -> bool:
        """Whether it draws such noise in evaluation too."""
        return False

    @property
    def chain(self) -> Chain | None:
        """The network as a plain chain of layers, or None if it is anything else."""
        return None

    @property
    def runs_user_code(self) -> bool:
        """Whether a forward pass calls the user's code, which may do otherwise each time."""
        return False

    @property
    def shared_bytes(self) -> int:
        """The memory of the tensors that a stack holds only once, such as frozen weights."""
        return 0

    def rows_at_once(self, input_shape: tuple[int, ...]) -> int:
        """Choose how many rows to evaluate together, so that it takes little more than a step."""
        return min(max(_VALUES_AT_ONCE // self.activations(input_shape), 32), 256)

    def for_inputs(self, input_shape: tuple[int, ...], kinds: Callable[[], InputKinds]) -> Self:
        """Return the network for inputs of these `kinds`, if it treats them differently."""
        return self

    def saved(self, members: int) -> dict[str, Tensor]:
        """Return what a trained model must hold for `InputKinds.restored` to give those again."""
        return {}

    def check_saved(self, tensors: Tensors) -> None:  # noqa: B027
        """Raise ValueError if a trained model's tensors do not belong to this network."""

    def start(self, tensors: Tensors, seeds: Sequence[int]) -> None:  # noqa: B027
        """Write the members' starting weights, if they are not those that the slots describe."""

    @abstractmethod
    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        """Describe the tensors of one member."""

    @abstractmethod
    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        """Count the multiply-adds for one row through one member."""

    @abstractmethod
    def activations(self, input_shape: tuple[int, ...]) -> int:
        """Count the inputs and hidden units for one row through one member."""

    @abstractmethod
    def trunk(self, x: Tensor, run: Pass) -> Tensor:
        """Map [members, rows, *input_shape] to the output layer's inputs."""

    @abstractmethod
    def forward(self, x: Tensor, run: Pass) -> Tensor:
        """Map [members, rows, *input_shape] to outputs [members, rows, outputs]."""
