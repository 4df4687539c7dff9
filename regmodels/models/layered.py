"""What the MLP and the CNN share: a chain of hidden layers of one size, and its variations."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor

from regmodels.models import layers
from regmodels.models.layout import Kind, Slot, affine_slots
from regmodels.models.network import Network, Pass
from regmodels.settings import Cost, Need, Role, setting

HIDDEN_UNITS = Need("depth", lambda depth: depth > 0, "depth is above 0")
_INNER_LAYERS = Need("depth", lambda depth: depth > 1, "depth is above 1")
_SEVERAL_ROWS = Need("batch_size", lambda rows: rows > 1, "batch_size is above 1")

# A highway layer starts mostly closed, so that the network starts shallow.
_GATE_BIAS = -1.0


@dataclass(frozen=True)
class Layered(Network):
    """Chains hidden layers of one size. Bottlenecks and skip paths apply from the second on."""

    kernel: ClassVar[tuple[int, ...]]

    depth: int = setting(
        "Hidden layers; 0 is the linear model",
        default=2,
        role=Role.SHAPE,
        at_least=0,
        search=(1, 2, 3),
    )
    batch_norm: bool = setting(
        "Normalize each hidden unit over the batch",
        off=False,
        role=Role.SHAPE,
        search=(False, True),
        needs=(HIDDEN_UNITS, _SEVERAL_ROWS),
        formula="gain·(z − mean)/√(variance + ε) + shift, with running statistics in evaluation",
        advice="In CNNs and deep networks. Its noise regularizes more with small batches.",
        source="Ioffe and Szegedy, 2015",
    )
    output_batch_norm: bool = setting(
        "Normalize each output over the batch",
        off=False,
        role=Role.SHAPE,
        search=(False, True),
        needs=(_SEVERAL_ROWS,),
        formula="as `batch_norm`, on the logits or the value",
        advice="With `vat` and very few labels, where it keeps every class in use.",
        source="Miyato et al., 2018",
    )
    bottleneck: int | None = setting(
        "Size of a narrow layer that each later hidden layer is factored through",
        off=None,
        kind=int,
        role=Role.SHAPE,
        at_least=1,
        search=(None, 4, 8, 16),
        needs=(_INNER_LAYERS,),
        formula="W = A·B; in a CNN 1×1, 3×3 and 1×1 convolutions",
        advice="When the network is wide and prediction must be cheap.",
        cost=Cost.SLIGHT,
        source="He et al., 2016",
    )
    skip: str = setting(
        "A path around each later hidden layer",
        off="none",
        role=Role.SHAPE,
        choices=("none", "residual", "highway"),
        search=("none", "residual", "highway"),
        needs=(_INNER_LAYERS,),
        formula="h + f(h), or g·f(h) + (1 − g)·h with a learned gate g",
        advice="From about four layers on.",
        source="He et al., 2016; Srivastava et al., 2015",
    )

    @property
    @abstractmethod
    def units(self) -> int:
        """The size of each hidden layer."""

    @abstractmethod
    def extents(self, input_shape: tuple[int, ...]) -> tuple[int, list[int]]:
        """Return the number of input units, and of the positions that each layer sees."""

    @abstractmethod
    def first_features(self, x: Tensor, run: Pass) -> Tensor:
        """Turn inputs into what the first layer sees, with its units as the last axis."""

    def pool(self, name: str, h: Tensor, run: Pass) -> Tensor:
        return h

    def rectified(self, name: str, z: Tensor, run: Pass) -> Tensor:
        """Apply ReLU and then pooling."""
        return self.pool(name, z.relu(), run)

    @property
    def hidden_layers(self) -> int:
        return self.depth

    @property
    def output_scales(self) -> tuple[str, ...]:
        if self.output_batch_norm:
            return f"{self.output}.gain", f"{self.output}.shift"
        return super().output_scales

    def slots(self, input_shape: tuple[int, ...], outputs: int) -> list[Slot]:
        inputs, positions = self.extents(input_shape)
        slots = []
        for layer in range(self.depth):
            name = f"layer{layer}"
            for part, shape in self._products(layer, inputs).items():
                slots += affine_slots(name + part, shape, layer)
            if self.batch_norm:
                slots += layers.batch_norm_slots(name, self.units, layer)
            if layer and self.skip == "highway":
                weight, bias = affine_slots(f"{name}.gate", (self.units, self.units), layer)
                slots += [weight, replace(bias, centre=_GATE_BIAS)]
        if self.output_batch_norm:
            slots += layers.batch_norm_slots(self.output, outputs, self.depth)
        features = positions[-1] * (self.units if self.depth else inputs)
        return slots + affine_slots(self.output, (features, outputs), self.depth)

    def _products(self, layer: int, inputs: int) -> dict[str, tuple[int, ...]]:
        """Map the name suffix of each product in a hidden layer to its weight's shape."""
        narrow, units = self.bottleneck, self.units
        if not layer or not narrow:
            return {"": (*self.kernel, units if layer else inputs, units)}
        middle = {".middle": (*self.kernel, narrow, narrow)} if self.kernel else {}
        return {".down": (units, narrow), **middle, ".up": (narrow, units)}

    def multiplications(self, input_shape: tuple[int, ...], outputs: int) -> int:
        positions = [*self.extents(input_shape)[1][:-1], 1]
        slots = self.slots(input_shape, outputs)
        return sum(slot.size * positions[slot.layer] for slot in slots if slot.kind is Kind.WEIGHT)

    def activations(self, input_shape: tuple[int, ...]) -> int:
        return math.prod(input_shape) + self.units * sum(self.extents(input_shape)[1][:-1])

    def trunk(self, x: Tensor, run: Pass) -> Tensor:
        h = self.first_features(run.inputs(x), run)
        for layer in range(self.depth):
            h = run.hidden(f"hidden{layer}", self._layer(layer, h, run))
        return h.flatten(2)

    def _layer(self, layer: int, h: Tensor, run: Pass) -> Tensor:
        name, z = f"layer{layer}", h
        for part in self._products(layer, h.shape[-1]):
            z = layers.affine(name + part, z, run)
        z = layers.batch_norm(name, z, run) if self.batch_norm else z
        if not layer or self.skip == "none":
            return self.rectified(f"pool{layer}", z, run)
        f = z.relu()
        if self.skip == "highway":
            f = layers.affine(f"{name}.gate", h, run).sigmoid() * (f - h)
        return self.pool(f"pool{layer}", h + run.hidden(f"branch{layer}", f), run)

    def forward(self, x: Tensor, run: Pass) -> Tensor:
        z = layers.affine(self.output, self.trunk(x, run), run)
        return layers.batch_norm(self.output, z, run) if self.output_batch_norm else z
