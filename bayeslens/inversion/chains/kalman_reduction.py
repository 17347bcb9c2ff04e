"""Householder reflections on a transposed root, where a reflection is a weighted sum of rows.

A *careful* reduction follows :mod:`bayeslens.functors.gauss.roots`: it keeps the size of the terms behind
each entry, and sets to zero what has cancelled. A plain one decides no rank, and so can work in panels.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from bayeslens.functors.gauss.roots import DEPENDENT, SMALLEST
from bayeslens.inversion.chains.kalman_blocks import ONE, swap
from bayeslens.inversion.chains.kalman_lanes import (
    WIDTH,
    Block,
    corner,
    get,
    get_index,
    larger,
    load,
    plus,
    put,
    put_index,
    size,
    splat,
    store,
    times,
    unless_below,
    with_one,
)
from bayeslens.inversion.chains.kalman_panels import reduce_panel
from bayeslens.jit import inner


class Tableau(NamedTuple):
    """A root under reduction, whose rows end with ``WIDTH`` spare zeros."""

    root: Block
    terms: Block
    notes: Block
    """The rows ``PIVOTS`` and so on."""
    floor: float
    """A sum that is this small beside its terms is zero."""


PIVOTS, _ROWS, _WEIGHTS, _LEFT, _TERMS = range(5)
"""The column of each pivot; the rows that a reflection mixes, and their entries; two sizes of each column."""
_FEW = 4
"""So few pivots are quicker one at a time than as a panel."""


@inner()
def settle(tableau: Tableau, top: int, rows: int, columns: int) -> None:
    """Zero what has cancelled, and note each column's largest entry and largest term from ``top`` down."""
    root, terms, notes, floor = tableau
    for column in range(0, columns, WIDTH):
        left = most = splat(0.0)
        for row in range(top, rows):
            entry, term = size(load(root, row, column)), load(terms, row, column)
            left, most = larger(left, unless_below(entry, entry, times(DEPENDENT, term))), larger(most, term)
        for row in range(max(top - 1, 0), rows):
            lanes = load(root, row, column)
            lanes = unless_below(lanes, size(lanes), times(floor, load(terms, row, column)))
            store(root, row, column, lanes if row < top else unless_below(lanes, left, splat(SMALLEST)))
        store(notes, _LEFT, column, left)
        store(notes, _TERMS, column, most)


@inner()
def _least_cancelled(notes: Block, candidates: int) -> int:
    """The first column that has cancelled about as little as any. So rounding breaks no ties."""
    best, choice = 0.0, 0
    for column in range(candidates):
        left, terms = get(notes, _LEFT, column), get(notes, _TERMS, column)
        if left >= SMALLEST and left > 3 * best * terms:
            best, choice = left / terms, column
    return choice


@inner(forceinline=True)
def _gather(tableau: Tableau, top: int, rows: int, pivot: int) -> tuple[int, int, float]:
    """Note the rows in which a column is not zero. Returns their count, the largest's row, and the norm."""
    root, notes = tableau.root, tableau.notes
    count, best, largest, squares = 0, top, 0.0, 0.0
    for row in range(top, rows):
        entry = get(root, row, pivot)
        put_index(notes, _ROWS, count, row)
        put(notes, _WEIGHTS, count, entry)
        count += entry != 0.0
        squares += entry * entry
        best = row if abs(entry) > largest else best
        largest = max(largest, abs(entry))
    return count, best, math.sqrt(squares)


@inner(forceinline=True)
def _reflect(tableau: Tableau, top: int, count: int, best: int, norm: float, pivot: int, span: range) -> None:
    """Gather a column into row ``top``, by the reflection that takes it to its largest entry."""
    root, notes = tableau.root, tableau.notes
    first = get(root, best, pivot)
    lead, scale = math.copysign(norm, first), 1.0 / (norm * (norm + abs(first)))
    for column in span:
        near, far = corner(root, 0, column), corner(root, 0, column + WIDTH)
        a = b = splat(0.0)
        for k in range(count):
            row, weight = get_index(notes, _ROWS, k), get(notes, _WEIGHTS, k)
            a, b = plus(a, weight, load(near, row, 0)), plus(b, weight, load(far, row, 0))
        c = with_one(times(scale, plus(a, lead, load(near, best, 0))), pivot - column)
        d = with_one(times(scale, plus(b, lead, load(far, best, 0))), pivot - column - WIDTH)
        for k in range(count):
            row, weight = get_index(notes, _ROWS, k), -get(notes, _WEIGHTS, k)
            store(near, row, 0, plus(load(near, row, 0), weight, c))
            store(far, row, 0, plus(load(far, row, 0), weight, d))
        store(near, best, 0, load(near, top, 0))
        store(far, best, 0, load(far, top, 0))
        store(near, top, 0, times(1.0 / norm, a))
        store(far, top, 0, times(1.0 / norm, b))


@inner()
def _track(tableau: Tableau, top: int, count: int, best: int, norm: float, pivot: int, columns: int) -> None:
    """Update the terms for the reflection that is about to be made."""
    root, terms, notes, _ = tableau
    first = get(root, best, pivot)
    lead, scale = math.copysign(norm, first), 1.0 / (norm * (norm + abs(first)))
    for k in range(count):
        row = get_index(notes, _ROWS, k)
        put(notes, _TERMS, k, get(terms, row, pivot))
    for column in range(0, columns, WIDTH):
        along = times(lead, load(root, best, column))
        summed = size(along)
        for k in range(count):
            weight, lanes = get(notes, _WEIGHTS, k), load(root, get_index(notes, _ROWS, k), column)
            along, summed = plus(along, weight, lanes), plus(summed, abs(weight), size(lanes))
        along, summed = times(scale, size(along)), times(scale, summed)
        for k in range(count):
            row = get_index(notes, _ROWS, k)
            fresh = larger(times(abs(get(notes, _WEIGHTS, k)), summed), times(get(notes, _TERMS, k), along))
            store(terms, row, column, larger(load(terms, row, column), fresh))
        swap(terms, top, best, column)


@inner()
def reduce(tableau: Tableau, rows: int, candidates: int, columns: int, careful: bool) -> int:
    """Bring the first ``candidates`` of the ``columns`` to echelon form, and return the number of pivots."""
    rank = done = ONE - 1
    while not careful and candidates - done > _FEW:
        rank = reduce_panel(tableau.root, tableau.terms, tableau.notes, rank, rows, done, columns)
        done += WIDTH
    for pivot in range(done, candidates):
        if careful:
            settle(tableau, rank, rows, columns)
            pivot = _least_cancelled(tableau.notes, candidates)
        count, best, norm = _gather(tableau, rank, rows, pivot)
        if norm < SMALLEST:
            continue
        if careful:
            _track(tableau, rank, count, best, norm, pivot, columns)
        _reflect(tableau, rank, count, best, norm, pivot, range(done, columns, 2 * WIDTH))
        put_index(tableau.notes, PIVOTS, rank, pivot)
        rank += 1
    if careful:
        settle(tableau, rank, rows, columns)
    return rank


@inner()
def log_pivots(tableau: Tableau, rank: int) -> float:
    total = 0.0
    for k in range(rank):
        total += math.log(get(tableau.root, k, get_index(tableau.notes, PIVOTS, k)))
    return total
