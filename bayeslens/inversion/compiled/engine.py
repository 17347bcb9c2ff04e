"""One query on the compiled path: narrow the outcomes, schedule, run, and redo on logarithms if need be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.diagrams.elimination import COMPILED_EFFORT, Floats, Ints
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.kernels import State, make
from bayeslens.functors.finstoch.outcomes import size_of
from bayeslens.inversion.compiled import large
from bayeslens.inversion.compiled.contract import LOG_MAX, LOG_SUM, Ring
from bayeslens.inversion.compiled.flat import NOTHING, Network, Row, network_of
from bayeslens.inversion.compiled.marginals import Marginals
from bayeslens.inversion.compiled.program import (
    ALONE,
    AXES,
    JOINT,
    LEFT,
    MARGINALS,
    MODE,
    OFFSET,
    RANK,
    SIZE,
    SOMETIMES,
    WEIGHED,
    Program,
)
from bayeslens.inversion.compiled.schedule import schedule
from bayeslens.inversion.compiled.supports import narrow
from bayeslens.inversion.compiled.sweep import DONE, run, trace_back
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.reversal import Solution
from bayeslens.inversion.tiers import require_plan

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

PLANNING = 1500
"""Roughly the products that could be done in the time it takes to schedule one box."""
_NEVER = 2**62
_MOST_CACHED_BOXES = 25_000
_ZERO = np.array(0, np.int32)


def program_for(
    network: Network,
    seen: Ints,
    lengths: Ints,
    wanted: Ints,
    goal: int,
    lanes: int = 1,
    effort: float = COMPILED_EFFORT,
) -> Program:
    return Program._make(schedule(network.arrays, seen, lengths, wanted, goal, lanes, effort))


def arena_for(program: Program) -> Floats:
    """The memory for a program, unless that is past the limit."""
    if (floats := program.arena) > 1e5:
        require_plan(floats, 10)
    return np.empty(int(floats) + program.spare)


def execute(
    network: Network, program: Program, block: tuple[Any, ...], arena: Floats, row: int, ring: Ring
) -> bool:
    """Run a program on one block of rows, given the fields of a Block. False if floats would underflow."""
    arrays, threshold, line = network.arrays, large.LARGE, -1
    if ring is not None:
        arrays, threshold = network.in_logs, _NEVER
    while (line := run(arrays, program[:], block, arena, row, line + 1, threshold, ring)) >= 0:
        large.multiply(program, arena, line)
    return line == DONE


def programs_for(network: Network, row: Row, wanted: Ints, goal: int) -> tuple[list[Program], Ints]:
    """The programs for one row of evidence, none if it is plainly impossible; and the outcomes it leaves."""
    if network.is_tiny and goal in (MARGINALS, ALONE) and (network.universal or _for_all_evidence(network)):
        return network.universal, network.states
    (codes, likelihoods), lengths, states = row, network.lengths, network.states
    seen = (codes >= _ZERO).view(np.int8).ravel()
    if likelihoods:
        seen[codes[:, 0] == WEIGHED] = SOMETIMES
    if network.is_sparse:
        lengths, states = lengths.copy(), states.copy()
        if not narrow(network.arrays, codes, seen, wanted, lengths, states):
            return [], states
    key = (seen.tobytes(), wanted.tobytes(), network.is_sparse and lengths.tobytes(), goal)
    programs = network.programs.get(key)
    if programs is None:
        programs = [program_for(network, seen, lengths, wanted, goal)]
        if goal == MARGINALS and programs[0].work > 4 * PLANNING * len(seen):
            programs = _by_sink(network, seen, lengths, wanted, programs[0]) or programs
        if len(network.programs) * len(seen) > _MOST_CACHED_BOXES:
            network.programs.clear()
        if len(programs) == 1:
            network.programs[key] = programs
    return programs, states


def _for_all_evidence(network: Network) -> list[Program]:
    """On a tiny network, slicing the evidence out saves less than planning for it costs."""
    seen = np.full(len(network.lengths), SOMETIMES, np.int8)
    program = program_for(network, seen, network.lengths, network.everything, MARGINALS)
    network.is_tiny = program.work < 2 * PLANNING
    network.universal = [program] * network.is_tiny
    return network.universal


def _by_sink(network: Network, seen: Ints, lengths: Ints, wanted: Ints, whole: Program) -> list[Program]:
    """A program for the ancestors of each wanted sink, if together they beat the one for everything.

    A box that feeds no evidence joins its parents only in the programs that want it, so these can be far
    narrower. Not so where the evidence alone makes the network wide.
    """
    waiting, overhead = wanted.astype(bool), PLANNING * len(seen)
    if not 2 <= np.count_nonzero(network.is_sink & waiting & (seen == 0)) <= whole.work / overhead:
        return []
    programs, work = [], 0.0
    for variable in reversed(range(len(seen))):
        if waiting[variable] and not seen[variable]:
            group = waiting & (network.ancestors(variable) | (seen != 0))
            programs.append(
                program_for(network, seen, lengths, group.view(np.int8), MARGINALS, 1, 10 * COMPILED_EFFORT)
            )
            waiting, work = waiting & ~group, work + programs[-1].work + overhead
            if work > whole.work or not len(programs[-1].code):
                return []
    return programs


def _weights(network: Network, row: Row, ring: Ring) -> Floats | None:
    """The likelihoods in a ring's arithmetic, or None if floats cannot hold them."""
    weights = np.empty((1, len(network.states)))
    for slot, table in row[1]:
        if ring is None and isinstance(table, tables.Wide):
            return None
        weights[slot] = table if ring is None else tables.logs(table)
    return weights[0]


def solve_row(
    network: Network, row: Row, programs: Sequence[Program], states: Ints, counting: bool = False
) -> tuple[Floats, Floats, Floats, Ring]:
    """In floats if they will do. Returns a Block's ``out`` and ``counts``, the last arena and the ring."""
    arena = NOTHING
    for ring in (LOG_SUM,) if network.needs_logs else (None, LOG_SUM):
        if (weights := _weights(network, row, ring) if row[1] else NOTHING) is None:
            continue
        out = network.blank.copy() if ring is None else np.full(network.blank.shape, -np.inf)
        counts = np.zeros(len(network.flat.tables)) if counting else NOTHING
        block = row[0], weights, states, network.flat.first, out, counts
        for program in programs:
            del arena  # so that two are never held at once
            if not execute(network, program, block, arena := arena_for(program), 0, ring):
                break
        else:
            break
    return out, counts, arena, ring


def solve(model: Model, evidence: Evidence, targets: Sequence[str] | None, alone: bool = False) -> Solution:
    """As :func:`engines.solve`."""
    network = network_of(model)
    row, variables = network.encode(evidence), model.variables if targets is None else targets
    programs, states = network.universal, network.states
    if not programs:
        programs, states = programs_for(network, row, network.flags(variables), ALONE if alone else MARGINALS)
    out, _, _, ring = solve_row(network, row, programs, states)
    if (log_evidence := out.item(-1)) == -math.inf:
        return Solution(log_evidence, {})
    if programs is network.universal:
        variables = model.variables
    elif alone:
        log_evidence = math.nan
    if evidence.soft:
        log_evidence += math.fsum(soft.log_scale for soft in evidence.soft.values())
    table = out.T if ring is None else tables.from_log(out[:-1].T)
    return Solution(log_evidence, Marginals(network.slots, table, variables, evidence.values))


def joint(model: Model, evidence: Evidence, variables: Sequence[str]) -> State | None:
    """The joint state of distinct unobserved variables, or None if the evidence is impossible."""
    network = network_of(model)
    row, numbers = network.encode(evidence), [network.numbers[variable] for variable in variables]
    programs, states = programs_for(network, row, network.flags(variables), JOINT)
    if not programs:
        return None
    _, _, arena, ring = solve_row(network, row, programs, states)
    tensor = programs[0].tensors[programs[0].code[-1, LEFT]].tolist()
    axes = [programs[0].axes[axis].tolist() for axis in tensor[AXES : AXES + tensor[RANK]]]
    lengths, entries = {number: length for length, number in axes}, arena[tensor[OFFSET] :][: tensor[SIZE]]
    if (top := entries.max()) == (zero := 0.0 if ring is None else -math.inf):
        return None
    order = sorted(range(len(axes)), key=lambda k: numbers.index(axes[k][1]))
    table = entries.reshape([*lengths.values()]).transpose(order).ravel()
    space = tuple([network.spaces[variable] for variable in variables])
    if len(table) < (size := size_of(space)):  # some outcomes were ruled out beforehand
        index = np.zeros(1, np.int64)
        for number, wire in zip(numbers, space):
            left = states[network.first[number] :][: lengths.get(number, 1)]
            index = (index[:, None] * len(wire) + left).ravel()
        table, narrowed = np.full(size, zero), table
        table[index] = narrowed
    table = table if ring is None else tables.from_log(table - top)
    return make((), space, tables.divide(table, tables.total(table, 0, keepdims=True)))


def mode(model: Model, evidence: Evidence) -> dict[str, Any] | None:
    """The most probable values of the unobserved variables, or None if the evidence is impossible."""
    network = network_of(model)
    row = network.encode(evidence)
    programs, states = programs_for(network, row, network.everything, MODE)
    if not programs:
        return None
    (program,), first = programs, network.flat.first
    arena, out, weights = arena_for(program), np.zeros((1, 1)), _weights(network, row, LOG_MAX)
    execute(network, program, (row[0], weights, states, first, out, NOTHING), arena, 0, LOG_MAX)
    if out.item() == -math.inf:
        return None
    chosen = states[first[:-1] + trace_back(*program[:3], arena, len(row[0]))].tolist()
    wires = zip(model.variables, network.spaces.values(), chosen)
    return {variable: wire.names[k] for variable, wire, k in wires if variable not in evidence.values}
