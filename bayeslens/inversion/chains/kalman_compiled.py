"""The compiled tier of :mod:`kalman`: it lays out the arrays, and owns all memory that the passes touch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import typeof

from bayeslens.functors.gauss import Kernel, State
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.roots import CANCELLED, LARGEST, ROUNDOFF, Floats
from bayeslens.inversion.chains import kalman_filter, kalman_smoother
from bayeslens.inversion.chains.kalman import Impossible, Series, Sweep, overflow
from bayeslens.inversion.chains.kalman_lanes import WIDTH, Arena, Block, padded
from bayeslens.inversion.chains.kalman_reduction import Tableau


def sweep(series: Series, smooth: bool) -> Sweep | None:
    """None leaves the series to the interpreted tier."""
    if (filtered := _filter(series, smooth)) is None:
        return None
    means, covs, smoothed_means, smoothed_covs, _ = filtered.arrays
    if not smooth:
        return Sweep(filtered.log_evidence, means, covs, None, None, filtered.last)
    arena, n = Arena(), means.shape[1]
    kalman_smoother.smooth(filtered.record, filtered.fresh, n, _backward_scratch(arena, n), filtered.exact)
    return Sweep(filtered.log_evidence, means, covs, smoothed_means, smoothed_covs, filtered.last)


def sample(series: Series, count: int, rng: Any) -> Floats | None:
    if (filtered := _filter(series, True)) is None:
        return None
    arena, (steps, n) = Arena(), filtered.arrays[0].shape
    paths, scratch = rng.standard_normal((count, steps, n)), _backward_scratch(arena, n)
    pairs = arena.block(2 * count + 1, n)
    kalman_smoother.draw(filtered.record, filtered.fresh, n, scratch, Block.of(paths), int(count), pairs)
    return paths


class _Pass:
    """The memory of one forward pass. ``arguments`` hold its addresses, so it is never copied."""

    def __init__(self, series: Series, keep: bool, guarded: bool) -> None:
        (steps, m), n = series.observations.shape, sum(series.start.cod)
        x, u, arena = padded(m), padded(m) + padded(n), Arena()
        transitions, moves = _packed(series.transitions, n, n)
        emissions, emits = _packed(series.emissions, m, n)
        self._held = arena, transitions, emissions, series.observations
        self.exact = guarded or _may_be_exact(series.emissions, emissions[:, n + 1 :], emits)
        kernels = Block.of(transitions), Block.of(emissions)
        model = kalman_filter.Model(*kernels, Block.of(series.observations), steps, n, m, x, u)
        scratch = kalman_filter.Scratch(
            _tableau(arena, n + max(n, m), 2 * u - x, CANCELLED if self.exact else ROUNDOFF),
            _tableau(arena, max(n, m), m),
            _tableau(arena, 2 * n + m, u),
            arena.block(n, n),
            arena.block(WIDTH, 2 * u - x),
            *(arena.block(n, n) for _ in range(3)),  # type: ignore[call-arg]
            arena.block(2 * n + 1, n),
            arena.block(n + 1 + m, m),
        )
        self.mean = arena.arrays[scratch.vectors][kalman_filter.MEAN, x : x + n]
        self.errors, self.root = (arena.arrays[block][:n, :n].T for block in (scratch.errors, scratch.root))
        self.predicted = arena.arrays[scratch.work.root][:n, x : x + n].T
        kept = steps if keep else 0
        shapes = (steps, n), (steps, n, n), (kept, n), (kept, n, n), (kept, n, n)
        self.arrays, self.fresh = [np.empty(shape) for shape in shapes], np.zeros(kept, bool)
        self.record = kalman_filter.Record(*map(Block.of, self.arrays))
        mode = (
            kalman_filter.GUARDED if guarded else kalman_filter.EXACT if self.exact else kalman_filter.NOISY
        )
        self.arguments = model, moves, emits, scratch, self.record, self.fresh, mode
        self.log_evidence, self.last = 0.0, series.start

    def state(self, drift: Floats | None = None) -> State | None:
        """The filtered state that the pass has reached, or None if it has overflowed."""
        mean, root = self.mean.copy(), self.root
        if not (np.abs(root).max(initial=0.0) <= LARGEST and all(map(math.isfinite, mean.tolist()))):
            return None
        root = root.copy() if root.diagonal().all() else root[:, root.any(axis=0)]
        return State((), self.last.cod, Affine(root[:, :0], mean, root, mean if drift is None else drift))


def _filter(series: Series, keep: bool, guarded: bool = False) -> _Pass | None:
    """Rounding is tracked only in a second run, if the first meets a redundant observation."""
    run, start, root = _Pass(series, keep, guarded), series.start.form, _narrow_root(series.start)
    run.mean[:], run.errors[:], run.predicted[:, : root.shape[1]] = start.offset, np.diag(start.drift), root
    status, step, run.log_evidence = kalman_filter.forward(*run.arguments, 0)
    if status == kalman_filter.IMPOSSIBLE:
        raise Impossible(step)
    last = run.state(np.hypot.reduce(run.errors, axis=1) if guarded else None)
    if last is None or run.log_evidence == -np.inf:
        raise overflow()
    if status == kalman_filter.UNDECIDED:
        return None
    if status == kalman_filter.REDUNDANT:
        del run
        return _filter(series, keep, True)
    run.last = last
    return run


class Stepper:
    """The forward pass one step at a time, in memory that is laid out once. It serves one thread."""

    def __init__(self, start: State, transition: Kernel, emission: Kernel) -> None:
        self._values = np.zeros((2, sum(emission.cod)))
        self._run = _Pass(Series(start, [transition], [emission], self._values), False, False)
        self.declines = self._run.exact
        """Whether an observation may have no noise, so that rounding must be tracked from step to step."""
        types = tuple(map(typeof, (*self._run.arguments, 1)))  # which takes several times as long as a step
        self._forward = kalman_filter.forward.compile(types)

    def __call__(self, state: State, values: Floats) -> tuple[State, float] | None:
        """The next filtered state and its log evidence, or None for the generic driver to answer."""
        run, root = self._run, _narrow_root(state)
        if root.shape != run.root.shape:
            run.root[:] = 0.0
        run.mean[:], run.root[:, : root.shape[1]], self._values[1] = state.form.offset, root, values
        status, _, log_evidence = self._forward(*run.arguments, 1)
        after = run.state() if status == kalman_filter.DONE and math.isfinite(log_evidence) else None
        return None if after is None else (after, log_evidence)


def _narrow_root(kernel: Kernel) -> Floats:
    root = kernel.form.root
    return root if root.shape[1] <= len(root) else kernel.echelon.root


def _packed(kernels: Sequence[Kernel], outputs: int, inputs: int) -> tuple[Floats, Any]:
    """The rows of each distinct kernel, and which of them each step uses."""
    distinct = {id(kernel): kernel for kernel in kernels}
    numbers = {key: number for number, key in enumerate(distinct)}
    packed = np.zeros((len(distinct), inputs + 1 + outputs, outputs))
    for rows, kernel in zip(packed, distinct.values()):
        root = _narrow_root(kernel)
        rows[:inputs], rows[inputs] = kernel.form.matrix.T, kernel.form.offset
        rows[inputs + 1 : inputs + 1 + root.shape[1]] = root.T
    return packed, np.fromiter((numbers[id(kernel)] for kernel in kernels), np.int32, len(kernels))


def _may_be_exact(emissions: Sequence[Kernel], noises: Floats, emits: Any) -> bool:
    """Whether any emission's noise is singular. A triangular root shows its rank without more work."""
    is_plain: Any = noises.diagonal(axis1=1, axis2=2).all(axis=1) & ~np.tril(noises, -1).any(axis=(1, 2))
    doubtful = (emissions[step] for step in np.flatnonzero(~is_plain[emits]).tolist())
    return any(len(kernel.echelon.pivots) < noises.shape[1] for kernel in doubtful)


def _tableau(arena: Arena, rows: int, columns: int, floor: float = CANCELLED) -> Tableau:
    root, terms = (arena.block(rows + 2 * WIDTH, padded(columns) + WIDTH) for _ in range(2))
    return Tableau(root, terms, arena.block(WIDTH, max(rows + 1, columns)), floor)


def _backward_scratch(arena: Arena, n: int) -> kalman_smoother.Scratch:
    squares = [arena.block(n, n) for _ in range(7)]
    scratch = kalman_smoother.Scratch(_tableau(arena, 2 * n, n), arena.block(WIDTH, n), *squares)
    arena.arrays[scratch.sources][:n, :n] = np.eye(n)
    return scratch
