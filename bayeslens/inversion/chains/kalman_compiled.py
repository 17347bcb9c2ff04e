"""The compiled tier of :mod:`kalman`: it lays out the arrays, and owns all memory that the passes touch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayeslens.functors.gauss import Kernel, State
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.roots import CANCELLED, LARGEST, ROUNDOFF, Floats
from bayeslens.inversion.chains import kalman_filter, kalman_smoother
from bayeslens.inversion.chains.kalman import Impossible, Series, Sweep, overflow
from bayeslens.inversion.chains.kalman_lanes import WIDTH, Arena, Block, padded
from bayeslens.inversion.chains.kalman_reduction import Tableau


class _Filtered(NamedTuple):
    """``arrays`` are those of a :class:`kalman_filter.Record`."""

    arrays: list[Floats]
    fresh: Any
    exact: bool
    log_evidence: float
    last: State

    @property
    def record(self) -> kalman_filter.Record:
        return kalman_filter.Record(*map(Block.of, self.arrays))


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


def _filter(series: Series, keep: bool, guarded: bool = False) -> _Filtered | None:
    """Rounding is tracked only in a second run, if the first meets a redundant observation."""
    start, (steps, m), n = series.start, series.observations.shape, sum(series.start.cod)
    x, u = padded(m), padded(m) + padded(n)
    transitions, moves = _packed(series.transitions, n, n)
    emissions, emits = _packed(series.emissions, m, n)
    exact = guarded or _may_be_exact(series.emissions, emissions[:, n + 1 :], emits)
    values = Block.of(series.observations)
    model = kalman_filter.Model(Block.of(transitions), Block.of(emissions), values, steps, n, m, x, u)

    arena = Arena()
    scratch = kalman_filter.Scratch(
        _tableau(arena, n + max(n, m), 2 * u - x, CANCELLED if exact else ROUNDOFF),
        _tableau(arena, max(n, m), m),
        _tableau(arena, 2 * n + m, u),
        arena.block(n, n),
        arena.block(WIDTH, 2 * u - x),
        *(arena.block(n, n) for _ in range(3)),  # type: ignore[call-arg]
        arena.block(2 * n + 1, n),
        arena.block(n + 1 + m, m),
    )
    mean, errors = arena.arrays[scratch.vectors][kalman_filter.MEAN, x : x + n], arena.arrays[scratch.errors]
    mean[:], errors[:n, :n] = start.form.offset, np.diag(start.form.drift)
    root = _narrow_root(start)
    arena.arrays[scratch.work.root][: root.shape[1], x : x + n] = root.T

    kept = steps if keep else 0
    arrays = [np.empty(shape) for shape in ((steps, n), (steps, n, n), (kept, n), (kept, n, n), (kept, n, n))]
    filtered = _Filtered(arrays, np.zeros(kept, bool), exact, 0.0, start)
    mode = kalman_filter.GUARDED if guarded else kalman_filter.EXACT if exact else kalman_filter.NOISY
    status, step, log_evidence = kalman_filter.forward(
        model, moves, emits, scratch, filtered.record, filtered.fresh, mode
    )
    root = arena.arrays[scratch.root][:n, :n].T
    if status == kalman_filter.IMPOSSIBLE:
        raise Impossible(step)
    if log_evidence == -np.inf or not (np.abs(root) <= LARGEST).all() or not np.isfinite(mean).all():
        raise overflow()
    if status == kalman_filter.UNDECIDED:
        return None
    if status == kalman_filter.REDUNDANT:
        del arrays, filtered
        return _filter(series, keep, True)
    drift = np.hypot.reduce(errors[:, :n]) if guarded else mean.copy()
    last = Affine(np.empty((n, 0)), mean.copy(), root[:, root.any(axis=0)], drift)
    return filtered._replace(log_evidence=log_evidence, last=State((), start.cod, last))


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
