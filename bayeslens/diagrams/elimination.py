"""Elimination orders by weighted min-fill.

There is one planner. It is written with arrays and loops so that small jobs can run it as it stands,
and the compiled path can hand the very same functions to Numba.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]
Floats = NDArray[np.float64]

COMPILED_EFFORT = 400.0
"""What planning one edge is charged, in table entries. It is a few times what it costs in compiled code."""
_GONE = np.inf
_LAST = 1e100  # multiplies the score of a variable that must wait for all the others
_OUT_OF_ROOM = -1.0


class Scopes(NamedTuple):
    """Sets of variables: the ``k``-th is ``members[starts[k]:starts[k + 1]]``."""

    starts: Ints
    members: Ints


class Order(NamedTuple):
    """``variables[k]`` is eliminated ``k``-th, when its neighbours are the ``k``-th of ``separators``.

    ``work`` is the total size of the cliques. If it passed the ceiling, the order is unfinished.
    """

    variables: Ints
    separators: Scopes
    work: float


class Graph(NamedTuple):
    """An undirected graph that keeps each vertex's fill-in up to date as edges come and vertices go."""

    head: Ints
    """The first link of each vertex's list of neighbours, or -1. The last entry counts the links."""
    links: Ints
    """One row ``(neighbour, next link)`` for each end of an edge."""
    edges: Ints
    """A hash set of edges, with open addressing."""
    degree: Ints
    """The number of live neighbours, or -1 once eliminated."""
    weight: Floats
    around: Floats
    """The total weight of the neighbours."""
    fill: Floats
    """Σ weight(a) weight(b) over the pairs of neighbours that are not joined."""
    stale: Ints
    """A stack of the vertices whose score has changed, after its height in entry 0."""
    is_stale: Ints


def cells(array: Any) -> Any:
    """The same memory, whose entries Python reads several times faster. To Numba it is the array itself."""
    return memoryview(array)


def _slot(edges: Ints, a: int, b: int) -> int:
    """Where the edge is in the hash set, or the empty slot where it would go."""
    low, high, mask = min(a, b), max(a, b), len(edges) - 1
    slot = ((low * 2654435761 + high * 2246822519) >> 13) & mask
    while edges[slot] != 0 and edges[slot] != (high << 31) + low:
        slot = (slot + 1) & mask
    return slot


def _touch(stale: Ints, is_stale: Ints, vertex: int) -> None:
    if not is_stale[vertex]:
        is_stale[vertex] = 1
        stale[0] += 1
        stale[stale[0]] = vertex


def _join(graph: Graph, members: Ints, start: int, stop: int) -> bool:
    """Make ``members[start:stop]`` a clique. False if there is no room for its edges."""
    head, links, edges, degree, weight, around, fill, stale, is_stale = graph
    for i in range(start, stop):
        for j in range(start, i):
            a, b = members[i], members[j]
            slot = _slot(edges, a, b)
            if a == b or edges[slot] != 0:
                continue
            if head[-1] + 2 > len(links):
                return False
            if degree[a] > degree[b]:
                a, b = b, a
            shared, link = 0.0, head[a]
            while link >= 0:
                other = links[link, 0]
                if degree[other] >= 0 and edges[_slot(edges, other, b)] != 0:
                    shared += weight[other]
                    fill[other] -= weight[a] * weight[b]
                    _touch(stale, is_stale, other)
                link = links[link, 1]
            edges[slot] = (max(a, b) << 31) + min(a, b)
            for _ in range(2):
                fill[a] += weight[b] * (around[a] - shared)
                around[a] += weight[b]
                degree[a] += 1
                links[head[-1], 0], links[head[-1], 1] = b, head[a]
                head[a] = head[-1]
                head[-1] += 1
                a, b = b, a
    return True


def _set_score(winner: Ints, score: Floats, vertex: int, value: float) -> None:
    """Update a tournament tree whose root, ``winner[1]``, is the first vertex of least score."""
    score[vertex] = value
    match = (len(score) + vertex) >> 1
    while match:
        left, right = winner[2 * match], winner[2 * match + 1]
        if score[right] < score[left] or (score[right] == score[left] and right < left):
            left = right
        winner[match] = left
        match >>= 1


def _greedy(scopes: Scopes, sizes: Floats, weight: Floats, last: Ints, ceiling: float, room: int) -> Order:
    """One greedy elimination, with space for ``room`` links, which is a power of two."""
    n = len(sizes)
    whole, real = np.zeros((5, n + 1), np.int64), np.zeros(3 * n, np.float64)
    pool = np.zeros(3 * room, np.int64)
    head, degree, stale, is_stale = cells(whole[0]), cells(whole[1]), cells(whole[2]), cells(whole[3])
    winner, links = cells(np.zeros(2 * n + 2, np.int64)), cells(np.zeros((room, 2), np.int64))
    edges, variables, separators = cells(pool[room:]), np.zeros(n, np.int64), Scopes(whole[4], pool[:room])
    around, fill, score = cells(real[:n]), cells(real[n : 2 * n]), cells(real[2 * n :])
    starts, members, sizes, last = cells(whole[4]), cells(pool[:room]), cells(sizes), cells(last)
    bounds, given, weight = cells(scopes.starts), cells(scopes.members), cells(weight)
    graph = Graph(head, links, edges, degree, weight, around, fill, stale, is_stale)
    for vertex in range(n):
        head[vertex], winner[n + vertex] = -1, vertex
        _touch(stale, is_stale, vertex)
    fits, work = True, 0.0
    for k in range(len(bounds) - 1):
        fits = fits and _join(graph, given, bounds[k], bounds[k + 1])
    for k in range(n):
        if not fits or work > ceiling:
            break
        for i in range(1, stale[0] + 1):
            vertex, is_stale[stale[i]] = stale[i], 0
            value = (1.0 + max(fill[vertex], 0.0) + 1e-4 * around[vertex]) * (1.0 + _LAST * last[vertex])
            _set_score(winner, score, vertex, value if degree[vertex] >= 0 else _GONE)
        vertex, stale[0] = winner[1], 0
        variables[k], stop, link, size = vertex, starts[k], head[vertex], sizes[vertex]
        while link >= 0:
            if degree[links[link, 0]] >= 0:
                members[stop] = links[link, 0]
                size = min(size * sizes[members[stop]], 1e290)
                stop += 1
            link = links[link, 1]
        starts[k + 1], starts[n], work = stop, stop, work + size
        fits = work > ceiling or _join(graph, members, starts[k], stop)
        degree[vertex] = -1
        _touch(stale, is_stale, vertex)
        for i in range(starts[k], stop):
            other = members[i]
            fill[other] -= weight[vertex] * (around[other] - weight[vertex] - around[vertex] + weight[other])
            around[other] -= weight[vertex]
            degree[other] -= 1
            _touch(stale, is_stale, other)
    return Order(variables, separators, work if fits else _OUT_OF_ROOM)


def best_order(scopes: Scopes, sizes: Floats, last: Ints, ceiling: float, effort: float) -> Order:
    """The order of least work among as many greedy runs as that work justifies.

    The first run weighs fill-in by size. Later ones weigh it in other, repeatable ways, and go on
    while the planning since the last real gain, at ``effort`` entries an edge, costs less than the best plan.
    """
    room = 64
    while room < 4 * len(scopes.members):
        room *= 2
    weight, run, spent, noise = sizes.copy(), 0, 0.0, 1
    best = Order(last, scopes, np.inf)
    while run == 0 or (spent < min(best.work, 2e9) and run < (400 if best.work < 1e12 else 3)):
        order = _greedy(scopes, sizes, weight, last, min(ceiling, best.work), room)
        if order.work == _OUT_OF_ROOM:
            room *= 4
            continue
        if order.work < best.work:
            best, spent = order, spent * (order.work > 0.9 * best.work)
        run += 1
        spent += effort * (len(sizes) + best.separators.starts[-1] + len(scopes.members))
        power, spread = (run + 1) % 3 / 2, 0.0 if run < 3 else 0.1 * (1 + run % 4)
        for vertex in range(len(sizes)):
            noise = noise * 48271 % 2147483647
            weight[vertex] = np.floor(16 * sizes[vertex] ** power * (1 + spread * noise / 2147483647))
    return best


LOOPS = (_slot, _touch, _join, _set_score, _greedy)
"""The functions that Numba needs in order to compile :func:`best_order`. Only the last allocates."""


class Plan(NamedTuple):
    """An elimination order by name: each variable, in order, with its neighbours at that time."""

    separators: dict[str, tuple[str, ...]]
    work: float


def plan_in_order(scopes: Iterable[Sequence[str]], order: Sequence[str]) -> Plan:
    """The separators of an order that was chosen for another reason than its work."""
    rank = {variable: index for index, variable in enumerate(order)}
    buckets: dict[str, set[str]] = {variable: set() for variable in order}

    def file(scope: Iterable[str]) -> tuple[str, ...]:
        members = sorted({variable for variable in scope if variable in rank}, key=rank.__getitem__)
        if members:
            buckets[members[0]].update(members[1:])
        return tuple(members)

    for scope in scopes:
        file(scope)
    return Plan({variable: file(buckets[variable]) for variable in order}, 0.0)


def plan(
    scopes: Iterable[Sequence[str]],
    sizes: Mapping[str, float],
    last: Container[str] = (),
    ceiling: float = math.inf,
    planner: Callable[..., Order] = best_order,
) -> Plan:
    """Plan to eliminate the variables of ``sizes``, with ties in that order and those of ``last`` at the end.

    Other variables in ``scopes`` are ignored. Past ``ceiling`` the plan is empty, and has the work so far.
    """
    names = list(sizes)
    number = {name: index for index, name in enumerate(names)}
    numbered = [[number[name] for name in scope if name in number] for scope in scopes]
    starts = np.array([0, *accumulate(map(len, numbered))], np.int64)
    members = np.array([member for scope in numbered for member in scope], np.int64)
    waits = np.array([name in last for name in names], np.int64)
    effort = COMPILED_EFFORT * (60 if planner is best_order else 1)
    order = planner(Scopes(starts, members), np.array([*sizes.values()], float), waits, ceiling, effort)
    if order.work > ceiling:
        return Plan({}, order.work)
    bounds, neighbours = (array.tolist() for array in order.separators)
    separators = {
        names[variable]: tuple(names[other] for other in neighbours[bounds[k] : bounds[k + 1]])
        for k, variable in enumerate(order.variables.tolist())
    }
    return Plan(separators, order.work)
