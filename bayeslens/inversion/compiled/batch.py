"""Many rows of evidence on the compiled path."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayeslens.diagrams.elimination import COMPILED_EFFORT, Floats, Ints
from bayeslens.inversion.compiled.engine import (
    PLANNING,
    arena_for,
    execute,
    program_for,
    programs_for,
    solve_row,
)
from bayeslens.inversion.compiled.flat import NOTHING, Network
from bayeslens.inversion.compiled.program import ALWAYS, COUNTS, HIDDEN, SOMETIMES, UNOBSERVED, Program
from bayeslens.inversion.compiled.sweep import Block

_CACHE = 2**16
"""The floats that a block of rows should fit in, to stay in a core's cache."""
_FEWEST_LANES, _MOST_LANES = 16, 1024
_LARGEST_SHARED_ARENA = 2**24
_SECONDS_PER_PRODUCT, _SECONDS_PER_CALL = 1e-9, 2e-5
_VECTOR_GAIN = 4


class Batch(NamedTuple):
    """How to answer rows that observe the variables ``columns``. It pickles, so any process can run it."""

    network: Network
    columns: Ints
    wanted: Ints
    goal: int
    program: Program | None
    """One program that takes a block of rows at a time, or None if each row is better planned apart."""
    seconds: float
    """An estimate of the time for one row."""

    def _codes(self, cells: Ints) -> Ints:
        codes = np.full((len(self.wanted), cells.shape[1]), UNOBSERVED, np.int32)
        codes[self.columns] = cells
        return codes

    def solve(self, cells: Ints) -> tuple[Floats, Floats]:
        """For each row of evidence, a column with the wanted marginals and then the log evidence; and the
        expected counts, if those are the goal. ``cells`` has the outcome positions, a column for each row."""
        network, rows, codes = self.network, cells.shape[1], self._codes(cells)
        widths = network.lengths * self.wanted * (self.goal != COUNTS)
        slots = np.concatenate([[0], widths.cumsum()])
        out = np.zeros((slots[-1] + 1, rows))
        counts = np.zeros(len(network.flat.tables)) if self.goal == COUNTS else NOTHING
        singly = list(range(rows)) if self.program is None else []
        if self.program is not None:
            arena, lanes = arena_for(self.program), int(self.program.axes[-1, 0])
            for row in range(0, rows, lanes):
                block = Block(codes, NOTHING, network.states, slots, out, np.zeros(len(counts)))
                if not network.needs_logs and execute(network, self.program, block[:], arena, row, None):
                    counts = counts + block.counts
                else:
                    singly += range(row, min(row + lanes, rows))
        kept = np.append(np.repeat(widths > 0, network.lengths), True)
        for row in singly:
            one = codes[:, row : row + 1].copy(), ()
            programs, states = programs_for(network, one, self.wanted, self.goal)
            column, more, _, ring = solve_row(network, one, programs, states, self.goal == COUNTS)
            if ring is not None:
                np.exp(column[:-1], out=column[:-1])
            out[:, row], counts = column[kept, 0], counts + more
        out[:-1, out[-1] == -math.inf] = math.nan
        return out, counts


def plan_batch(network: Network, columns: Ints, cells: Ints, wanted: Ints, goal: int) -> Batch:
    """Choose between one vectorised program for all the rows, and a narrower program for each.

    A column with gaps cannot be sliced out of a shared program, and neither can the outcomes that one
    row rules out. That matters only where the network is wide, so only then are some rows tried apart.
    """
    seen, rows = np.full(len(wanted), HIDDEN, np.int8), cells.shape[1]
    seen[columns] = np.where(cells.min(1) >= 0, ALWAYS, np.where(cells.max(1) >= 0, SOMETIMES, HIDDEN))
    effort = max(COMPILED_EFFORT * _VECTOR_GAIN / rows, 1.0)
    shared = program_for(network, seen, network.lengths, wanted, goal)
    each, once, loads = shared.arena, 0.0, 0.0  # floats for each row and for a block, and work for a block
    if _CACHE / _FEWEST_LANES < shared.arena < _LARGEST_SHARED_ARENA:  # large tables may serve all the rows
        some = program_for(network, seen, network.lengths, wanted, goal, _FEWEST_LANES)
        each = max((some.arena - shared.arena) / (_FEWEST_LANES - 1), 1.0)
        once = max(shared.arena - each, 0.0)
        loads = max(shared.work - (some.work - shared.work) / (_FEWEST_LANES - 1), 0.0)
    lanes = int(min(_MOST_LANES, max(_FEWEST_LANES, max(_CACHE, once / 2) // each // 8 * 8), rows))
    lanes = lanes if once + lanes * each <= _LARGEST_SHARED_ARENA else 1
    work = shared.work - loads + loads / lanes
    together = work * _SECONDS_PER_PRODUCT / (_VECTOR_GAIN if lanes >= _FEWEST_LANES else 1)
    apart = _SECONDS_PER_CALL + PLANNING * len(seen) * _SECONDS_PER_PRODUCT
    batch = Batch(network, columns, wanted, goal, None, apart)
    if together > apart:
        tried = [(row[:, None].copy(), ()) for row in batch._codes(cells[:, :: max(1, rows // 5)]).T]
        works = [sum(p.work for p in programs_for(network, row, wanted, goal)[0]) for row in tried]
        apart += float(np.mean(works)) * _SECONDS_PER_PRODUCT
    if network.needs_logs or together > apart or not len(shared.code):
        return batch._replace(seconds=apart)
    program = program_for(network, seen, network.lengths, wanted, goal, lanes, effort)
    return batch._replace(program=program, seconds=together + _SECONDS_PER_PRODUCT)
