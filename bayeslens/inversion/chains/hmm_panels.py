"""Vector-matrix products for the finite sweeps, with their sums held in vector registers.

A matrix is stored as *panels*: ``panels[p, i, w]`` is its entry in row ``i`` and column ``p * width + w``.
A product reads each panel once, from end to end. The loops are written with LLVM's vector types, which
suit any processor, because Numba keeps in memory a running sum whose length it does not know.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayeslens.jit import broadcast

_WIDTHS = (4, 8, 16, 32, 64)
_CACHE_LINE = _MOST_UNROLLED = 8


def aligned(*shape: int) -> Any:
    """An array of zeros that starts on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE)
    skip = -spare.ctypes.data // 8 % _CACHE_LINE
    return spare[skip : skip + size].reshape(shape)


def pack(matrices: Any) -> Any:
    """The panels of each of a stack of square matrices. The columns past the last are zero."""
    count, size, _ = matrices.shape
    width = next((width for width in _WIDTHS if width >= size), 32 if -size % 64 >= 32 else 64)
    panels = aligned(count, -(-size // width), size, width)
    for panel in range(panels.shape[1]):
        columns = matrices[:, :, panel * width : (panel + 1) * width]
        panels[:, panel, :, : columns.shape[2]] = columns
    return panels


def vectors(count: int, panels: Any) -> Any:
    """Rows that are long enough to take a product with these panels."""
    shape = count, panels.shape[1] * panels.shape[3]
    return aligned(*shape) if shape[1] > _MOST_UNROLLED else np.empty(shape)


def unrolling(size: int) -> tuple[int, ...]:
    """A tuple as long as a short vector, or else empty. Its length is known when the sweeps are compiled."""
    return (0,) * size if size <= _MOST_UNROLLED else ()


def _nearby(context: Any, row: Any, unrolled: Any) -> Any:
    """A scratch vector: ``row`` or, if unrolled, one on the stack, which the compiler keeps in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(row)(context, builder, values[0])
        if len(unrolled):
            room = cgutils.alloca_once(builder, ir.ArrayType(ir.DoubleType(), len(unrolled)))
            array.data = builder.bitcast(room, array.data.type)
        return array._getvalue()

    return row(row, unrolled), generate


nearby: Any = intrinsic(_nearby)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _terms(builder: Any, size: int, vector: Any, panels: Any, times: Callable[..., Any]) -> list[Any]:
    """For a short vector, each entry times its row of the matrix."""
    width = next(width for width in _WIDTHS if width >= size)
    lanes, index = ir.VectorType(ir.DoubleType(), 1 << (size - 1).bit_length()), ir.IntType(32)
    terms = []
    for i in range(size):
        row = builder.bitcast(builder.gep(panels.data, [index(i * width)]), lanes.as_pointer())
        everywhere = broadcast(builder, builder.load(builder.gep(vector.data, [index(i)])), lanes.count)
        terms.append(times(builder, everywhere, builder.load(row, align=8)))
    return terms


def _best_source(context: Any, vector: Any, panels: Any, state: Any, unrolled: Any) -> Any:
    """The first ``i`` with the largest ``vector[i] + matrix[i, state]``, for a short vector.

    It is found for every state and then looked up, so that a step need not wait for the one before.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = [context.make_array(kind)(context, builder, v) for kind, v in zip((vector, panels), values)]
        top, *others = _terms(builder, max(len(unrolled), 1), arrays[0], arrays[1], _add)
        sources = ir.VectorType(ir.IntType(64), top.type.count)
        best = sources(None)
        for i, term in enumerate(others, 1):
            is_better = builder.fcmp_ordered(">", term, top)
            best = builder.select(is_better, sources([i] * sources.count), best)
            top = builder.select(is_better, term, top)
        return builder.extract_element(best, values[2])

    return types.int64(vector, panels, types.int64, unrolled), generate


best_source: Any = intrinsic(_best_source)


def _product(zero: float, plus: Callable[..., Any], times: Callable[..., Any]) -> Any:
    """The compiled ``(vector, panels, out, unrolled)`` of one semiring, on contiguous arrays."""

    def emit(builder: Any, width: int, vector: Any, panels: Any, out: Any) -> None:
        lanes = ir.VectorType(ir.DoubleType(), width)
        count, size, _ = cgutils.unpack_tuple(builder, panels.shape)
        total = cgutils.alloca_once(builder, lanes)

        def lanes_at(array: Any, position: Any) -> Any:
            address = builder.gep(array.data, [builder.mul(position, position.type(width))])
            return builder.bitcast(address, lanes.as_pointer())

        with cgutils.for_range(builder, count) as panel:
            builder.store(lanes([zero] * width), total)
            with cgutils.for_range(builder, size) as i:
                everywhere = broadcast(builder, builder.load(builder.gep(vector.data, [i.index])), width)
                address = lanes_at(panels, builder.add(builder.mul(panel.index, size), i.index))
                row = builder.load(address, align=8)
                builder.store(plus(builder, builder.load(total), times(builder, everywhere, row)), total)
            builder.store(builder.load(total), lanes_at(out, panel.index), align=8)

    def pair(builder: Any, vector: Any, panels: Any, out: Any) -> None:
        """With two states, moving between lanes would cost more than it saves."""

        def entry(array: Any, position: int) -> Any:
            return builder.gep(array.data, [ir.IntType(32)(position)])

        a, b = (builder.load(entry(vector, i)) for i in range(2))
        for j in range(2):
            x, y = (builder.load(entry(panels, i * _WIDTHS[0] + j)) for i in range(2))
            builder.store(plus(builder, times(builder, a, x), times(builder, b, y)), entry(out, j))

    def unroll(builder: Any, size: int, vector: Any, panels: Any, out: Any) -> None:
        """The terms are summed in pairs, so that few additions wait for each other."""
        terms, index = _terms(builder, size, vector, panels, times), ir.IntType(32)
        while len(terms) > 1:
            terms = [*terms[2:], plus(builder, *terms[:2])]
        for j in range(size):
            builder.store(builder.extract_element(terms[0], index(j)), builder.gep(out.data, [index(j)]))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, v) for kind, v in zip(signature.args[:3], values)
        ]
        if size := len(signature.args[3]):
            return pair(builder, *arrays) if size == 2 else unroll(builder, size, *arrays)
        found = builder.extract_value(arrays[1].shape, 2)
        for width in _WIDTHS:
            with builder.if_then(builder.icmp_signed("==", found, found.type(width))):
                emit(builder, width, *arrays)

    @intrinsic
    def product(context: Any, vector: Any, panels: Any, out: Any, unrolled: Any) -> Any:
        if all(array.layout == "C" and array.dtype == types.float64 for array in (vector, panels, out)):
            return types.void(vector, panels, out, unrolled), generate
        return None

    return product


sum_product = _product(0.0, _add, _multiply)
"""``out[j] = Σ_i vector[i] matrix[i, j]``."""
max_sum = _product(-np.inf, _larger, _add)
"""``out[j] = max_i vector[i] + matrix[i, j]``."""
