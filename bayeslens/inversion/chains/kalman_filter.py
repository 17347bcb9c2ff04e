"""The compiled forward pass. :mod:`kalman` explains the method.

The tableau has the columns ``[y | x | u]``, each padded: the observation, the state, and the sources of
the step before. Its first n rows are the state's sources, and the rows of new noise go below them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from numba import boolean

from bayeslens.functors.gauss.roots import CANCELLED, LOG_TWO_PI, ON_SUPPORT
from bayeslens.inversion.chains.kalman_blocks import (
    ONE,
    apply,
    clear,
    copy,
    copy_row,
    covariance,
    exceeds,
    move,
    multiply,
    product_terms,
    sizes,
)
from bayeslens.inversion.chains.kalman_lanes import (
    WIDTH,
    Block,
    corner,
    get,
    get_index,
    load,
    plus,
    put,
    splat,
    store,
    with_one,
)
from bayeslens.inversion.chains.kalman_reduction import PIVOTS, Tableau, log_pivots, reduce
from bayeslens.inversion.chains.kalman_steady import Watch, watched
from bayeslens.jit import compiled, inlined, inner, lean

DONE, IMPOSSIBLE, REDUNDANT, UNDECIDED = range(4)
NOISY, EXACT, GUARDED = range(3)
"""Every observation has noise; some may have none; some may repeat what is known, and rounding is tracked."""
_VAGUE = 1e3
"""A state is reduced carefully while it is this much vaguer than an observation's noise."""
MEAN, _NEXT, _SOURCES, _TERMS, _SEEN, _CEILINGS = range(6)
"""The rows of ``Scratch.vectors``, whose columns are those of the tableau."""


class Model(NamedTuple):
    """Each distinct kernel is the rows of its transposed matrix, its offset, and its transposed root."""

    transitions: Block
    emissions: Block
    observations: Block
    steps: int
    n: int
    m: int
    x: int
    u: int
    """The tableau's first column of the state, and of the old sources."""


class Record(NamedTuple):
    """A row or n rows for each step. The old sources are ``shifts + u @ gains + ε @ noises``."""

    means: Block
    roots: Block
    shifts: Block
    gains: Block
    noises: Block


class Scratch(NamedTuple):
    work: Tableau
    side: Tableau
    guard: Tableau
    errors: Block
    vectors: Block
    root: Block
    square: Block
    snapshot: Block
    transition: Block
    emission: Block


@inner(forceinline=True)
def _shifted(tableau: Tableau, row: int, column: int) -> Tableau:
    root, terms, notes, floor = tableau
    return Tableau(corner(root, row, column), corner(terms, row, column), notes, floor)


@inlined
def _predict(model: Model, scratch: Scratch, careful: bool) -> None:
    """Leave the predicted root in the first n rows, and below them what nothing later reads."""
    n, u = model.n, model.u - model.x
    work = _shifted(scratch.work, ONE - 1, model.x)
    multiply(work.root, scratch.root, ONE, scratch.transition, n, n)
    move(corner(work.root, n, 0), corner(scratch.transition, n + 1, 0), n, n)
    for column in range(0, n, WIDTH):
        for row in range(n):
            store(work.root, row, u + column, with_one(splat(0.0), row - column))
            store(work.root, n + row, u + column, splat(0.0))
    if careful:
        sizes(work.terms, work.root, 2 * n, 2 * u)
        product_terms(work.terms, scratch.root, scratch.transition, n, n, n)
    reduce(work, 2 * n, n, 2 * u, careful)


@inlined
def _prepare(model: Model, scratch: Scratch, source: Block) -> int:
    """Load an emission's columns that are seen, with its noise in echelon form. Returns the noise's rank."""
    n, m, emission, side, vectors = model.n, model.m, scratch.emission, scratch.side, scratch.vectors
    copy(emission, source, n + 1 + m, m)
    for column in range(m):
        if not get(vectors, _SEEN, column):
            for row in range(n + 1 + m):
                put(emission, row, column, 0.0)
    move(side.root, corner(emission, n + 1, 0), m, m)
    sizes(side.terms, side.root, m, m)
    rank = reduce(side, m, m, m, boolean(True))
    move(corner(emission, n + 1, 0), side.root, rank, m)
    for row in range(n):
        steepest = 0.0
        for k in range(rank):
            column = get_index(side.notes, PIVOTS, k)
            steepest = max(steepest, abs(get(emission, row, column)) / get(side.root, k, column))
        put(vectors, _CEILINGS, row, _VAGUE / steepest)
    return rank


@inlined
def _observe(model: Model, scratch: Scratch, noises: int, careful: bool) -> int:
    """Leave a row for each source that the observation fixes, and then n rows for the new sources."""
    n, work, columns = model.n, scratch.work, 2 * model.u - model.x
    predicted = corner(work.root, 0, model.x)
    multiply(work.root, predicted, ONE, scratch.emission, n, model.m)
    move(corner(work.root, n, 0), corner(scratch.emission, n + 1, 0), noises, model.m)
    clear(corner(predicted, n, 0), noises, columns - model.x)
    if careful:
        sizes(work.terms, work.root, n + noises, columns)
        product_terms(work.terms, predicted, scratch.emission, n, n, model.m)
    rank = reduce(work, n + noises, model.m, columns, careful)
    clear(corner(work.root, n + noises, 0), rank - noises, columns)
    return rank


@inlined
def _log_volume(model: Model, scratch: Scratch, rank: int, seen: int) -> float:
    """Half the log of the product of the nonzero eigenvalues of the observation's covariance."""
    if rank == seen:
        return log_pivots(scratch.work, rank)
    side, m = scratch.side, model.m
    clear(side.root, m, m)
    for row in range(m):
        for k in range(rank):
            put(side.root, row, k, get(scratch.work.root, k, row))
    sizes(side.terms, side.root, m, m)
    return log_pivots(side, reduce(side, m, rank, m, boolean(True)))


@inner(forceinline=True)
def _absorb(work: Tableau, vector: Block, rank: int, columns: int, sources: Block) -> float:
    """Move a vector along the fixed sources until its pivots are zero. Returns the squared distance."""
    squares = 0.0
    for k in range(rank):
        pivot = get_index(work.notes, PIVOTS, k)
        source = get(vector, 0, pivot) * (-1.0 / get(work.root, k, pivot))
        for column in range(0, columns, WIDTH):
            store(vector, 0, column, plus(load(vector, 0, column), source, load(work.root, k, column)))
        put(sources, 0, k, source)
        squares += source * source
    return squares


@inner()
def _drop_pivots(work: Tableau, vector: Block, rank: int) -> None:
    """What absorbing leaves in the pivots is rounding."""
    for k in range(rank):
        put(vector, 0, get_index(work.notes, PIVOTS, k), 0.0)


@inlined
def _spread_errors(model: Model, scratch: Scratch, t: int, seen: int, rank: int) -> None:
    """Fill the guard with a root of the rounding errors of the predicted observation and state."""
    n, m, x, work, vectors = model.n, model.m, model.x, scratch.work, scratch.vectors
    guard, terms, ahead = scratch.guard.root, corner(vectors, _TERMS, 0), corner(vectors, _NEXT, x)
    clear(guard, 2 * n + m, model.u)
    if t:
        multiply(corner(guard, 0, x), scratch.errors, ONE, scratch.transition, n, n)
        product_terms(terms, corner(vectors, MEAN, x), scratch.transition, ONE, n, n)
        for k in range(n):
            put(guard, n + k, x + k, get(terms, 0, k) + abs(get(scratch.transition, n, k)))
    else:
        move(corner(guard, 0, x), scratch.errors, n, n)
    if not seen:
        return
    for row in range(2 * n):
        apply(corner(guard, row, 0), corner(guard, row, 0), corner(guard, row, x), scratch.emission, n, m)
    product_terms(terms, ahead, scratch.emission, ONE, n, m)
    for column in range(m):
        if get(vectors, _SEEN, column):
            total = (
                get(terms, 0, column)
                + abs(get(scratch.emission, n, column))
                + abs(get(model.observations, t, column))
            )
            for k in range(rank):
                total += abs(get(vectors, _SOURCES, k)) * get(work.terms, k, column) * CANCELLED / ON_SUPPORT
            put(guard, 2 * n + column, column, total)


@inlined
def _reconcile(model: Model, scratch: Scratch, t: int, seen: int, rank: int) -> bool:
    """:func:`kalman._reconciled`: whether rounding explains what is left of the observation."""
    n, m, guard, rows = model.n, model.m, scratch.guard, 2 * model.n + model.m
    ahead, unused = corner(scratch.vectors, _NEXT, 0), corner(scratch.vectors, _TERMS, 0)
    _spread_errors(model, scratch, t, seen, rank)
    for row in range(rows):
        _absorb(scratch.work, corner(guard.root, row, 0), rank, model.u, unused)
        _drop_pivots(scratch.work, corner(guard.root, row, 0), rank)
    _drop_pivots(scratch.work, ahead, rank)
    redundant = reduce(guard, rows, m, model.u, boolean(False))
    squares = _absorb(guard, ahead, redundant, model.u, unused)
    rest = _shifted(guard, redundant, model.x)
    reduce(rest, rows - redundant, n, n, boolean(False))
    move(scratch.errors, rest.root, n, n)
    return not squares > redundant * ON_SUPPORT**2


@inner(forceinline=True)
def _look(values: Block, vectors: Block, m: int) -> tuple[int, bool]:
    """How many components are seen, and whether some are and they differ from those last seen."""
    seen, differs = 0, False
    for column in range(m):
        here = not math.isnan(get(values, 0, column))
        seen, differs = seen + here, differs | (here != get(vectors, _SEEN, column))
    if seen and differs:
        for column in range(m):
            put(vectors, _SEEN, column, not math.isnan(get(values, 0, column)))
    return seen, differs and seen > 0


@inner(forceinline=True)
def _move_mean(model: Model, scratch: Scratch, t: int, seen: int, rank: int) -> float:
    """Put the filtered mean and the old sources' shift in the row ``_NEXT``. Returns the squared surprise."""
    n, m, x, vectors, columns = model.n, model.m, model.x, scratch.vectors, 2 * model.u - model.x
    mean, ahead = corner(vectors, MEAN, x), corner(vectors, _NEXT, 0)
    for column in range(0, columns, WIDTH):
        store(ahead, 0, column, load(vectors, MEAN, column))
    if t:
        apply(corner(ahead, 0, x), corner(scratch.transition, n, 0), mean, scratch.transition, n, n)
    if not seen:
        return 0.0
    apply(ahead, corner(scratch.emission, n, 0), corner(ahead, 0, x), scratch.emission, n, m)
    for column in range(m):
        if get(vectors, _SEEN, column):
            put(ahead, 0, column, get(ahead, 0, column) - get(model.observations, t, column))
    return _absorb(scratch.work, ahead, rank, columns, corner(vectors, _SOURCES, 0))


@inlined
def _move_root(
    model: Model, scratch: Scratch, record: Record, t: int, seen: int, noises: int, exact: bool, keep: bool
) -> int:
    """Predict, observe and record. Returns the rank of the observation's covariance."""
    n, work, ceilings = model.n, scratch.work.root, corner(scratch.vectors, _CEILINGS, 0)
    if t:
        _predict(model, scratch, exact or exceeds(scratch.root, ceilings, n, n))
    if keep:
        copy(corner(record.noises, t * n, 0), corner(work, n, model.u), n, n)
    careful = exact or exceeds(corner(work, 0, model.x), ceilings, n, n)
    rank = _observe(model, scratch, noises, careful) if seen else 0
    move(scratch.root, corner(work, rank, model.x), n, n)
    if keep:
        copy(corner(record.roots, t * n, 0), scratch.root, n, n)
        copy(corner(record.gains, t * n, 0), corner(work, rank, model.u), n, n)
    else:
        covariance(scratch.square, scratch.root, n)
    return rank


@compiled(**lean())
def forward(
    model: Model, moves: Any, emits: Any, scratch: Scratch, record: Record, fresh: Any, mode: int, first: int
) -> tuple[int, int, float]:
    """The status, the step that it is about, and the log evidence.

    ``moves`` and ``emits`` number the kernel of each step, or of all. If ``fresh`` is empty, ``record.roots``
    gets covariances and no inverse is kept. Otherwise it marks the steps whose matrices are recorded: any
    other step has those of the one before. Past step 0, ``first`` needs the scratch to hold the state before.
    """
    n, m, x, vectors, keep = model.n, model.m, model.x, scratch.vectors, len(fresh) > 0
    moved = emitted = was_seen = -ONE
    noises = rank = zero = ONE - 1
    watch, constant, log_evidence = Watch(zero, zero, zero), 0.0, 0.0
    for t in range(first, model.steps):
        seen, differs = _look(corner(model.observations, t, 0), vectors, m)
        move_now, emit_now = moves[min(t, len(moves)) - 1] if t else -1, emits[min(t, len(emits) - 1)]
        differs |= seen > 0 and emit_now != emitted
        if differs or seen != was_seen or move_now != moved:
            watch, was_seen = Watch(zero, zero, zero), seen
        if move_now != moved:
            moved = move_now
            copy(scratch.transition, corner(model.transitions, moved * (2 * n + 1), 0), 2 * n + 1, n)
        if differs:
            emitted = emit_now
            noises = _prepare(model, scratch, corner(model.emissions, emitted * (n + 1 + m), 0))
        if watch.matches < 2:
            rank = _move_root(model, scratch, record, t, seen, noises, mode != NOISY, keep)
            if seen and (rank < noises or (rank < seen and mode != GUARDED)):
                return UNDECIDED if rank < noises else REDUNDANT, t, log_evidence
            constant = rank * LOG_TWO_PI / 2 + _log_volume(model, scratch, rank, seen)
            watch = watched(watch, scratch.root, scratch.snapshot, scratch.side.notes, n, model.steps - t)
            if keep:
                fresh[t] = True
        log_evidence -= constant + _move_mean(model, scratch, t, seen, rank) / 2
        if mode == GUARDED and not _reconcile(model, scratch, t, seen, rank):
            return IMPOSSIBLE, t, -math.inf
        for column in range(x, model.u, WIDTH):
            store(vectors, MEAN, column, load(vectors, _NEXT, column))
        copy_row(corner(record.means, t, 0), corner(vectors, MEAN, x), n)
        if keep:
            copy_row(corner(record.shifts, t, 0), corner(vectors, _NEXT, model.u), n)
        else:
            copy(corner(record.roots, t * n, 0), scratch.square, n, n)
    return DONE, model.steps, log_evidence
