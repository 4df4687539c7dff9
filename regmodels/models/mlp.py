"""A stacked multilayer perceptron. It takes an image as one long row."""

import math
from dataclasses import dataclass

from torch import Tensor

from regmodels.models.layered import HIDDEN_UNITS, Layered
from regmodels.settings import Role, setting


@dataclass(frozen=True)
class Mlp(Layered):
    kernel = ()

    width: int = setting(
        "Units in each hidden layer of an MLP",
        default=64,
        role=Role.SHAPE,
        at_least=1,
        search=(32, 64, 128, 256),
        needs=(HIDDEN_UNITS,),
    )

    @property
    def units(self) -> int:
        return self.width

    def extents(self, input_shape: tuple[int, ...]) -> tuple[int, list[int]]:
        return math.prod(input_shape), [1] * (self.depth + 1)

    def units_last(self, x: Tensor) -> Tensor:
        return x.flatten(2)
