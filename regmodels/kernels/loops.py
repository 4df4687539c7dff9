"""Compiles plain Python loops one by one, for the compiled step to call by their addresses.

So an activation or a regularizer is compiled only if it is used, and the step need not know of it.
A loop takes a matrix to change, as its flat rows, a second one of the same size, the numbers of
rows and of columns, and one number.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from regmodels.kernels.arithmetic import OPTIONS


def address_of(loop: Callable[..., None], dtype: np.dtype[Any]) -> int:
    """Compile `loop` for numbers of this type, or read it from Numba's cache."""
    return int(_compiled(loop, dtype).address)


# The machine code lasts only as long as its object.
@functools.cache
def _compiled(loop: Callable[..., None], dtype: np.dtype[Any]) -> Any:
    number = numba.from_dtype(dtype)
    pointer = types.CPointer(number)
    signature = types.void(pointer, pointer, types.int64, types.int64, number)
    with contextlib.suppress(RuntimeError):  # There may be no folder that Numba can write to.
        return numba.cfunc(signature, cache=True, **OPTIONS)(loop)
    return numba.cfunc(signature, **OPTIONS)(loop)


@intrinsic
def call(_: Any, address: Any, matrix: Any, other: Any, rows: Any, columns: Any, value: Any) -> Any:
    """Call the loop at `address`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in given[1:]])
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), given[1:])

    return types.void(types.int64, matrix, other, types.int64, types.int64, matrix.dtype), generate
