"""The forms in which a regularizer takes part in the compiled step.

A method that only changes batches needs none, since its own hook prepares them for that step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from regmodels.kernels.arguments import ON_GRADIENT, ON_UNITS, ON_WEIGHTS, PROJECTION, PROXIMAL

__all__ = [
    "ON_GRADIENT",
    "ON_UNITS",
    "ON_WEIGHTS",
    "PROJECTION",
    "PROXIMAL",
    "Decay",
    "Flat",
    "Form",
    "Loop",
    "Smoothing",
]

Flat = Any  # One member's matrix, row after row. It can only be indexed.


@dataclass(frozen=True)
class Loop:
    """Holds a plain Python function, which Numba compiles and the step calls for one member.

    It is called as `function(changed, given, rows, columns, strength)`, unless the strength is 0.

    ===========  ===================================  ====================================
    `when`       `changed`                            `given`
    ===========  ===================================  ====================================
    ON_UNITS     the units, and later their gradient  uniform draws
    ON_WEIGHTS   the weights of this step's passes    normal draws, to add to them
    ON_GRADIENT  the weights' gradient                the weights
    PROXIMAL     the weights, after the update        the optimizer's step size for each
    PROJECTION   the same                             memory to work in
    ===========  ===================================  ====================================

    A literal is a float64, which halves a loop's speed. `type(strength)(1)` has the right type.
    """

    when: int
    function: Callable[[Flat, Flat, int, int, Any], None]
    strength: Tensor  # [members]
    tensor: str | None = None  # The weights that it acts on, if they are not at its own place.


@dataclass(frozen=True)
class Decay:
    """Shrinks the weights at its place by lr·`rate`, within the update's own loop."""

    rate: Tensor


@dataclass(frozen=True)
class Smoothing:
    """Spreads this share of each label over all classes, within the loss."""

    share: Tensor


Form = Loop | Decay | Smoothing
