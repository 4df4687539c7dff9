"""A stacked convolutional network: 3 × 3 convolutions, each pooled while the image is large."""

from dataclasses import dataclass

from torch import Tensor

from regmodels.models import layers
from regmodels.models.layered import HIDDEN_UNITS, Layered
from regmodels.models.network import Pass
from regmodels.settings import IMAGES, Cost, Role, setting

_SMALLEST_POOLED = 8


@dataclass(frozen=True)
class Cnn(Layered):
    kernel = (3, 3)
    requires = (IMAGES,)

    channels: int = setting(
        "Channels in each hidden layer of a CNN",
        default=16,
        role=Role.SHAPE,
        at_least=1,
        search=(8, 16, 32),
        needs=(HIDDEN_UNITS,),
    )
    pooling: str = setting(
        "How a 2 × 2 window becomes one value, while both sides are at least 8",
        off="max",
        role=Role.SHAPE,
        choices=("max", "stochastic"),
        search=("max", "stochastic"),
        needs=(HIDDEN_UNITS,),
        formula="pick hᵢ with probability hᵢ/Σh; in evaluation Σhᵢ²/Σh",
        advice="When dropout does little in convolutional layers.",
        cost=Cost.HIGH,
        source="Zeiler and Fergus, 2013",
    )

    @property
    def units(self) -> int:
        return self.channels

    def extents(self, input_shape: tuple[int, ...]) -> tuple[int, list[int]]:
        channels, height, width = input_shape
        positions = [height * width]
        for _ in range(self.depth):
            if min(height, width) >= _SMALLEST_POOLED:
                height, width = height // 2, width // 2
            positions.append(height * width)
        return channels, positions

    def first_features(self, x: Tensor, run: Pass) -> Tensor:
        return run.features(x).permute(0, 1, 3, 4, 2).contiguous()

    def pool(self, name: str, h: Tensor, run: Pass) -> Tensor:
        if min(h.shape[2:4]) < _SMALLEST_POOLED:
            return h
        return layers.max_pool(h) if self.pooling == "max" else layers.stochastic_pool(name, h, run)

    def rectified(self, name: str, z: Tensor, run: Pass) -> Tensor:
        """Pool before ReLU if pooling by maximum: the result is the same, for less work."""
        if self.pooling == "max":
            return self.pool(name, z, run).relu()
        return super().rectified(name, z, run)
