"""The interface between the training loop and a regularizer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from torch import Tensor

from regmodels.data import Data
from regmodels.models.layout import Layout, Slot, Tensors
from regmodels.models.network import Mode, Site
from regmodels.randomness import Rng
from regmodels.regularizers.compiled import Form
from regmodels.settings import Params
from regmodels.tasks import Task


@dataclass(frozen=True)
class Setup:
    """Holds what a regularizer may read at its place, before the first step."""

    data: Data
    params: Params  # The first member's. All members agree in the settings with the role SHAPE.
    steps: int
    place: str
    weights: Tensor  # The weight tensor at this place, or else all weights [members, size].
    layout: Layout


@dataclass(frozen=True)
class Batch:
    """Holds inputs `x` [members, rows, ...], targets `y` and their `indices` in the data."""

    x: Tensor
    y: Tensor
    indices: Tensor


class Passes(Protocol):
    """Runs further forward passes, which replay this step's masks and change no statistics."""

    def outputs(self, x: Tensor, mode: Mode = Mode.TRAIN) -> Tensor: ...

    def full_precision_outputs(self, x: Tensor) -> Tensor:
        """Run a SEPARATE pass in full precision, for changes that bfloat16 would round away."""

    def features(self, x: Tensor, tensors: Tensors | None = None) -> Tensor:
        """Return the output layer's inputs, computed with other `tensors` if these are given."""


@dataclass(frozen=True)
class Step:
    """Holds a training step after its forward pass."""

    data: Data
    batch: Batch
    outputs: Tensor  # [members, rows, outputs]
    losses: Tensor  # [members, rows]
    tensors: Tensors
    passes: Passes
    here: Tensor  # the weights, or the activations before any hook, at the regularizer's place

    @property
    def task(self) -> Task:
        return self.data.task


@dataclass(frozen=True)
class Update:
    """Describes one update of the weights."""

    step: int | Tensor  # A captured step has its number on the device.
    lr: Tensor  # [members], after the schedule
    # For each weight at this place, how far a steady gradient of 1 moves it in one step.
    step_sizes: Callable[[], Tensor]


def state() -> Any:
    """Declare a field that `start` fills. If it is a tensor, it must lead with the member axis."""
    return field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Regularizer:
    """Changes training through hooks, each of which does nothing by default.

    Tensors lead with the member axis. A setting arrives as a tensor [members], with null as
    infinity, or as a plain value if its role is SHAPE. Members for which the method is off may
    share the stack, and for them a hook must change nothing. On a GPU, a step's kernels are
    recorded once and replayed, so a hook keeps its state in tensors that it changes in place.
    At a site with layers, `key.layer0` overrides `key` in the first.

    The class's name seeds its draws, and with its fields' names it names its stored tensors.
    Renaming either changes results or breaks saved models.
    """

    site: ClassVar[Site] = Site.NETWORK
    first_layer: ClassVar[int] = 0
    # The passes in which the hooks from `inputs` to `hidden` run. With EVALUATE, the
    # regularizer and its state are part of the trained model.
    modes: ClassVar[frozenset[Mode]] = frozenset({Mode.TRAIN, Mode.SEPARATE})
    # `hidden` multiplies by factors that do not depend on the units, so it needs no autograd.
    scales_units: ClassVar[bool] = False
    # Names its draws, if it is to get those of another regularizer.
    draws_as: ClassVar[str | None] = None

    @classmethod
    def slots(cls, data: Data, own: list[Slot], params: Params) -> list[Slot]:
        """Describe tensors to train beside the network's `own`, such as a second head."""
        return []

    def start(self, setup: Setup, rng: Rng) -> Self | None:
        """Return a copy with its state filled in, or None if it does not act at this place."""
        return self

    def batch(self, batch: Batch, rng: Rng) -> Batch:
        """Change the batch before the forward pass, as by noise, augmentation or soft labels."""
        return batch

    def inputs(self, x: Tensor, rng: Rng) -> Tensor:
        """Change the network's inputs."""
        return x

    def features(self, x: Tensor, rng: Rng) -> Tensor:
        """Scale what the first layer sees: the inputs, or their embedding if there is one."""
        return x

    def weight(self, w: Tensor, rng: Rng) -> Tensor:
        """Change the weights for this forward pass only."""
        return w

    def preactivation(self, z: Tensor, squares: Callable[[], Tensor], rng: Rng) -> Tensor:
        """Change a layer's product. `squares` computes it from squared inputs and weights."""
        return z

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        """Change a hidden layer's activations, or a skipped branch."""
        return h

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        """Return a term [members] to add to each member's loss."""
        return step.losses.new_zeros(len(step.losses))

    def gradient(self, gradient: Tensor) -> Tensor:
        """Change the gradient [members, size] before the update. It may work in place."""
        return gradient

    def decay(self, w: Tensor, update: Update) -> Tensor:
        """Change the stored weights before the gradient is applied. It may work in place."""
        return w

    def project(self, w: Tensor, update: Update) -> Tensor:
        """Change the stored weights after the update. It may work in place."""
        return w

    def evaluated(self, weights: Tensor, step: int) -> Tensor:
        """Return the flat weights to evaluate and keep. Training goes on from `weights`."""
        return weights

    def compiled(self, layout: Layout) -> Sequence[Form]:
        """Say what the compiled step does in place of the hooks. A subclass must say it anew."""
        return ()


ALWAYS = frozenset(Mode)


def per_member(values: Tensor, like: Tensor) -> Tensor:
    """Reshape `values` [members] or [members, rows] to broadcast against `like`."""
    return values.view(*values.shape, *[1] * (like.ndim - values.ndim))


def member_sums(x: Tensor) -> Tensor:
    """Sum [members, ...] to [members]."""
    return x.flatten(1).sum(1)


def row_means(x: Tensor) -> Tensor:
    """Sum [members, rows, ...] within each row, then average over the rows."""
    return member_sums(x) / x.shape[1]
