"""Where each named tensor of a member lies in its one flat vector of weights.

With one vector for each member, the update, keeping the best weights and leaving the stack are each
one operation, whatever the network.
"""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.randomness import Rng

Tensors = Mapping[str, Tensor]

# Flat weights are padded to whole vector registers, so that no member meets a kernel's scalar tail.
# Each matrix starts on one too, since a vector that straddles two cache lines loads half as fast.
_ALIGNMENT = 16


class Kind(enum.Enum):
    WEIGHT = enum.auto()  # trained and regularized
    PLAIN = enum.auto()  # trained only: biases, gains and auxiliary heads
    STATISTIC = enum.auto()  # not trained


@dataclass(frozen=True)
class Slot:
    """Describes one tensor of one member. A weight's last axis counts its units.

    Its initial values are uniform within `spread` of `centre`.
    """

    name: str
    shape: tuple[int, ...]
    kind: Kind
    layer: int
    spread: float = 0.0
    centre: float = 0.0
    block: int | None = None  # In a user's module, several layers may form one block.

    @property
    def depth(self) -> int:
        return self.layer if self.block is None else self.block

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def affine_slots(
    name: str, shape: tuple[int, ...], layer: int, kind: Kind = Kind.WEIGHT
) -> list[Slot]:
    """Describe a weight [inputs..., units] and its bias, initialized as in `nn.Linear`."""
    spread = math.prod(shape[:-1]) ** -0.5
    return [
        Slot(f"{name}.weight", shape, kind, layer, spread),
        Slot(f"{name}.bias", shape[-1:], Kind.PLAIN, layer, spread),
    ]


class Layout:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = tuple(slots)
        self.weights = tuple(slot for slot in slots if slot.kind is Kind.WEIGHT)
        self.offsets: dict[str, int] = {}
        self.used = 0
        for slot in slots:
            self.offsets[slot.name] = _aligned(self.used) if slot.kind is Kind.WEIGHT else self.used
            self.used = self.offsets[slot.name] + slot.size
        self.size = _aligned(self.used)

    def views(self, weights: Tensor) -> dict[str, Tensor]:
        """View each slot of `weights` [members, size] as [members, *shape]."""
        return {
            slot.name: weights[:, start : start + slot.size].view((len(weights), *slot.shape))
            for slot, start in zip(self.slots, self.offsets.values(), strict=True)
        }

    def initial(self, seeds: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
        """Draw weights [members, size]. A slot's depend only on the seed and the slot's name."""
        places = {seed: place for place, seed in enumerate(dict.fromkeys(seeds))}
        weights = torch.zeros(len(places), self.size, dtype=dtype, device=device)
        for slot, view in zip(self.slots, self.views(weights).values(), strict=True):
            view.copy_(_draw(slot, Rng([*places], slot.name, device)))
        return weights if len(places) == len(seeds) else weights[[places[seed] for seed in seeds]]


def _aligned(offset: int) -> int:
    return -(-offset // _ALIGNMENT) * _ALIGNMENT


def _draw(slot: Slot, rng: Rng) -> Tensor:
    return slot.centre + slot.spread * rng.once(lambda source: source.uniform(-1, 1, slot.shape))
