"""Estimates of the memory and the time that training one member takes."""

import math
from dataclasses import dataclass

from regmodels.models.layout import Layout
from regmodels.models.network import Network
from regmodels.recipe import passes_of
from regmodels.settings import Params, read
from regmodels.training.batches import Batching
from regmodels.training.steppers.compiled import compiles
from regmodels.training.stopping import EarlyStopping

# Times are for a typical core, which multiplies large matrices at about 100 GFLOP/s.
# The seconds of a step: fixed, and for each multiply-add, each weight and each activation.
_COMPILED = (2e-6, 5e-11, 6e-10, 1.2e-9)
_EAGER = (6e-5, 8e-11, 2e-9, 8e-9)
# With early stopping, the best epoch is typically about this far into `max_epochs`.
_BEST_EPOCH = 0.4


@dataclass(frozen=True)
class Sizes:
    """Holds the counts for one member that its costs follow from."""

    weights: int
    multiplications: int  # for one row
    activations: int  # for one row
    is_compiled: bool
    shared_bytes: int  # for all members together, as of frozen weights

    @classmethod
    def of(
        cls, network: Network, params: Params, input_shape: tuple[int, ...], outputs: int
    ) -> "Sizes":
        return cls(
            Layout(network.slots(input_shape, outputs)).size,
            network.multiplications(input_shape, outputs),
            network.activations(input_shape),
            compiles(network, params, input_shape, outputs),
            network.shared_bytes,
        )

    def touched_bytes(self, params: Params) -> int:
        """Estimate the memory that one step touches, which should stay in a CPU's cache."""
        # In float32. Weights have a gradient and the optimizer's state, and activations a gradient.
        return 4 * (4 * self.weights + 2 * self.activations * read(Batching, params).batch_size)

    def peak_bytes(self, params: Params) -> int:
        """Estimate the most memory that is held at once under autograd, as on a GPU."""
        activations = self.activations * read(Batching, params).batch_size
        # Besides the four of a step, there are the best weights, those kept and autograd's own.
        # An activation is saved before and after its rectifier and its pooling, in each pass.
        return int(4 * (8 * self.weights + 4 * activations * passes_of(params) ** 0.5))

    def seconds(self, params: Params, rows: int) -> float:
        """Estimate the time to train on so many rows and to evaluate, on a typical core."""
        batching, patience = read(Batching, params), read(EarlyStopping, params).patience
        epochs = min(
            batching.max_epochs, _BEST_EPOCH * batching.max_epochs + (patience or math.inf)
        )
        fixed, product, weight, activation = _COMPILED if self.is_compiled else _EAGER
        steps = math.ceil(rows / batching.batch_size) * (fixed + weight * self.weights)
        each_row = product * self.multiplications + activation * self.activations
        # A third as many rows are evaluated, each at a third of the cost.
        return epochs * (steps + rows * each_row * (passes_of(params) + 1 / 9))
