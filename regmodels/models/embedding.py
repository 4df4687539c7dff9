"""Turns a table's inputs into the features that an MLP's first layer sees.

The features are g·[x, cos(w·x + b), x·E]: the inputs, a few waves of each number, and the sum of a
learned vector for each rare level. A learned scale g lets the network switch features off. The
waves and the scale follow RealMLP (Holzmüller et al., 2024).
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.input_kinds import InputKinds
from regmodels.models.layout import Kind, Slot, Tensors
from regmodels.models.products import product

SCALE = "embedding.scale"
FREQUENCY, PHASE, LEVELS = "embedding.frequency", "embedding.phase", "embedding.levels"

# The scale is stored divided by this, so that it learns this much faster than the weights.
SCALE_PACE = 6.0
_FIRST_SCALE_OF_WAVES = 0.3
_LEVEL_FEATURES = 16


@functools.lru_cache(maxsize=64)
def _positions(indices: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(indices, dtype=torch.int64, device=device)


def scale_of(tensors: Tensors) -> Tensor:
    """Return g [members, features]."""
    return tensors[SCALE] * SCALE_PACE


@dataclass(frozen=True)
class Embedding:
    inputs: int
    kinds: InputKinds
    waves: int  # for each number
    frequency: float  # The deviation of the first frequencies, in cycles for each unit of input.

    @functools.cached_property
    def _direct(self) -> tuple[int, ...]:
        return tuple(sorted(set(range(self.inputs)) - set(self.kinds.rare_levels)))

    @functools.cached_property
    def _waved(self) -> tuple[int, ...]:
        return self.kinds.numbers * self.waves

    @property
    def inputs_by_use(self) -> tuple[tuple[int, ...], ...]:
        """The inputs that are features as they are, those of each wave, and the rare levels."""
        return self._direct, self._waved, self.kinds.rare_levels

    @property
    def sources(self) -> tuple[int, ...]:
        """The input that each feature comes from, but for those of the rare levels at the end."""
        return self._direct + self._waved

    @property
    def features(self) -> int:
        return len(self.sources) + (_LEVEL_FEATURES if self.kinds.rare_levels else 0)

    def slots(self) -> list[Slot]:
        slots = [Slot(SCALE, (self.features,), Kind.PLAIN, 0, centre=1 / SCALE_PACE)]
        if waves := len(self._waved):
            spread = 2 * math.pi * self.frequency * math.sqrt(3)
            slots.append(Slot(FREQUENCY, (waves,), Kind.PLAIN, 0, spread))
            slots.append(Slot(PHASE, (waves,), Kind.PLAIN, 0, math.pi))
        if levels := len(self.kinds.rare_levels):
            shape = levels, _LEVEL_FEATURES
            slots.append(Slot(LEVELS, shape, Kind.WEIGHT, 0, _LEVEL_FEATURES**-0.5))
        return slots

    def start(self, tensors: Tensors) -> None:
        tensors[SCALE][:, len(self._direct) : len(self.sources)] *= _FIRST_SCALE_OF_WAVES

    def forward(self, x: Tensor, tensors: Tensors, weight: Callable[[str], Tensor]) -> Tensor:
        """Map [members, rows, inputs] to [members, rows, features]."""
        rare = self.kinds.rare_levels
        parts = [_take(x, self._direct) if rare else x]
        if self._waved:
            parts.append(_angles(_take(x, self._waved), tensors).cos())
        if rare:
            parts.append(product(_take(x, rare), weight(LEVELS), None))
        return torch.cat(parts, -1) * scale_of(tensors).unsqueeze(1)


class WrittenOutEmbedding:
    """One pass through an embedding without rare levels, and its gradient without autograd."""

    def __init__(self, embedding: Embedding, x: Tensor, tensors: Tensors) -> None:
        self._unscaled, self._scale = x, scale_of(tensors).unsqueeze(1)
        self._waved = embedding.sources[embedding.inputs :]
        if self._waved:
            self._numbers = _take(x, self._waved)
            self._angles = _angles(self._numbers, tensors)
            self._unscaled = torch.cat([x, self._angles.cos()], -1)
        self.features = self._unscaled * self._scale

    def backward(self, gradient: Tensor, into: Tensors) -> None:
        """Write the gradients of the embedding's tensors, given that of the features."""
        torch.sum(gradient * self._unscaled, 1, out=into[SCALE]).mul_(SCALE_PACE)
        if waves := len(self._waved):
            of_angles = self._angles.sin_().mul_(gradient[..., -waves:])
            factor = -self._scale[:, 0, -waves:]
            torch.mul(of_angles.sum(1), factor, out=into[PHASE])
            torch.mul(of_angles.mul_(self._numbers).sum(1), factor, out=into[FREQUENCY])


def _take(x: Tensor, indices: tuple[int, ...]) -> Tensor:
    return x.gather(-1, _positions(indices, x.device).expand(*x.shape[:-1], -1))


def _angles(numbers: Tensor, tensors: Tensors) -> Tensor:
    return torch.addcmul(tensors[PHASE].unsqueeze(1), numbers, tensors[FREQUENCY].unsqueeze(1))
