"""The inner loops: one pairwise contraction of tensors in the arena.

``ring`` picks the arithmetic. None is sums of products, which Numba compiles apart from the other two:
on logarithms, ``LOG_SUM`` for when floats underflow, and ``LOG_MAX`` for most probable values.
"""

from __future__ import annotations

import math

from numba import uint64

from bayeslens.diagrams.elimination import Floats, Ints
from bayeslens.inversion.compiled.program import AXES, OFFSET, RANK, SIZE, TABULATED
from bayeslens.jit import REORDER, helper

LOG_SUM, LOG_MAX = range(2)
Ring = int | None

_LENGTH, _IN_C, _IN_A, _IN_B, _AT_C, _AT_A, _AT_B, _COUNTER = range(8)
"""The rows of the scratch array, which has ``TABULATED`` columns."""
_VECTOR = 8  # a run this long is worth a vectorised loop
_fast = helper(fastmath=REORDER)


@_fast
def add_product(total: float, a: float, b: float, ring: Ring) -> float:
    if ring is None:
        return total + a * b
    high, low = max(total, a + b), min(total, a + b)
    return high if ring == LOG_MAX or not low > high - 40 else high + math.log1p(math.exp(low - high))


@_fast
def _loops(tensors: Ints, axes: Ints, c: int, a: int, b: int, scratch: Ints) -> int:
    """Tabulate the loops, fastest first, as a length and a stride in each tensor. Returns their number.

    Neighbouring axes that the same tensors have become one loop.
    """
    i, j, k = AXES + tensors[a, RANK] - 1, AXES + tensors[b, RANK] - 1, AXES + tensors[c, RANK] - 1
    stride_a, stride_b, stride_c, count, previous = 1, 1, 1, 0, -1
    while i >= AXES or j >= AXES:
        ours, theirs = tensors[a, i] if i >= AXES else -1, tensors[b, j] if j >= AXES else -1
        axis = max(ours, theirs)
        in_a, in_b, in_c = ours == axis, theirs == axis, k >= AXES and tensors[c, k] == axis
        length, pattern = axes[axis, 0], in_a + 2 * in_b + 4 * in_c
        if pattern == previous and (count == 1 or scratch[_LENGTH, count - 1] * length <= 64):
            scratch[_LENGTH, count - 1] *= length
        else:
            scratch[_LENGTH, count], scratch[_IN_C, count] = length, stride_c * in_c
            scratch[_IN_A, count], scratch[_IN_B, count] = stride_a * in_a, stride_b * in_b
            count, previous = count + 1, pattern
        i, j, k = i - in_a, j - in_b, k - in_c
        stride_a *= length if in_a else 1
        stride_b *= length if in_b else 1
        stride_c *= length if in_c else 1
    return count


@_fast
def _runs(arena: Floats, scratch: Ints, block: int, c: int, a: int, b: int, ring: Ring) -> None:
    """For each tabulated offset, the fastest loop, in which every stride is 0 or 1 and ``a``'s is 1."""
    run, c_moves, b_moves = uint64(scratch[_LENGTH, 0]), scratch[_IN_C, 0], scratch[_IN_B, 0]
    for k in range(block):
        at_c, at_a, at_b = (
            uint64(c + scratch[_AT_C, k]),
            uint64(a + scratch[_AT_A, k]),
            uint64(b + scratch[_AT_B, k]),
        )
        if c_moves and b_moves:
            for i in range(run):
                arena[at_c + i] = add_product(arena[at_c + i], arena[at_a + i], arena[at_b + i], ring)
        elif c_moves:
            constant = arena[at_b]
            for i in range(run):
                arena[at_c + i] = add_product(arena[at_c + i], arena[at_a + i], constant, ring)
        elif b_moves:
            total = arena[at_c]
            for i in range(run):
                total = add_product(total, arena[at_a + i], arena[at_b + i], ring)
            arena[at_c] = total
        else:
            total, constant = arena[at_c], arena[at_b]
            for i in range(run):
                total = add_product(total, arena[at_a + i], constant, ring)
            arena[at_c] = total


@_fast
def contract(
    arena: Floats, tensors: Ints, axes: Ints, c: int, a: int, b: int, cost: int, scratch: Ints, ring: Ring
) -> None:
    """``c = Σ a · b``, as three nested loops: an odometer, a table of offsets and, if it is long, a run."""
    if tensors[a, RANK] == 0 or (
        tensors[b, RANK] and tensors[b, AXES + tensors[b, RANK] - 1] > tensors[a, AXES + tensors[a, RANK] - 1]
    ):
        a, b = b, a
    loops = _loops(tensors, axes, c, a, b, scratch)
    at_c, at_a, at_b = tensors[c, OFFSET], tensors[a, OFFSET], tensors[b, OFFSET]
    for i in range(uint64(tensors[c, SIZE])):
        arena[uint64(at_c) + i] = 0.0 if ring is None else -math.inf
    vectorised = loops > 0 and scratch[_LENGTH, 0] >= _VECTOR
    outer, block = int(vectorised), 1
    scratch[_AT_C, 0], scratch[_AT_A, 0], scratch[_AT_B, 0] = 0, 0, 0
    while (
        outer < loops
        and block * block < 4 * cost
        and block < 128
        and block * scratch[_LENGTH, outer] <= TABULATED
    ):
        step_c, step_a, step_b = scratch[_IN_C, outer], scratch[_IN_A, outer], scratch[_IN_B, outer]
        for k in range(block, block * scratch[_LENGTH, outer]):
            here, back = uint64(k), uint64(k - block)
            scratch[_AT_C, here] = scratch[_AT_C, back] + step_c
            scratch[_AT_A, here] = scratch[_AT_A, back] + step_a
            scratch[_AT_B, here] = scratch[_AT_B, back] + step_b
        outer, block = outer + 1, block * scratch[_LENGTH, outer]
    for loop in range(outer, loops):
        scratch[_COUNTER, loop] = 0
    while True:
        if vectorised:
            _runs(arena, scratch, block, at_c, at_a, at_b, ring)
        else:
            for k in range(block):
                to = uint64(at_c + scratch[_AT_C, k])
                left, right = arena[uint64(at_a + scratch[_AT_A, k])], arena[uint64(at_b + scratch[_AT_B, k])]
                arena[to] = add_product(arena[to], left, right, ring)
        loop = outer
        while loop < loops and scratch[_COUNTER, loop] == scratch[_LENGTH, loop] - 1:
            steps, scratch[_COUNTER, loop] = scratch[_COUNTER, loop], 0
            at_c, at_a = at_c - steps * scratch[_IN_C, loop], at_a - steps * scratch[_IN_A, loop]
            at_b, loop = at_b - steps * scratch[_IN_B, loop], loop + 1
        if loop >= loops:
            return
        scratch[_COUNTER, loop] += 1
        at_c, at_a, at_b = (
            at_c + scratch[_IN_C, loop],
            at_a + scratch[_IN_A, loop],
            at_b + scratch[_IN_B, loop],
        )
