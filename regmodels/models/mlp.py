"""A stacked multilayer perceptron. It takes an image as one long row."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor

from regmodels.input_kinds import InputKinds
from regmodels.models.chain import Chain
from regmodels.models.embedding import Embedding
from regmodels.models.layered import HIDDEN_UNITS, Layered
from regmodels.models.layout import Slot, Tensors
from regmodels.models.network import Pass
from regmodels.settings import TABLE, Need, Role, setting

_EMBEDS = Need("embedding", lambda kind: kind != "none", "embedding is periodic")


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
    embedding: str = setting(
        "Learned features of a table: cosines of each number, a vector for each rare level, and "
        "a scale for each feature",
        default="none",
        role=Role.SHAPE,
        choices=("none", "periodic"),
        search=("none", "periodic"),
        requires=(replace(TABLE, of="periodic"),),
        listed=False,
    )
    embedding_size: int = setting(
        "Cosines for each number",
        default=4,
        role=Role.SHAPE,
        at_least=0,
        search=(2, 4, 8),
        needs=(_EMBEDS,),
    )
    embedding_frequency: float = setting(
        "The first frequency of the cosines, in cycles for each standard deviation",
        default=0.3,
        role=Role.SHAPE,
        above=0.0,
        search=(0.1, 0.3, 2.0),
        needs=(_EMBEDS,),
    )
    # Only an embedding has these, and takes them from the data.
    kinds: InputKinds = field(default_factory=InputKinds)
    inputs: int = 0

    @property
    def units(self) -> int:
        return self.width

    @functools.cached_property
    def embedded(self) -> Embedding | None:
        if self.embedding == "none":
            return None
        return Embedding(self.inputs, self.kinds, self.embedding_size, self.embedding_frequency)

    @property
    def chain(self) -> Chain | None:
        if self.batch_norm or self.output_batch_norm or self.bottleneck or self.skip != "none":
            return None
        layers = [f"layer{layer}" for layer in range(self.depth + 1)]
        places = [f"hidden{layer}" for layer in range(self.depth)]
        return Chain.rectified(layers, places, self.embedded)

    def for_inputs(self, input_shape: tuple[int, ...], kinds: Callable[[], InputKinds]) -> Self:
        if self.embedding == "none":
            return self
        return replace(self, inputs=math.prod(input_shape), kinds=kinds())

    def saved(self, members: int) -> dict[str, Tensor]:
        return self.kinds.saved(members)

    def start(self, tensors: Tensors, seeds: Sequence[int]) -> None:
        if self.embedded:
            self.embedded.start(tensors)

    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        first = self.embedded.slots() if self.embedded else []
        return first + super().slots(input_shape, outputs)

    def extents(self, input_shape: tuple[int, ...]) -> tuple[int, list[int]]:
        features = self.embedded.features if self.embedded else math.prod(input_shape)
        return features, [1] * (self.depth + 1)

    def activations(self, input_shape: tuple[int, ...]) -> int:
        return super().activations(input_shape) + (self.embedded.features if self.embedded else 0)

    def first_features(self, x: Tensor, run: Pass) -> Tensor:
        if self.embedded:
            x = self.embedded.forward(x, run.tensors, run.weight)
        return run.features(x).flatten(2)
