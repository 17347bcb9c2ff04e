"""Compiled copies and products of blocks.

Here a root is transposed: it has a row for each source and a column for each variable.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeslens.functors.gauss.roots import SMALLEST
from bayeslens.inversion.chains.kalman_lanes import (
    WIDTH,
    Block,
    any_above,
    corner,
    get,
    load,
    plus,
    put,
    size,
    splat,
    store,
    unless_below,
)
from bayeslens.jit import inner

ONE: Any = np.int64(1)
"""Numba compiles a function again for each literal that it is called with, but not for this."""


@inner(forceinline=True)
def copy_row(out: Block, block: Block, columns: int) -> None:
    """Exactly these entries, so either block may be unpadded."""
    whole = columns - (columns & (WIDTH - 1))
    for column in range(0, whole, WIDTH):
        store(out, 0, column, load(block, 0, column))
    for rest in range(columns & (WIDTH - 1)):
        put(out, 0, whole + rest, get(block, 0, whole + rest))


@inner(forceinline=True)
def copy(out: Block, block: Block, rows: int, columns: int) -> None:
    for row in range(rows):
        copy_row(corner(out, row, 0), corner(block, row, 0), columns)


@inner()
def move(out: Block, block: Block, rows: int, columns: int) -> None:
    """Copy a padded root, without entries so small that their squares underflow."""
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            lanes = load(block, row, column)
            store(out, row, column, unless_below(lanes, size(lanes), splat(SMALLEST)))


@inner()
def clear(out: Block, rows: int, columns: int) -> None:
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            store(out, row, column, splat(0.0))


@inner()
def sizes(out: Block, block: Block, rows: int, columns: int) -> None:
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            store(out, row, column, size(load(block, row, column)))


@inner()
def exceeds(block: Block, ceilings: Block, rows: int, columns: int) -> bool:
    """Whether any entry is larger in size than its column's ceiling."""
    found = False
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            found |= any_above(size(load(block, row, column)), load(ceilings, 0, column))
    return found


@inner(forceinline=True)
def apply(out: Block, offset: Block, vector: Block, matrix: Block, length: int, columns: int) -> None:
    """``offset + vector @ matrix``, for single rows."""
    for column in range(0, columns, WIDTH):
        total = load(offset, 0, column)
        for k in range(length):
            total = plus(total, get(vector, 0, k), load(matrix, k, column))
        store(out, 0, column, total)


@inner()
def multiply(out: Block, left: Block, step: int, right: Block, n: int, columns: int) -> None:
    """``left @ right``, where ``left`` is n × n with columns ``step`` apart. It writes rows in fours."""
    for column in range(0, columns, 2 * WIDTH):
        other = column + WIDTH
        for row in range(0, n, 4):
            a = b = c = d = e = f = g = h = splat(0.0)
            for k in range(n):
                at, near = corner(left, row, k * step), load(right, k, column)
                a, b = plus(a, get(at, 0, 0), near), plus(b, get(at, 1, 0), near)
                c, d = plus(c, get(at, 2, 0), near), plus(d, get(at, 3, 0), near)
                if other < columns:
                    far = load(right, k, other)
                    e, f = plus(e, get(at, 0, 0), far), plus(f, get(at, 1, 0), far)
                    g, h = plus(g, get(at, 2, 0), far), plus(h, get(at, 3, 0), far)
            store_four(corner(out, row, column), a, b, c, d)
            if other < columns:
                store_four(corner(out, row, other), e, f, g, h)


@inner(forceinline=True)
def store_four(out: Block, a: Any, b: Any, c: Any, d: Any) -> None:
    store(out, 0, 0, a)
    store(out, 1, 0, b)
    store(out, 2, 0, c)
    store(out, 3, 0, d)


@inner()
def covariance(out: Block, root: Block, n: int) -> None:
    multiply(out, Block(root.address, ONE), root.stride, root, n, n)


@inner()
def product_terms(out: Block, left: Block, right: Block, rows: int, n: int, columns: int) -> None:
    """``|left| @ |right|``, where ``left`` has n columns."""
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            total = splat(0.0)
            for k in range(n):
                total = plus(total, abs(get(left, row, k)), size(load(right, k, column)))
            store(out, row, column, total)


@inner(forceinline=True)
def swap(block: Block, one: int, other: int, column: int) -> None:
    kept = load(block, one, column)
    store(block, one, column, load(block, other, column))
    store(block, other, column, kept)
