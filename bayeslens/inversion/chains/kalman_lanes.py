"""Eight floats at a time, for Numba.

Loops over a handful of numbers are too short for the compiler to vectorise, and too short for BLAS. So
the Kalman kernels pad their rows to a multiple of ``WIDTH`` and say what is a vector. LLVM maps these
vectors to whatever registers the machine has, and one compilation serves every dimension.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from bayeslens.functors.gauss.roots import Floats
from bayeslens.jit import broadcast

WIDTH = 8
_DOUBLE, _INT = ir.DoubleType(), ir.IntType(64)
_VECTOR, _POSITIONS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(_INT, WIDTH)(list(range(WIDTH)))


class Block(NamedTuple):
    """A matrix in memory: its corner, and the floats from one row to the next. Nothing checks bounds."""

    address: int
    stride: int

    @staticmethod
    def of(array: Floats) -> Block:
        """The rows of a contiguous array, which must outlive the block."""
        return Block(array.ctypes.data, array.shape[-1])


def padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


class Arena:
    """Owns scratch blocks. They begin as zeros, on whole cache lines, with spare rows to a multiple of 8."""

    def __init__(self) -> None:
        self.arrays: dict[Block, Floats] = {}

    def block(self, rows: int, columns: int) -> Block:
        shape = padded(rows), padded(columns) | WIDTH  # an odd number of lines spreads rows over the cache
        memory = np.zeros(shape[0] * shape[1] + WIDTH)
        skip = -memory.ctypes.data // 8 % WIDTH
        array = memory[skip : skip - WIDTH].reshape(shape)
        self.arrays[block := Block.of(array)] = array
        return block


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        super().__init__(manager, front, _VECTOR)


_LANES, _REAL, _INDEX = _Lanes(), types.float64, types.int64
_BLOCK = types.NamedUniTuple(_INDEX, 2, Block)


def _instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes an intrinsic of a function that takes LLVM's builder and values."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else value

        typed = result(*arguments), generate
        typers = [
            lambda context, a: typed,
            lambda context, a, b: typed,
            lambda context, a, b, c: typed,
            lambda context, a, b, c, d: typed,
        ]
        return intrinsic(typers[len(arguments) - 1])

    return decorate


def _address(builder: Any, block: Any, row: Any, column: Any) -> Any:
    entry = builder.add(builder.mul(row, builder.extract_value(block, 1)), column)
    return builder.add(builder.extract_value(block, 0), builder.mul(entry, _INT(8)))


def _pointer(builder: Any, block: Any, row: Any, column: Any, kind: Any) -> Any:
    return builder.inttoptr(_address(builder, block, row, column), kind.as_pointer())


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


@_instruction(_BLOCK, _BLOCK, _INDEX, _INDEX)
def corner(builder: Any, block: Any, row: Any, column: Any) -> Any:
    """The block that begins at this entry."""
    return builder.insert_value(block, _address(builder, block, row, column), 0)


@_instruction(_REAL, _BLOCK, _INDEX, _INDEX)
def get(builder: Any, block: Any, row: Any, column: Any) -> Any:
    return builder.load(_pointer(builder, block, row, column, _DOUBLE))


@_instruction(types.none, _BLOCK, _INDEX, _INDEX, _REAL)
def put(builder: Any, block: Any, row: Any, column: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, block, row, column, _DOUBLE))


@_instruction(_INDEX, _BLOCK, _INDEX, _INDEX)
def get_index(builder: Any, block: Any, row: Any, column: Any) -> Any:
    return builder.load(_pointer(builder, block, row, column, _INT))


@_instruction(types.none, _BLOCK, _INDEX, _INDEX, _INDEX)
def put_index(builder: Any, block: Any, row: Any, column: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, block, row, column, _INT))


@_instruction(_LANES, _BLOCK, _INDEX, _INDEX)
def load(builder: Any, block: Any, row: Any, column: Any) -> Any:
    return builder.load(_pointer(builder, block, row, column, _VECTOR), align=8)


@_instruction(types.none, _BLOCK, _INDEX, _INDEX, _LANES)
def store(builder: Any, block: Any, row: Any, column: Any, lanes: Any) -> None:
    builder.store(lanes, _pointer(builder, block, row, column, _VECTOR), align=8)


@_instruction(_LANES, _REAL)
def splat(builder: Any, value: Any) -> Any:
    return broadcast(builder, value, WIDTH)


@_instruction(_LANES, _REAL, _LANES)
def times(builder: Any, weight: Any, lanes: Any) -> Any:
    return builder.fmul(broadcast(builder, weight, WIDTH), lanes)


@_instruction(_LANES, _LANES, _REAL, _LANES)
def plus(builder: Any, total: Any, weight: Any, lanes: Any) -> Any:
    """``total + weight * lanes``."""
    return _call(builder, "fmuladd", broadcast(builder, weight, WIDTH), lanes, total)


@_instruction(_LANES, _LANES)
def size(builder: Any, lanes: Any) -> Any:
    return _call(builder, "fabs", lanes)


@_instruction(_LANES, _LANES, _LANES)
def larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_instruction(_LANES, _LANES, _LANES, _LANES)
def unless_below(builder: Any, lanes: Any, measure: Any, floor: Any) -> Any:
    """``lanes``, with zero where ``measure < floor``."""
    return builder.select(builder.fcmp_ordered("<", measure, floor), _VECTOR(None), lanes)


@_instruction(_LANES, _LANES, _INDEX)
def from_lane(builder: Any, lanes: Any, position: Any) -> Any:
    """``lanes``, with zero before the position."""
    return builder.select(
        builder.icmp_signed("<", _POSITIONS, broadcast(builder, position, WIDTH)), _VECTOR(None), lanes
    )


@_instruction(_LANES, _LANES, _INDEX)
def with_one(builder: Any, lanes: Any, position: Any) -> Any:
    """``lanes``, with 1 at the position if there is such a lane."""
    here = builder.icmp_signed("==", _POSITIONS, broadcast(builder, position, WIDTH))
    return builder.select(here, _VECTOR([1.0] * WIDTH), lanes)


@_instruction(types.boolean, _LANES, _LANES)
def any_above(builder: Any, lanes: Any, ceiling: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", lanes, ceiling), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))
