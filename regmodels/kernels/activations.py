"""Smooth activations, as loops that replace each of `z` by its value and write its slope.

The C library's exp, tanh and erf take one number at a time. These polynomials use vectors, and are
as exact as the numbers' type.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.polynomial import chebyshev

from regmodels.kernels.arithmetic import OPTIONS, Pointer

_LEAST_EXPONENT = -80.0  # A smaller power of e counts as 0, before it leaves float32's range.
_LAST_DEVIATION = 9.0  # The normal distribution's tail beyond this is below float64's rounding.
_TAIL_SCALE = 3.0
_CUBIC = 0.044715  # of GELU's approximation by tanh (Hendrycks and Gimpel, 2016)

_inlined = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)


def _polynomial(coefficients: Callable[[int], Sequence[float]], degrees: dict[int, int]) -> Any:
    """Make a polynomial whose degree follows the bits of its argument's type."""

    def polynomial(_: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            number = given[0].type
            total, *lower = (number(c) for c in reversed(coefficients(degrees[x.bitwidth])))
            for coefficient in lower:
                product = builder.fmul(total, given[0], flags=["contract"])
                total = builder.fadd(product, coefficient, flags=["contract"])
            return total

        return x(x), generate

    return intrinsic(polynomial)


def _exponential_series(degree: int) -> list[float]:
    """Return Taylor's coefficients of exp(r) − 1."""
    return [0.0, *(1 / math.factorial(n) for n in range(1, degree + 1))]


def _tail_series(degree: int) -> list[float]:
    """Fit Φ(−x)·exp(x²/2) by a polynomial in u = (s − x)/(s + x), for s = `_TAIL_SCALE`."""
    least = (_TAIL_SCALE - _LAST_DEVIATION) / (_TAIL_SCALE + _LAST_DEVIATION)

    def scaled_tail(u: float) -> float:
        x = _TAIL_SCALE * (1 - u) / (1 + u)
        return math.erfc(x / math.sqrt(2)) / 2 * math.exp(x * x / 2)

    fitted = chebyshev.Chebyshev.interpolate(np.vectorize(scaled_tail), degree, domain=[least, 1])
    return [float(c) for c in fitted.convert(kind=np.polynomial.Polynomial).coef]


_exponential_less_one = _polynomial(_exponential_series, {32: 7, 64: 13})
_scaled_tail = _polynomial(_tail_series, {32: 8, 64: 19})


@intrinsic
def _power_of_two(_: Any, n: Any) -> Any:
    """Return 2ⁿ for a whole number `n`, by writing its bits."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        limits, integer = np.finfo(str(n)), ir.IntType(n.bitwidth)
        whole = builder.fptosi(given[0], ir.IntType(32))
        exponent = builder.add(builder.sext(whole, integer), integer(limits.maxexp - 1))
        return builder.bitcast(builder.shl(exponent, integer(limits.nmant)), given[0].type)

    return (n(n), generate) if isinstance(n, types.Float) else None


@_inlined
def _exponential(x: Any) -> tuple[Any, Any]:
    """Return exp(x) and exp(x) − 1, for x up to 0. NaN stays NaN."""
    number = type(x)
    least = number(_LEAST_EXPONENT)
    n = np.floor((x if x > least else least) * number(1 / math.log(2)) + number(0.5))
    power = number(0) if x < least else _power_of_two(n)
    rest = power * _exponential_less_one((least if x < least else x) - n * number(math.log(2)))
    return rest + power, rest if n == 0 else rest + power - number(1)


@_inlined
def _sigmoid(x: Any) -> Any:
    one = type(x)(1)
    small, _ = _exponential(-abs(x))
    return (small if x < 0 else one) / (one + small)


def tanh(z: Pointer, slopes: Pointer, rows: int, columns: int, unused: Any) -> None:
    one, two = type(unused)(1), type(unused)(2)
    for n in range(rows * columns):
        _, less_one = _exponential(-two * abs(z[n]))
        value = math.copysign(less_one / (two + less_one), z[n])
        z[n] = value
        slopes[n] = one - value * value


def silu(z: Pointer, slopes: Pointer, rows: int, columns: int, unused: Any) -> None:
    """Compute x·σ(x)."""
    one = type(unused)(1)
    for n in range(rows * columns):
        x = z[n]
        share = _sigmoid(x)
        z[n] = x * share
        slopes[n] = share + x * share * (one - share)


def gelu(z: Pointer, slopes: Pointer, rows: int, columns: int, unused: Any) -> None:
    """Compute x·Φ(x)."""
    number = type(unused)
    scale, last = number(_TAIL_SCALE), number(_LAST_DEVIATION)
    for n in range(rows * columns):
        x = z[n]
        bell, _ = _exponential(number(-0.5) * x * x)
        distance = abs(x) if abs(x) < last else last
        tail = bell * _scaled_tail((scale - distance) / (scale + distance))
        share = tail if x < 0 else number(1) - tail
        z[n] = x * share
        slopes[n] = share + x * bell * number(1 / math.sqrt(2 * math.pi))


def gelu_by_tanh(z: Pointer, slopes: Pointer, rows: int, columns: int, unused: Any) -> None:
    """Compute x·(1 + tanh(√(2/π)·(x + cx³)))/2, which is x·σ(2√(2/π)·(x + cx³))."""
    number = type(unused)
    one, factor = number(1), number(2 * math.sqrt(2 / math.pi))
    for n in range(rows * columns):
        x = z[n]
        bend = number(_CUBIC) * x * x
        share = _sigmoid(factor * x * (one + bend))
        z[n] = x * share
        slopes[n] = share + x * share * (one - share) * factor * (one + number(3) * bend)


LOOPS = {loop.__name__: loop for loop in (tanh, silu, gelu, gelu_by_tanh)}
