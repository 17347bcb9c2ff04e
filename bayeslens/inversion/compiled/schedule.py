"""From a pattern of evidence to a program: prune, plan, and write out the two sweeps."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayeslens.diagrams.elimination import Ints, Scopes
from bayeslens.inversion.compiled.draft import (
    LINES,
    TENSORS,
    UNSET,
    Draft,
    add_axis,
    allocate,
    emit,
    new_tensor,
)
from bayeslens.inversion.compiled.flat import HEADS, MEMBERS, Flat
from bayeslens.inversion.compiled.planner import inlined_order
from bayeslens.inversion.compiled.program import (
    ALONE,
    ALWAYS,
    AXES,
    BOUNDS,
    COST,
    COUNTS,
    JOINT,
    KIND,
    LOAD,
    MARGINAL,
    MARGINALS,
    MODE,
    ONE,
    SOMETIMES,
    TABULATED,
)
from bayeslens.inversion.compiled.supports import FEEDS_TARGET, prune, separate
from bayeslens.inversion.compiled.tree import (
    COLUMNS,
    NEVER_ONE,
    Tree,
    add_leaf,
    forward,
    new_node,
    reverse,
    want_marginals,
)
from bayeslens.inversion.tiers import HOPELESS
from bayeslens.jit import compiled, helper, inlined


class Query(NamedTuple):
    """The first three are the arguments of :func:`schedule`."""

    seen: Ints
    lengths: Ints
    wanted: Ints
    feeds: Ints
    """For each variable: whether it feeds nothing, only a target, or the evidence."""
    kept: Ints
    """The same for each factor."""
    place: Ints
    """The axis of each variable that has one."""


@inlined
def _order(
    flat: Flat, query: Query, lanes: int, effort: float, is_joint: bool
) -> tuple[Ints, int, int, float]:
    """The axes, how many are summed, the rank of the largest clique, and the work.

    A lone target comes last, and so do those of a joint state, which are not summed.
    """
    factors, members, place, n = flat.factors, flat.members, query.place, len(query.seen)
    variables, waits, sizes = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.float64)
    scopes = Scopes(np.zeros(len(factors), np.int64), np.zeros(len(members), np.int64))
    count, stop, targets, unsummed = 0, 0, 0, 0
    for variable in range(n):
        targets += query.wanted[variable]
    for variable in range(n):
        place[variable] = UNSET
        if query.feeds[variable] and query.lengths[variable] > 1 and query.seen[variable] != ALWAYS:
            place[variable], variables[count], sizes[count] = count, variable, query.lengths[variable]
            waits[count], count = (targets == 1 or is_joint) and query.wanted[variable], count + 1
            unsummed += is_joint and query.wanted[variable]
    for factor in range(len(factors) - 1):
        for member in range(factors[factor, MEMBERS], factors[factor + 1, MEMBERS]):
            if query.kept[factor] and place[members[member, 0]] != UNSET:
                scopes.members[stop], stop = place[members[member, 0]], stop + 1
        scopes.starts[factor + 1] = stop
    order = inlined_order(
        Scopes(scopes.starts, scopes.members[:stop]), sizes[:count], waits[:count], HOPELESS, effort
    )
    axes, widest = np.zeros((count + 1, 2), np.int64), unsummed
    for axis in range(count):
        variable = variables[order.variables[axis]]
        place[variable], axes[axis, 0], axes[axis, 1] = axis, query.lengths[variable], variable
        widest = max(widest, order.separators.starts[axis + 1] - order.separators.starts[axis] + 1)
    axes[count, 0], axes[count, 1] = lanes, UNSET
    return axes, count - unsummed, widest, order.work


@helper()
def _leaves(flat: Flat, query: Query, draft: Draft, tree: Tree, goal: int) -> None:
    """A leaf for each table that is kept, and for each variable that only some rows observe."""
    factors, members, place, rows_axis = flat.factors, flat.members, query.place, len(draft.axes) - 1
    for source in range(-len(query.seen), len(factors) - 1):
        is_table = source >= 0
        if not (query.kept[source] if is_table else query.seen[~source] == SOMETIMES):
            continue
        scope, heads, per_row = new_tensor(draft), NEVER_ONE, not is_table
        if is_table:
            heads = 0 if query.kept[source] == FEEDS_TARGET and goal != COUNTS and goal != MODE else NEVER_ONE
            for member in range(factors[source, MEMBERS], factors[source + 1, MEMBERS]):
                variable = members[member, 0]
                per_row |= query.seen[variable] == ALWAYS
                if place[variable] != UNSET:
                    add_axis(draft, scope, place[variable])
                    heads += member >= factors[source, HEADS]
        elif place[~source] != UNSET:
            add_axis(draft, scope, place[~source])
        if per_row and draft.axes[rows_axis, 0] > 1:
            add_axis(draft, scope, rows_axis)
        add_leaf(draft, tree, scope, source, heads)


@compiled()
def schedule(
    arrays: Any, seen: Ints, lengths: Ints, wanted: Ints, goal: int, lanes: int, effort: float
) -> Any:
    """The fields of the Program for one pattern of evidence, on ``lanes`` rows at a time.

    ``seen`` says how each variable is observed, and ``lengths`` how many outcomes it has left.
    ``wanted`` flags the variables whose marginals are written. A hopeless job has no code.
    """
    flat = Flat(*arrays)
    leaves = len(flat.factors) + len(seen)
    book = np.zeros((9, leaves + 3), np.int64)
    query = Query(seen, lengths, wanted, book[0], book[1], book[2])
    prune(flat, seen, wanted, query.feeds, query.kept)
    if goal == ALONE:
        separate(flat, seen, wanted, query.feeds, query.kept, query.place)
    axes, summed, widest, work = _order(flat, query, lanes, effort, goal == JOINT)
    if work > HOPELESS:
        return axes[:0], axes[:0], axes, work, 0, work
    nodes = 2 * leaves + len(axes)
    tensors = np.empty((3 * (nodes + leaves), AXES + widest + 1), np.int64)
    draft = Draft(tensors, np.empty((3 * (nodes + leaves), COST + 1), np.int64), axes, book[3], book[4])
    tree = Tree(np.empty((nodes, COLUMNS), np.int64), book[5], book[6][: summed + 1], book[7], book[8])
    new_node(draft, tree.nodes, new_tensor(draft), 0, 0, 0)
    _leaves(flat, query, draft, tree, goal)
    forward(draft, tree)
    if goal in (MARGINALS, ALONE):
        want_marginals(draft, tree, wanted)
        for variable in range(len(seen)):
            if wanted[variable] and query.place[variable] == UNSET:
                emit(draft, MARGINAL, ONE, ONE, variable, 0)
    reverse(draft, tree, goal == COUNTS)
    tensors, code, work = tensors[: draft.used[TENSORS]], draft.code[: draft.used[LINES]], 0.0
    largest = 1
    for line in range(len(code)):
        work += code[line, COST]
        largest = max(largest, code[line, COST] if code[line, KIND] == LOAD else 0)
    spare = BOUNDS * len(tensors) + 8 * TABULATED + 2 * lanes + largest
    return tensors, code, axes, allocate(tensors, code, goal != MODE), spare, work
