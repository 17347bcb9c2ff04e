"""Householder reflections ``WIDTH`` at a time, so that the columns after them are read twice for them all.

A reflection is ``x ↦ x + scale · normal (normal · x)``. As in LAPACK, the normals are first left in the
columns that they cleared. Each takes its column to the largest entry, which keeps small sources accurate.
"""

from __future__ import annotations

import math

from bayeslens.functors.gauss.roots import SMALLEST
from bayeslens.inversion.chains.kalman_blocks import store_four, swap
from bayeslens.inversion.chains.kalman_lanes import (
    WIDTH,
    Block,
    any_above,
    corner,
    from_lane,
    get,
    get_index,
    load,
    plus,
    put,
    put_index,
    size,
    splat,
    store,
    times,
)
from bayeslens.jit import inlined, inner

_ROW_BITS = 2**20 - 1
_SIZE_BITS = 2**63 - 1 - _ROW_BITS
"""Floats are ordered in size as their bits are, so one integer can hold an entry's size and its row."""
_TOTAL, _SCALES, _SIGNS = range(1, 4)
"""Rows of ``notes``. Row 0 gets the column of each pivot."""


@inlined
def _factorise(
    panel: Block, normals: Block, notes: Block, top: int, stop: int, start: int, width: int
) -> int:
    """Reduce the panel's own columns, swap whole rows, and return the rank so far."""
    store(notes, _SCALES, 0, splat(0.0))
    rank = top
    for k in range(WIDTH):
        a = b = c = d = splat(0.0)
        largest = 0
        for row in range(rank, stop):
            a, b, c, d = b, c, d, plus(a, get(panel, row, k), load(panel, row, 0))
            largest = max(largest, get_index(panel, row, k) & _SIZE_BITS | row)
        total = plus(plus(a, 1.0, b), 1.0, plus(c, 1.0, d))
        store(notes, _TOTAL, 0, total)
        norm, best = math.sqrt(get(notes, _TOTAL, k)), largest & _ROW_BITS
        if norm < SMALLEST:
            continue
        first, own = get(panel, best, k), load(panel, best, 0)
        for column in range(0, width, WIDTH):
            swap(panel, rank, best, column)
        lead, scale = math.copysign(norm, first), -1.0 / (norm * (norm + abs(first)))
        change = from_lane(times(scale, plus(total, lead, own)), k + 1)
        for row in range(rank + 1, stop):
            store(panel, row, 0, plus(load(panel, row, 0), get(panel, row, k), change))
        store(panel, rank, 0, from_lane(times(1.0 / norm, total), k))
        store(normals, rank, 0, plus(own, -1.0, from_lane(own, k)))
        put(normals, rank, k, first + lead)
        put(notes, _SCALES, k, scale)
        put(notes, _SIGNS, rank - top, -math.copysign(1.0, first))
        put_index(notes, 0, rank, start + k)
        rank += 1
    for row in range(rank, stop):
        store(normals, row, 0, load(panel, row, 0))
        store(panel, row, 0, splat(0.0))
    return rank


@inner(forceinline=True)
def _project(out: Block, normals: Block, lanes: Block, rows: int) -> None:
    """The product of ``WIDTH`` columns with each of as many normals, a row for each."""
    a = b = c = d = e = f = g = h = splat(0.0)
    for row in range(rows):
        x, at = load(lanes, row, 0), corner(normals, row, 0)
        a, b, c = plus(a, get(at, 0, 0), x), plus(b, get(at, 0, 1), x), plus(c, get(at, 0, 2), x)
        d, e, f = plus(d, get(at, 0, 3), x), plus(e, get(at, 0, 4), x), plus(f, get(at, 0, 5), x)
        g, h = plus(g, get(at, 0, 6), x), plus(h, get(at, 0, 7), x)
    store_four(out, a, b, c, d)
    store_four(corner(out, 4, 0), e, f, g, h)


@inner()
def reduce_panel(
    root: Block, spare: Block, notes: Block, top: int, rows: int, start: int, columns: int
) -> int:
    """Reduce the ``WIDTH`` columns from ``start``, below row ``top``. Returns the rank so far.

    ``spare`` is scratch, with as many rows, and at least ``2 * WIDTH`` each way. Padding must be zero.
    """
    panel, stop = corner(root, 0, start), rows
    while stop > top and not any_above(size(load(panel, stop - 1, 0)), splat(0.0)):
        stop -= 1
    rank = _factorise(panel, spare, notes, top, stop, start, columns - start)
    normals, overlaps, along = corner(spare, top, 0), corner(spare, 0, WIDTH), corner(spare, WIDTH, WIDTH)
    if start + WIDTH < columns:
        _project(overlaps, normals, normals, stop - top)
    for column in range(start + WIDTH, columns, WIDTH):
        lanes = corner(root, top, column)
        _project(along, normals, lanes, stop - top)
        for k in range(WIDTH):
            total = load(along, k, 0)
            for j in range(k):
                total = plus(total, get(overlaps, k, j), load(along, j, 0))
            store(along, k, 0, times(get(notes, _SCALES, k), total))
        a, b, c, d = load(along, 0, 0), load(along, 1, 0), load(along, 2, 0), load(along, 3, 0)
        e, f, g, h = load(along, 4, 0), load(along, 5, 0), load(along, 6, 0), load(along, 7, 0)
        for row in range(stop - top):
            x, at = load(lanes, row, 0), corner(normals, row, 0)
            x = plus(plus(x, get(at, 0, 0), a), get(at, 0, 1), b)
            x = plus(plus(x, get(at, 0, 2), c), get(at, 0, 3), d)
            x = plus(plus(x, get(at, 0, 4), e), get(at, 0, 5), f)
            store(lanes, row, 0, plus(plus(x, get(at, 0, 6), g), get(at, 0, 7), h))
        for k in range(rank - top):
            store(lanes, k, 0, times(get(notes, _SIGNS, k), load(lanes, k, 0)))
    return rank
