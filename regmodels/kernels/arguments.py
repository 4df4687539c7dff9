"""What the compiled functions are given. Every array is contiguous, and integers have 64 bits."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # in the type of the training rows
Integers = NDArray[np.int64]

# The losses. The targets are a class number for the first, and one for each output otherwise.
SOFTMAX, SQUARED, LABELS = range(3)


class Shape(NamedTuple):
    """Describes a chain of layers. An offset is a tensor's place in a member's flat weights."""

    # [layers, 4]: the inputs, the units, and the offsets of the weight and the bias.
    layers: Integers
    slots: Integers  # [tensors, 2]: the offset and the size of each, for the update
    loss: int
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


class Members(NamedTuple):
    """Holds the state and the settings of a stack. Every array leads with the member axis."""

    weights: Floats
    mean: Floats  # Adam's first moment, or SGD's velocity
    square: Floats
    momentum: Floats  # of SGD; empty for Adam
    dropout: Floats  # [members, layers], of each layer's inputs
    decay: Floats  # [members, tensors]
    lasso: Floats
    smoothing: Floats
    adam: tuple[float, float, float]  # β₁, β₂ and ε


class Steps(NamedTuple):
    """Describes consecutive steps within one epoch."""

    first: int  # The steps that were taken before these.
    shuffles: Integers  # [shuffles, rows]
    shuffle_of: Integers  # [members]
    bounds: Integers  # [steps + 1]: where in a shuffle each batch starts and ends
    lr: Floats  # [steps, members]
    uniform: Floats  # The table that masks are read from.
    offsets: Integers  # [layers, steps, members]: where in it each mask starts


class Scratch(NamedTuple):
    """Holds one thread's working memory. Each row is large enough for any matrix of a step."""

    h: Floats  # [layers + 1, room]: each layer's inputs, and the outputs
    # [2, room]: the gradients with respect to a layer's outputs and its inputs, in turn
    back: Floats
    embedding: Floats  # [6, room]
    gradient: Floats  # [size]
    transposed: Floats  # [size]
    ones: Floats  # [rows]
    rows: Integers  # [rows]: those that are being evaluated


def cosine_series(number: type[np.floating]) -> tuple[tuple[Any, ...], ...]:
    """Return as many terms of cos r and sin r / r as this type resolves, for r up to π/2."""
    terms = range(7 if number is np.float32 else 11)[::-1]
    return tuple(
        tuple(number((-1) ** n / math.factorial(2 * n + odd)) for n in terms) for odd in (0, 1)
    )
