"""Running a program on one block of rows of evidence.

Each tensor has bounds on its positive entries, and the logarithm of a factor that was taken out of it.
The bounds are carried along for free. Only when they are too loose to rule out underflow is a tensor
scanned and rescaled; if underflow still cannot be ruled out the run stops, to be redone on logarithms.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from bayeslens.diagrams.elimination import Floats, Ints
from bayeslens.inversion.compiled.contract import LOG_MAX, Ring, contract
from bayeslens.inversion.compiled.flat import MEMBERS, TABLE, Flat
from bayeslens.inversion.compiled.program import (
    AXES,
    BOUNDS,
    CONTRACT,
    COST,
    COUNT,
    EVIDENCE,
    INDICATE,
    KIND,
    LEFT,
    LOAD,
    OFFSET,
    ONE,
    RANK,
    RIGHT,
    SIZE,
    TABULATED,
    TARGET,
    WEIGHED,
    Program,
)
from bayeslens.jit import REORDER, compiled, helper, inlined, lean

DONE, UNDERFLOW = -1, -2
_LOW, _HIGH, _SCALE = range(BOUNDS)
_LEAST, _MOST = 1e-300, 1e100
_INTENSITY = 4  # the products for each entry at which it pays to rearrange tensors into matrices
_LONG = 8  # the length from which an axis with all its states is loaded as one strided run
_fast = helper(fastmath=REORDER)


class Block(NamedTuple):
    """The evidence and the results. Rows of evidence run along the last axis of each."""

    codes: Ints
    """The position of each variable's observed outcome, or UNOBSERVED, or WEIGHED."""
    weights: Floats
    """From ``Flat.first``, the likelihoods of the variables that are weighed. None is above 1."""
    states: Ints
    """The outcomes that each variable has left, from ``Flat.first``."""
    slots: Ints
    """Where each variable's marginal starts in ``out``."""
    out: Floats
    """Zeros, to be filled with marginals (their logarithms, in a ring). The last is the log evidence."""
    counts: Floats
    """Expected counts, laid out as ``Flat.tables``."""


@_fast
def _rescale(arena: Floats, tensors: Ints, bounds: Floats, tensor: int, ring: Ring) -> None:
    """Bring the largest entry near 1, and make the bounds tight."""
    entries = arena[tensors[tensor, OFFSET] : tensors[tensor, OFFSET] + tensors[tensor, SIZE]]
    if ring is None:
        bits = entries.view(np.int64)  # floats that are not negative are ordered as their bits are
        least, most = uint64(2**63), 0
        for i in range(len(bits)):
            least, most = min(least, uint64(bits[i] - 1)), max(most, bits[i])
        if most:
            exponent = (most >> 52) - 1022
            factor = math.ldexp(1.0, -exponent)
            for i in range(len(entries)):
                entries[i] *= factor
            bounds[tensor, _LOW] = math.ldexp(1.0, int(np.int64(least >> uint64(52))) - 1023 - exponent)
            bounds[tensor, _SCALE] += exponent * math.log(2.0)
        else:
            bounds[tensor, _LOW] = 1.0
        bounds[tensor, _HIGH] = 1.0
    else:
        top = -math.inf
        for i in range(len(entries)):
            top = max(top, entries[i])
        if top > -math.inf:
            for i in range(len(entries)):
                entries[i] -= top
            bounds[tensor, _SCALE] += top


@_fast
def _lanes_of(tensors: Ints, axes: Ints, tensor: int) -> int:
    rank = tensors[tensor, RANK]
    return axes[-1, 0] if rank and tensors[tensor, AXES + rank - 1] == len(axes) - 1 else 1


@inlined
def _locate(
    flat: Flat,
    program: Program,
    block: Block,
    tensor: int,
    factor: int,
    row: int,
    index: Ints,
    bases: Ints,
    loading: bool,
) -> tuple[int, int]:
    """Entry ``i`` in lane ``l`` is ``tables[index[i] + bases[l]]``.

    When ``loading`` one lane, a long and whole last axis is left out. Returns its length, or 1, and stride.
    """
    tensors, axes, members, codes = program.tensors, program.axes, flat.members, block.codes
    start, stop = flat.factors[factor, MEMBERS], flat.factors[factor + 1, MEMBERS]
    lanes, count, free, run, step = _lanes_of(tensors, axes, tensor), 1, 0, 1, 0
    index[0] = flat.factors[factor, TABLE]
    for column in range(AXES + tensors[tensor, RANK] - 1 - (lanes > 1), AXES - 1, -1):
        length, variable, member = axes[tensors[tensor, column], 0], axes[tensors[tensor, column], 1], start
        while members[member, 0] != variable:
            member += 1
        first, free = flat.first[variable], free + 1
        if loading and lanes == free == 1 and _LONG <= length == flat.first[variable + 1] - first:
            run, step = length, members[member, 1]
            continue
        for k in range(length - 1, -1, -1):
            shift = block.states[first + k] * members[member, 1]
            for i in range(uint64(count)):
                index[uint64(k * count) + i] = index[i] + shift
        count *= length
    for lane in range(lanes):
        bases[lane] = 0
    for member in range(start, stop if free < stop - start else start):
        variable, is_free = members[member, 0], False
        for column in range(AXES, AXES + free):
            is_free |= axes[tensors[tensor, column], 1] == variable
        only, stride, last = block.states[flat.first[variable]], members[member, 1], codes.shape[1] - 1
        for lane in range(0 if is_free else lanes):
            code = codes[variable, uint64(min(row + lane, last))]
            bases[lane] += stride * (code if code >= 0 else only)
    return run, step


@inlined
def _load(
    tables: Floats,
    arena: Floats,
    at: int,
    index: Ints,
    count: int,
    bases: Ints,
    lanes: int,
    run: int,
    step: int,
) -> None:
    if run > 1:
        for i in range(count // run):
            to, source = uint64(at + i * run), uint64(index[i] + bases[0])
            for k in range(uint64(run)):
                arena[to + k] = tables[source + k * uint64(step)]
    elif lanes == 1:
        base = bases[0]
        for i in range(uint64(count)):
            arena[uint64(at) + i] = tables[uint64(index[i] + base)]
    else:
        for i in range(count):
            to, base = uint64(at + i * lanes), index[i]
            for lane in range(uint64(lanes)):
                arena[to + lane] = tables[uint64(bases[lane] + base)]


@_fast
def _make_safe(arena: Floats, tensors: Ints, bounds: Floats, a: int, b: int, ring: Ring) -> bool:
    """Rescale two tensors if their product could leave the range of floats. False if it still could."""
    low, high = bounds[a, _LOW] * bounds[b, _LOW], bounds[a, _HIGH] * bounds[b, _HIGH]
    if (low > _LEAST and high < _MOST) if ring is None else ring == LOG_MAX:
        return True
    for tensor in (a, b):
        if tensor != ONE:
            _rescale(arena, tensors, bounds, tensor, ring)
    return ring is not None or bounds[a, _LOW] * bounds[b, _LOW] > _LEAST


@_fast
def _normalise(
    arena: Floats, tensors: Ints, bounds: Floats, a: int, lanes: int, totals: Floats, ring: Ring
) -> bool:
    """Fill ``totals`` with the factor, in the ring, that makes each lane of a tensor a distribution."""
    start, count = tensors[a, OFFSET], tensors[a, SIZE] // lanes
    if ring is not None or bounds[a, _LOW] < _LEAST * bounds[a, _HIGH] * count:
        _rescale(arena, tensors, bounds, a, ring)
        if ring is None and bounds[a, _LOW] < _LEAST:
            return False
    for lane in range(uint64(lanes)):
        totals[lane] = 0.0
    for i in range(count):
        for lane in range(uint64(lanes)):
            entry = arena[uint64(start + i * lanes) + lane]
            totals[lane] += entry if ring is None else math.exp(entry)
    for lane in range(uint64(lanes)):
        total = totals[lane] if totals[lane] > 0 else 1.0
        totals[lane] = 1.0 / total if ring is None else -math.log(total)
    return True


@_fast
def _write(entries: Floats, totals: Floats, lanes: int, out: Floats, ring: Ring) -> None:
    """One outcome's probability in each row. A tensor with one lane serves all the rows."""
    if lanes == 1:
        for lane in range(len(out)):
            out[lane] = entries[0] * totals[0] if ring is None else entries[0] + totals[0]
    else:
        for lane in range(len(out)):
            out[lane] = entries[lane] * totals[lane]


@compiled(fastmath=REORDER, **lean())
def run(
    arrays: Any, listing: Any, data: Any, arena: Floats, row: int, line: int, large: int, ring: Ring
) -> int:
    """Run from ``line`` on the rows from ``row``, given the fields of a Flat, a Program and a Block.

    Returns DONE, UNDERFLOW, or the line of a contraction that is ``large`` and suits BLAS, which the caller
    must do before going on from the next line. In a ring there is one row at a time.
    """
    flat, program, block = Flat(*arrays), Program(*listing), Block(*data)
    tensors, code, axes, codes, out = program.tensors, program.code, program.axes, block.codes, block.out
    width, rows = axes[-1, 0], min(axes[-1, 0], codes.shape[1] - row)
    spare, stop = arena[int(program.arena) :], BOUNDS * len(tensors)
    bounds, totals = spare[:stop].reshape((len(tensors), BOUNDS)), spare[stop:]
    whole = spare[stop + width :].view(np.int64)
    scratch, bases, index = (
        whole[: 8 * TABULATED].reshape((8, TABULATED)),
        whole[8 * TABULATED :],
        whole[8 * TABULATED + width :],
    )
    one, zero = (1.0, 0.0) if ring is None else (0.0, -math.inf)
    arena[0], bounds[ONE, _LOW], bounds[ONE, _HIGH], bounds[ONE, _SCALE] = one, 1.0, 1.0, 0.0
    for at in range(line, len(code)):
        kind, c, a, b, cost = (
            code[at, KIND],
            code[at, TARGET],
            code[at, LEFT],
            code[at, RIGHT],
            code[at, COST],
        )
        if kind == CONTRACT:
            if not _make_safe(arena, tensors, bounds, a, b, ring):
                return UNDERFLOW
            bounds[c, _LOW] = bounds[a, _LOW] * bounds[b, _LOW]
            bounds[c, _HIGH] = bounds[a, _HIGH] * bounds[b, _HIGH] * cost / tensors[c, SIZE]
            bounds[c, _SCALE] = bounds[a, _SCALE] + bounds[b, _SCALE]
            if cost >= max(large, _INTENSITY * (tensors[a, SIZE] + tensors[b, SIZE] + tensors[c, SIZE])):
                return at
            contract(arena, tensors, axes, c, a, b, cost, scratch, ring)
            continue
        tensor = c if kind in (LOAD, INDICATE) else a
        start, lanes = tensors[tensor, OFFSET], _lanes_of(tensors, axes, tensor)
        count, moves = tensors[tensor, SIZE] // lanes, int(lanes > 1)
        length = step = 0
        if kind in (LOAD, COUNT):
            length, step = _locate(flat, program, block, tensor, b, row, index, bases, kind == LOAD)
        if kind == LOAD:
            _load(flat.tables, arena, start, index, count, bases, lanes, length, step)
            bounds[c, _LOW], bounds[c, _HIGH], bounds[c, _SCALE] = flat.least[b], 1.0, 0.0
        elif kind == INDICATE:
            bounds[c, _LOW], bounds[c, _HIGH], bounds[c, _SCALE] = 1.0, 1.0, 0.0
            for k in range(count):
                weight, first = one, flat.first[b]
                if codes[b, row] == WEIGHED:
                    weight = block.weights[first + block.states[first + k]]
                    bounds[c, _LOW] = min(bounds[c, _LOW], weight if weight > 0 else 1.0)
                for lane in range(lanes):
                    seen = codes[b, row + min(lane, rows - 1)]
                    arena[start + k * lanes + lane] = weight if seen < 0 or seen == k else zero
        elif kind == EVIDENCE:
            for lane in range(rows):
                entry = arena[start + lane * moves]
                out[-1, row + lane] = bounds[a, _SCALE] + (math.log(entry) if ring is None else entry)
        elif kind != COUNT and a == ONE:  # a variable that is observed, or has one outcome left
            for lane in range(row, row + rows):
                out[
                    block.slots[b] + (codes[b, lane] if codes[b, lane] >= 0 else block.states[flat.first[b]]),
                    lane,
                ] = one
        elif not _normalise(arena, tensors, bounds, a, lanes, totals, ring):
            return UNDERFLOW
        elif kind == COUNT:
            for k in range(count):
                for lane in range(rows):
                    entry, total = arena[start + k * lanes + lane * moves], totals[lane * moves]
                    block.counts[index[k] + bases[lane * moves]] += (
                        entry * total if ring is None else math.exp(entry + total)
                    )
        else:
            for k in range(count):
                slot = block.slots[b] + block.states[flat.first[b] + k]
                _write(arena[start + k * lanes :], totals, lanes, out[slot][row : row + rows], ring)
    return DONE


@compiled()
def trace_back(tensors: Ints, code: Ints, axes: Ints, arena: Floats, variables: int) -> Ints:
    """After a run in ``LOG_MAX``: which of its remaining outcomes each variable has at the maximum."""
    chosen, open_axes = np.full(len(axes), -1), np.empty(2 * tensors.shape[1], np.int64)
    for line in range(len(code) - 1, -1, -1):
        if code[line, KIND] != CONTRACT:
            continue
        pair, count, choices = (code[line, LEFT], code[line, RIGHT]), 0, 1
        for tensor in pair:
            for column in range(AXES, AXES + tensors[tensor, RANK]):
                axis = tensors[tensor, column]
                if chosen[axis] < 0:
                    chosen[axis], open_axes[count], count, choices = (
                        0,
                        axis,
                        count + 1,
                        choices * axes[axis, 0],
                    )
        best, top = 0, -math.inf
        for trial in range(choices + 1):  # the last trial repeats the best
            rest, score = trial if trial < choices else best, 0.0
            for k in range(count):
                rest, chosen[open_axes[k]] = divmod(rest, axes[open_axes[k], 0])
            for tensor in pair:
                at = 0
                for column in range(AXES, AXES + tensors[tensor, RANK]):
                    at = at * axes[tensors[tensor, column], 0] + chosen[tensors[tensor, column]]
                score += arena[tensors[tensor, OFFSET] + at]
            if score > top:
                best, top = trial, score
    outcomes = np.zeros(variables, np.int64)
    for axis in range(len(axes) - 1):
        outcomes[axes[axis, 1]] = chosen[axis]
    return outcomes
