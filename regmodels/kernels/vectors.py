"""Pointers and vector instructions for Numba, written with LLVM's builder.

A vector has 64 bytes on every processor, and LLVM splits it where the registers are narrower.
"""

import math
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_VECTOR_BYTES = 64
# A wide tile's sums fill half of the registers. A narrow tile has one vector, which may be partial.
WIDE_ROWS, NARROW_ROWS = 4, 8
WIDE_VECTORS = 4 if binding.get_host_cpu_features().get("avx512f") else 1

_INDEX, _LANE = ir.IntType(64), ir.IntType(32)


@intrinsic
def at(_: Any, numbers: Any, offset: Any) -> Any:
    """Point at an entry of a contiguous array, or so many entries past another pointer."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        is_array = isinstance(numbers, types.Array)
        start = context.make_array(numbers)(context, builder, given[0]).data if is_array else None
        return builder.gep(given[0] if start is None else start, [given[1]], inbounds=True)

    return types.CPointer(numbers.dtype)(numbers, types.int64), generate


@intrinsic
def like(_: Any, pointer: Any, number: Any) -> Any:
    """Convert a number to the type that `pointer` points at. Numba's own literals are float64."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return context.cast(builder, given[1], signature.args[1], pointer.dtype)

    return pointer.dtype(pointer, types.unliteral(number)), generate


@intrinsic
def lanes(_: Any, pointer: Any) -> Any:
    """Count the numbers of this type in one vector."""
    count = _VECTOR_BYTES * 8 // pointer.dtype.bitwidth
    return types.int64(pointer), lambda *_: _INDEX(count)


class _Vectors:
    """Emits operations on vectors of one floating-point type."""

    def __init__(self, context: Any, builder: Any, number: Any) -> None:
        self._builder, self._bytes = builder, number.bitwidth // 8
        self.lanes = _VECTOR_BYTES // self._bytes
        self.type = ir.VectorType(context.get_value_type(number), self.lanes)
        self._suffix = f"v{self.lanes}f{number.bitwidth}"

    def _call(self, name: str, result: Any, *given: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in given])
        function = cgutils.get_or_insert_function(self._builder.module, kind, name)
        return self._builder.call(function, given)

    def indices(self, values: Any) -> Any:
        return ir.Constant(ir.VectorType(_LANE, self.lanes), list(values))

    def repeated(self, number: Any) -> Any:
        empty = ir.VectorType(number.type, self.lanes)(None)
        first = self._builder.insert_element(empty, number, _LANE(0))
        return self._builder.shuffle_vector(first, empty, self.indices([0] * self.lanes))

    def mask(self, count: Any) -> Any:
        """Select the first `count` lanes."""
        limit = self.repeated(self._builder.trunc(count, _LANE))
        return self._builder.icmp_signed("<", self.indices(range(self.lanes)), limit)

    def _place(self, pointer: Any, offset: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(pointer, [offset]), self.type.as_pointer())

    def load(self, pointer: Any, offset: Any, mask: Any) -> Any:
        place, name = self._place(pointer, offset), f"llvm.masked.load.{self._suffix}.p0"
        return self._call(name, self.type, place, _LANE(self._bytes), mask, self.type(None))

    def store(self, vector: Any, pointer: Any, offset: Any, mask: Any) -> None:
        place, name = self._place(pointer, offset), f"llvm.masked.store.{self._suffix}.p0"
        self._call(name, ir.VoidType(), vector, place, _LANE(self._bytes), mask)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self._call(f"llvm.fmuladd.{self._suffix}", self.type, a, b, c)


def _clamped(builder: Any, number: int, count: Any) -> Any:
    """Return `number`, or the last index below `count` if that is smaller."""
    inside = builder.icmp_signed("<", _INDEX(number), count)
    return builder.select(inside, _INDEX(number), builder.sub(count, _INDEX(1)))


def _tile(height: int, width: int, is_partial: bool) -> Any:
    """Make the function that writes one tile of c = a·b, with all its sums held in registers.

    Entry (i, k) of a is at `i * a_row + k * a_step`. If fewer than `height` rows are left, the
    last is computed again in place of the missing ones.
    """

    def tile(
        _: Any, a: Any, a_row: Any, a_step: Any, b: Any, c: Any, rows: Any, depth: Any,
        columns: Any, stride: Any,
    ) -> Any:  # fmt: skip
        def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
            v = _Vectors(context, builder, signature.args[0].dtype)
            a, a_row, a_step, b, c, rows, depth, columns, stride = given
            mask = v.mask(columns if is_partial else _INDEX(v.lanes))
            own_rows = [_clamped(builder, row, rows) for row in range(height)]
            starts = [builder.gep(a, [builder.mul(row, a_row)]) for row in own_rows]
            offsets = [_INDEX(vector * v.lanes) for vector in range(width)]
            sums = [
                [cgutils.alloca_once_value(builder, v.type(None)) for _ in offsets] for _ in starts
            ]
            with cgutils.for_range(builder, depth) as k:
                b_row = builder.gep(b, [builder.mul(k.index, stride)])
                right = [v.load(b_row, offset, mask) for offset in offsets]
                for start, own in zip(starts, sums, strict=True):
                    entry = builder.gep(start, [builder.mul(k.index, a_step)])
                    left = v.repeated(builder.load(entry))
                    for vector, total in zip(right, own, strict=True):
                        builder.store(v.multiply_add(left, vector, builder.load(total)), total)
            for row, own in zip(own_rows, sums, strict=True):
                c_row = builder.gep(c, [builder.mul(row, stride)])
                for offset, total in zip(offsets, own, strict=True):
                    v.store(builder.load(total), c_row, offset, mask)

        index = types.int64
        return types.void(a, index, index, b, c, index, index, index, index), generate

    return intrinsic(tile)


wide_tile = _tile(WIDE_ROWS, WIDE_VECTORS, is_partial=False)
narrow_tile = _tile(NARROW_ROWS, 1, is_partial=True)


@intrinsic
def transpose_tile(
    _: Any, a: Any, a_row: Any, into: Any, into_row: Any, rows: Any, columns: Any
) -> Any:
    """Transpose up to one vector's worth of `rows` and `columns`, by interleaving its halves."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        v = _Vectors(context, builder, signature.args[0].dtype)
        a, a_row, into, into_row, rows, columns = given
        n, across, down = v.lanes, v.mask(columns), v.mask(rows)
        tile = [v.load(a, builder.mul(_clamped(builder, i, rows), a_row), across) for i in range(n)]
        zips = [v.indices(half + i // 2 + i % 2 * n for i in range(n)) for half in (0, n // 2)]
        for _ in range(int(math.log2(n))):
            pairs = zip(tile[: n // 2], tile[n // 2 :], strict=True)
            tile = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        # Columns past the last are written over it, so the true one must come after them.
        for column in reversed(range(n)):
            offset = builder.mul(_clamped(builder, column, columns), into_row)
            v.store(tile[column], into, offset, down)

    index = types.int64
    return types.void(a, index, into, index, index, index), generate
