"""A stacked multilayer perceptron."""

import itertools
import math
from dataclasses import dataclass

from torch import Tensor

from regmodels.models.layout import Kind, Slot, affine_slots
from regmodels.models.network import Network, Pass
from regmodels.settings import Need, Role, setting

HIDDEN_UNITS = Need("depth", lambda depth: depth > 0, "depth is above 0")


@dataclass(frozen=True)
class Mlp(Network):
    depth: int = setting(
        "Hidden layers; 0 is the linear model",
        default=2,
        role=Role.SHAPE,
        at_least=0,
        search=(1, 2, 3),
    )
    width: int = setting(
        "Units in each hidden layer",
        default=64,
        role=Role.SHAPE,
        at_least=1,
        search=(32, 64, 128, 256),
        needs=(HIDDEN_UNITS,),
    )

    @property
    def hidden_layers(self) -> int:
        return self.depth

    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        sizes = [math.prod(input_shape), *[self.width] * self.depth, outputs]
        return [
            slot
            for layer, shape in enumerate(itertools.pairwise(sizes))
            for slot in affine_slots(f"layer{layer}", shape, layer)
        ]

    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        return sum(s.size for s in self.slots(input_shape, outputs) if s.kind is Kind.WEIGHT)

    def activations(self, input_shape: tuple[int, ...]) -> int:
        return math.prod(input_shape) + self.depth * self.width

    def forward(self, x: Tensor, run: Pass) -> Tensor:
        h = x.flatten(2)
        for layer in range(self.depth):
            h = run.hidden(run.linear(f"layer{layer}", h).relu_(), layer)
        return run.linear(f"layer{self.depth}", h)
