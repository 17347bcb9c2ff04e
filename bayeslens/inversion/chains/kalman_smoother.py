"""The compiled backward passes, which compose the inverses that the forward pass recorded."""

from __future__ import annotations

from typing import Any, NamedTuple

from bayeslens.inversion.chains.kalman_blocks import (
    ONE,
    apply,
    copy,
    copy_row,
    covariance,
    move,
    multiply,
    product_terms,
    sizes,
)
from bayeslens.inversion.chains.kalman_filter import Record
from bayeslens.inversion.chains.kalman_lanes import Block, corner
from bayeslens.inversion.chains.kalman_reduction import Tableau, reduce, settle
from bayeslens.inversion.chains.kalman_steady import Watch, watched
from bayeslens.jit import compiled, inlined, inner, lean

_SOURCES, _MEAN, _SHIFT, _STATE, _NOISE = range(5)
"""The rows of ``Scratch.vectors``."""


class Scratch(NamedTuple):
    """``sources`` is the smoothed root of a step's sources, and begins as the identity."""

    work: Tableau
    vectors: Block
    sources: Block
    snapshot: Block
    root: Block
    gain: Block
    noise: Block
    filtered: Block
    smoothed: Block


@inner()
def _recall(record: Record, fresh: Any, t: int, n: int, scratch: Scratch) -> int:
    """Load the matrices of step t, and return the step at which they were recorded."""
    while not fresh[t]:
        t -= 1
    copy(scratch.root, corner(record.roots, t * n, 0), n, n)
    copy(scratch.gain, corner(record.gains, t * n, 0), n, n)
    copy(scratch.noise, corner(record.noises, t * n, 0), n, n)
    return t


@inlined
def _step_back(scratch: Scratch, n: int, careful: bool) -> None:
    """Read this step's covariance off its sources, then send them through the inverse."""
    work, sources = scratch.work, scratch.sources
    multiply(work.root, sources, ONE, scratch.root, n, n)
    if careful:
        product_terms(work.terms, sources, scratch.root, n, n, n)
        settle(work, ONE - 1, n, n)
    covariance(scratch.smoothed, work.root, n)
    multiply(work.root, sources, ONE, scratch.gain, n, n)
    move(corner(work.root, n, 0), scratch.noise, n, n)
    if careful:
        sizes(work.terms, work.root, 2 * n, n)
        product_terms(work.terms, sources, scratch.gain, n, n, n)
    reduce(work, 2 * n, n, n, careful)
    move(sources, work.root, n, n)


@compiled(**lean())
def smooth(record: Record, fresh: Any, n: int, scratch: Scratch, careful: bool) -> None:
    """In place, ``roots`` become filtered covariances, and ``shifts`` and ``gains`` the smoothed moments."""
    vectors, recorded, watch = scratch.vectors, len(fresh), Watch(0, 0, 0)
    sources, mean, shift = corner(vectors, _SOURCES, 0), corner(vectors, _MEAN, 0), corner(vectors, _SHIFT, 0)
    for t in range(len(fresh) - 1, -1, -1):
        if t < recorded:
            recorded, watch = _recall(record, fresh, t, n, scratch), Watch(0, 0, 0)
            covariance(scratch.filtered, scratch.root, n)
        if watch.matches < 2:
            _step_back(scratch, n, careful)
            watch = watched(watch, scratch.sources, scratch.snapshot, scratch.work.notes, n, t - recorded)
        copy_row(mean, corner(record.means, t, 0), n)
        copy_row(shift, corner(record.shifts, t, 0), n)
        apply(mean, mean, sources, scratch.root, n, n)
        apply(shift, shift, sources, scratch.gain, n, n)
        sources, shift = shift, sources
        copy_row(corner(record.shifts, t, 0), mean, n)
        copy(corner(record.roots, t * n, 0), scratch.filtered, n, n)
        copy(corner(record.gains, t * n, 0), scratch.smoothed, n, n)


@compiled(**lean())
def draw(
    record: Record, fresh: Any, n: int, scratch: Scratch, paths: Block, count: int, pairs: Block
) -> None:
    """In place, ``paths`` go from standard normal numbers to states. ``pairs`` has two rows for each path."""
    steps = recorded = len(fresh)
    state, noise = corner(scratch.vectors, _STATE, 0), corner(scratch.vectors, _NOISE, 0)
    mean, shift = corner(scratch.vectors, _MEAN, 0), corner(scratch.vectors, _SHIFT, 0)
    for path in range(count):
        copy_row(corner(pairs, 2 * path + (steps - 1) % 2, 0), corner(paths, (path + 1) * steps - 1, 0), n)
    for t in range(steps - 1, -1, -1):
        if t < recorded:
            recorded = _recall(record, fresh, t, n, scratch)
        copy_row(mean, corner(record.means, t, 0), n)
        copy_row(shift, corner(record.shifts, t, 0), n)
        for path in range(count):
            sources, before = corner(pairs, 2 * path + t % 2, 0), corner(pairs, 2 * path + 1 - t % 2, 0)
            apply(state, mean, sources, scratch.root, n, n)
            copy_row(corner(paths, path * steps + t, 0), state, n)
            if t:
                apply(noise, shift, corner(paths, path * steps + t - 1, 0), scratch.noise, n, n)
                apply(before, noise, sources, scratch.gain, n, n)
