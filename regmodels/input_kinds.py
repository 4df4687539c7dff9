"""Tells which inputs of a table are numbers, and which mark the rare levels of categories."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import torch
from torch import Tensor

_RARE_SHARE = 0.02
# Fewer rare levels than this cost little as inputs of their own.
_MANY_LEVELS = 64
_PREFIX = "inputs."


@dataclass(frozen=True)
class InputKinds:
    """Holds the positions of the inputs that an embedding treats in its own way."""

    numbers: tuple[int, ...] = ()  # Those with more than two values.
    rare_levels: tuple[int, ...] = ()  # Those that are 0 in nearly all rows, and otherwise 1.

    @classmethod
    def of(cls, x: Tensor) -> "InputKinds":
        """Inspect the training inputs `x` [rows, ...]. Images have neither kind."""
        if x.ndim != 2:
            return cls()
        low, high = x.aminmax(dim=0)
        is_number = ((x != low) & (x != high)).any(0)
        is_rare = ~is_number & (low == 0) & (high == 1) & (x.mean(0) < _RARE_SHARE)
        numbers, rare = (tuple(own.nonzero().flatten().tolist()) for own in (is_number, is_rare))
        return cls(numbers, rare if len(rare) >= _MANY_LEVELS else ())

    def saved(self, members: int) -> dict[str, Tensor]:
        """Return the positions as tensors [members, count] of a trained model."""
        given = ((name, own) for name, own in vars(self).items() if own)
        return {_PREFIX + name: torch.tensor([own] * members) for name, own in given}

    @classmethod
    def restored(cls, tensors: Mapping[str, Tensor]) -> "InputKinds":
        names = (field.name for field in fields(cls) if _PREFIX + field.name in tensors)
        return cls(**{name: tuple(tensors[_PREFIX + name][0].tolist()) for name in names})
