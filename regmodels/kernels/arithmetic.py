"""The compiled loops of one step. Matrices are pointers to their rows, which lie without gaps."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit

from regmodels.kernels.arguments import LABELS, SHARES, SOFTMAX
from regmodels.kernels.vectors import (
    NARROW_ROWS,
    WIDE_ROWS,
    WIDE_VECTORS,
    at,
    lanes,
    like,
    narrow_tile,
    transpose_tile,
    wide_tile,
)

F = TypeVar("F", bound=Callable[..., Any])
Pointer = Any

# Numba would compile a function once more for a literal 1.
ONE: Any = np.int64(1)

# Sums may be reordered, so that they use vectors. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)


@compiled
def multiply(
    a: Pointer, a_row: int, a_step: int, b: Pointer, c: Pointer, rows: int, depth: int, columns: int
) -> None:
    """Write c = a·b. Entry (i, k) of a is at `i * a_row + k * a_step`, so it may be transposed."""
    wide, j = WIDE_VECTORS * lanes(a), 0
    while j + wide <= columns:
        for i in range(0, rows, WIDE_ROWS):
            left, into = at(a, i * a_row), at(c, i * columns + j)
            wide_tile(left, a_row, a_step, at(b, j), into, rows - i, depth, wide, columns)
        j += wide
    while j < columns:
        for i in range(0, rows, NARROW_ROWS):
            left, into = at(a, i * a_row), at(c, i * columns + j)
            narrow_tile(left, a_row, a_step, at(b, j), into, rows - i, depth, columns - j, columns)
        j += lanes(a)


@compiled
def transpose(a: Pointer, into: Pointer, rows: int, columns: int) -> None:
    for i in range(0, rows, lanes(a)):
        for j in range(0, columns, lanes(a)):
            source, target = at(a, i * columns + j), at(into, j * rows + i)
            transpose_tile(source, columns, target, rows, rows - i, columns - j)


@compiled
def add_to_rows(z: Pointer, bias: Pointer, rows: int, columns: int) -> None:
    for i in range(rows):
        row = at(z, i * columns)
        for j in range(columns):
            row[j] += bias[j]


@compiled
def rectify(z: Pointer, count: int) -> None:
    zero = like(z, 0)
    for n in range(count):
        z[n] = zero if z[n] <= zero else z[n]


@compiled
def gate(gradient: Pointer, h: Pointer, count: int) -> None:
    """Send a gradient back through ReLU. A unit that dropout has since zeroed has none anyway."""
    zero, one = like(h, 0), like(h, 1)
    for n in range(count):
        gradient[n] *= one if h[n] > zero else zero


@compiled
def scale(x: Pointer, factors: Pointer, count: int) -> None:
    for n in range(count):
        x[n] *= factors[n]


@compiled
def copy(x: Pointer, into: Pointer, count: int) -> None:
    for n in range(count):
        into[n] = x[n]


@compiled
def fill(x: Pointer, value: Any, count: int) -> None:
    for n in range(count):
        x[n] = value


@compiled
def normalize(
    x: Pointer, gain: Pointer, shift: Pointer, z: Pointer, saved: Pointer, rows: int, columns: int,
    epsilon: Any,
) -> None:  # fmt: skip
    """Write the layer norm of `x` into `z`. Save the standardized rows, and then each 1/σ."""
    size = like(x, columns)
    for i in range(rows):
        given, standard, result = at(x, i * columns), at(saved, i * columns), at(z, i * columns)
        total = squares = like(x, 0)
        for j in range(columns):
            total += given[j]
        for j in range(columns):
            standard[j] = given[j] - total / size
        for j in range(columns):
            squares += standard[j] * standard[j]
        saved[rows * columns + i] = factor = like(x, 1) / math.sqrt(squares / size + epsilon)
        for j in range(columns):
            standard[j] *= factor
            result[j] = standard[j] * gain[j] + shift[j]


@compiled
def normalize_back(
    back: Pointer, saved: Pointer, gain: Pointer, of_gain: Pointer, rows: int, columns: int
) -> None:
    """Send a gradient back through `normalize`, in place, and write that of the gain."""
    fill(of_gain, like(back, 0), columns)
    for i in range(rows):
        own, standard = at(back, i * columns), at(saved, i * columns)
        total = along = like(back, 0)
        for j in range(columns):
            of_gain[j] += own[j] * standard[j]
            own[j] *= gain[j]
            total += own[j]
            along += own[j] * standard[j]
        mean, slope = total / like(back, columns), along / like(back, columns)
        factor = saved[rows * columns + i]
        for j in range(columns):
            own[j] = factor * (own[j] - mean - slope * standard[j])


@compiled
def cosines_and_sines(angles: Pointer, sines: Pointer, series: Any, count: int) -> None:
    """Replace angles by their cosines. Unlike the C library's functions, this uses vectors.

    `series` holds Taylor's coefficients of cos r and of sin r / r, from the highest power of r².
    """
    pi, one, half = like(angles, math.pi), like(angles, 1), like(angles, 0.5)
    for n in range(count):
        turns = like(angles, np.floor(angles[n] / pi + half))
        r = angles[n] - turns * pi
        sign = one if np.floor(turns * half) == turns * half else -one
        cosine = sine = like(angles, 0)
        for term in range(len(series[0])):
            cosine = cosine * (r * r) + series[0][term]
            sine = sine * (r * r) + series[1][term]
        angles[n], sines[n] = sign * cosine, sign * sine * r


@compiled
def loss_of_row(
    kind: int, z: Pointer, y: Pointer, outputs: int, share: float, smoothing: float
) -> float:
    """Return one row's loss, and replace its outputs `z` by `share` times the loss's gradient."""
    total = 0.0
    if kind == SOFTMAX:
        top, truth, everywhere = z[0], int(y[0]), smoothing / outputs
        aimed_at = (1 - smoothing) * z[truth]
        for j in range(outputs):
            top = z[j] if z[j] > top else top
            aimed_at += everywhere * z[j]
        for j in range(outputs):
            z[j] = math.exp(z[j] - top)
            total += z[j]
        factor = share / total
        for j in range(outputs):
            z[j] = z[j] * factor - share * (everywhere + (1 - smoothing if j == truth else 0.0))
        return math.log(total) + (top - aimed_at)
    if kind == SHARES:
        top, mass, aimed_at = z[0], 0.0, 0.0
        for j in range(outputs):
            top = z[j] if z[j] > top else top
            mass += y[j]  # Targets that are weighted by class do not sum to 1.
            aimed_at += 1.0 * y[j] * z[j]
        for j in range(outputs):
            z[j] = math.exp(z[j] - top)
            total += z[j]
        for j in range(outputs):
            z[j] = share * (z[j] * (mass / total) - y[j])
        return mass * (math.log(total) + top) - aimed_at
    for j in range(outputs):
        if kind == LABELS:
            total += (z[j] if z[j] > 0 else 0.0) - y[j] * z[j] + math.log1p(math.exp(-abs(z[j])))
            error = 1 / (1 + math.exp(-z[j])) - y[j]
        else:
            error = z[j] - y[j]
            total += error * error / 2
        z[j] = error * (share / outputs)
    return total / outputs


@compiled
def adam(
    w: Pointer, g: Pointer, mean: Pointer, square: Pointer, count: int, kept: Any, rule: Any
) -> None:
    """Take Adam's step from `kept` times each weight. `rule` has the corrections folded in."""
    size, new1, new2, epsilon = rule
    for n in range(count):
        gradient = g[n]
        mean[n] = m = mean[n] + new1 * (gradient - mean[n])
        square[n] = v = square[n] + new2 * (gradient * gradient - square[n])
        w[n] = w[n] * kept - size * m / (math.sqrt(v) + epsilon)


@compiled
def adam_step_sizes(square: Pointer, into: Pointer, count: int, size: Any, epsilon: Any) -> None:
    for n in range(count):
        into[n] = size / (math.sqrt(square[n]) + epsilon)


@compiled
def sgd(
    w: Pointer, g: Pointer, velocity: Pointer, count: int, kept: Any, lr: Any, momentum: Any
) -> None:
    for n in range(count):
        velocity[n] = v = velocity[n] * momentum + g[n]
        w[n] = w[n] * kept - lr * v
