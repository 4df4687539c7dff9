"""What the compiled functions are given. Every array is contiguous, and integers have 64 bits."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # in the type of the training rows
Integers = NDArray[np.int64]
Records = NDArray[np.void]

# The losses. The targets are a class number for the first, and one for each output otherwise.
SOFTMAX, SHARES, SQUARED, LABELS = range(4)
# The kinds of layer. At a place, regularizers may act on the units.
LINEAR, NORM, RELU, SMOOTH, PLACE = range(5)
# When a regularizer's loop runs. `regularizers.compiled.Loop` says what it is given.
ON_UNITS, ON_WEIGHTS, ON_GRADIENT, PROXIMAL, PROJECTION = range(5)

LAYER = np.dtype(
    [
        ("kind", np.int64),
        ("inputs", np.int64),
        ("units", np.int64),
        ("source", np.int64),  # The row of `Scratch.h` that it reads.
        ("target", np.int64),  # The one that it writes, which may be the same.
        ("saved", np.int64),  # The one in which it keeps what its gradient needs.
        ("weight", np.int64),  # an offset
        ("bias", np.int64),
        ("loop", np.int64),  # the address of a smooth activation
        ("epsilon", np.float64),
    ]
)
LOOP = np.dtype(
    [
        ("when", np.int64),
        ("address", np.int64),
        ("place", np.int64),  # the number of a layer, or the offset of a tensor
        ("rows", np.int64),
        ("columns", np.int64),
    ]
)


class Shape(NamedTuple):
    """Describes a chain of layers. An offset is a tensor's place in a member's flat weights."""

    layers: Records  # of the type LAYER
    first_trained: int  # No gradient is sent further back than to this layer.
    loops: Records  # the regularizers', of the type LOOP
    slots: Integers  # [tensors, 2]: the offset and the size of each, for the update
    # The rest is the embedding's, and there is none if `scale` is -1.
    direct: Integers  # The inputs that are features as they are.
    waved: Integers  # The input of each wave.
    rare: Integers  # The inputs that mark rare levels.
    scale: int
    frequency: int
    phase: int
    levels: int
    pace: float  # The scale is stored divided by this.
    series: tuple[tuple[Any, ...], ...]


class Table(NamedTuple):
    x: Floats  # [rows, inputs]
    y: Floats  # [rows, targets]
    weight: Floats  # [rows], or empty
    loss: int


class Members(NamedTuple):
    """Holds the state and the settings of a stack. Every array leads with the member axis."""

    weights: Floats
    mean: Floats  # Adam's first moment, or SGD's velocity
    square: Floats
    momentum: Floats  # of SGD; empty for Adam
    strengths: Floats  # [members, loops]
    decay: Floats  # [members, tensors]
    smoothing: Floats
    adam: tuple[float, float, float]  # β₁, β₂ and ε


class Steps(NamedTuple):
    """Describes consecutive steps within one epoch."""

    first: int  # The steps that were taken before these.
    shuffles: Integers  # [shuffles, rows]
    shuffle_of: Integers  # [members]
    bounds: Integers  # [steps + 1]: where in a shuffle each batch starts and ends
    lr: Floats  # [steps, members]
    uniform: Floats  # The tables that draws are read from.
    normal: Floats
    offsets: Integers  # [steps, members, loops]: where in its table each draw starts


class Scratch(NamedTuple):
    """Holds one thread's working memory. Each row is large enough for any matrix of a step."""

    h: Floats  # [matrices, room]: what the layers read, write and save
    # [2, room]: the gradients with respect to a layer's outputs and its inputs, in turn
    back: Floats
    embedding: Floats  # [6, room]
    gradient: Floats  # [size]
    transposed: Floats  # [size]
    changed: Floats  # [size]: the weights, as regularizers change them for one step
    ones: Floats  # [rows]
    rows: Integers  # [rows]: those that are being evaluated


def cosine_series(number: type[np.floating]) -> tuple[tuple[Any, ...], ...]:
    """Return as many terms of cos r and sin r / r as this type resolves, for r up to π/2."""
    terms = range(7 if number is np.float32 else 11)[::-1]
    return tuple(
        tuple(number((-1) ** n / math.factorial(2 * n + odd)) for n in terms) for odd in (0, 1)
    )
