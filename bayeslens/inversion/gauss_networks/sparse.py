"""Conditioning a long, narrow network in time linear in its size. Importing this module loads Numba.

In deviations from the prior means, each box says that ``root⁻¹ (output − matrix input)`` is standard normal.
Givens rotations bring these equations to a triangle in the planner's order (George and Heath 1980). Row ``k``
of it is the posterior box of coordinate ``k`` given its separator, and a reverse sweep applies those boxes
(Takahashi's recurrence).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayeslens.diagrams.elimination import COMPILED_EFFORT, Ints, Scopes
from bayeslens.functors.gauss import roots
from bayeslens.functors.gauss.roots import Floats
from bayeslens.functors.protocols import Factor
from bayeslens.inversion.tiers import PLANNER
from bayeslens.jit import compiled, lean
from bayeslens.limits import require_memory

_GROWTH = 1.05
"""The planner's work is the sum of this to the power of each clique's size."""
_MOST_INFLATED = 1e6
"""The most that a variance may be beside its value given all else. It errs by that many roundoffs.
A mean may be as many of those standard deviations from the prior's."""


class Equations(NamedTuple):
    """Coordinates are numbered by their ``places`` in the planner's order, and rows sorted by the first."""

    places: Ints
    rows: Scopes
    weights: Floats
    precisions: Floats
    """Of each coordinate given all the others."""
    prior: Floats
    """The means, as a column that is not in the planner's order."""
    log_volume: float
    separators: Scopes

    @classmethod
    def of(cls, factors: Sequence[Factor], spans: Mapping[str, range], ceiling: float) -> Equations | None:
        """None if a box is noiseless, or the planner's work for each coordinate is past the ceiling."""
        whitened = {id(factor.kernel): factor.kernel for factor in factors}
        whitened = {key: _whitened(kernel) for key, kernel in whitened.items()}
        if None in whitened.values():
            return None
        members, weights, starts, volumes = [], [], [0], []
        prior = np.zeros(size := sum(map(len, spans.values())))
        for kernel, inputs, outputs in factors:
            rows, volume = whitened[id(kernel)]
            own = [k for variable in inputs + outputs for k in spans[variable]]
            split = len(own) - len(rows)
            members += own * len(rows)
            with np.errstate(over="ignore", invalid="ignore"):
                prior[own[split:]] = kernel.form.matrix.dot(prior[own[:split]]) + kernel.form.offset
            for row in rows:
                weights += row
                starts.append(len(weights))
            volumes.append(volume)
        scopes = Scopes(np.array(starts), np.array(members))
        sizes, waits = np.full(size, _GROWTH), np.zeros(size, np.int64)
        order = PLANNER.load().best_order(scopes, sizes, waits, ceiling * size, 1e3 * COMPILED_EFFORT)
        if order.work > ceiling * size:
            return None
        places, (bounds, neighbours) = order.variables.argsort(), order.separators
        owners = np.repeat(np.arange(size), np.diff(bounds))
        separators = Scopes(bounds.copy(), np.sort(owners * size + places[neighbours[: bounds[-1]]]) % size)
        columns, lengths = places[scopes.members], np.diff(starts)
        firsts = np.minimum.reduceat(columns, scopes.starts[:-1])
        by_row, by_entry = firsts.argsort(kind="stable"), np.repeat(firsts, lengths).argsort(kind="stable")
        rows = Scopes(np.append(0, lengths[by_row].cumsum()), columns[by_entry])
        with np.errstate(over="ignore"):
            precisions: Any = np.bincount(columns, np.square(weights), size)
        ordered, log_volume = np.array(weights)[by_entry], math.fsum(volumes)
        return cls(places, rows, ordered, precisions, prior[:, None], log_volume, separators)

    @np.errstate(over="ignore", invalid="ignore")
    def given(self, seen: Ints, readings: Floats) -> Triangle | None:
        """``readings`` has a row for each coordinate that is ``seen``, and a column for each case."""
        size, cases, entries = len(self.places), readings.shape[1], len(self.separators.members)
        require_memory(16 * (size * cases + entries), "Conditioning this Gaussian network")
        hidden, means, misfits = np.ones(size, bool), np.zeros((size, cases)), np.zeros((2, cases))
        hidden[self.places[seen]], means[self.places[seen]] = False, readings - self.prior[seen]
        each, between = np.zeros((4, size)), np.zeros((2, entries))
        _eliminate(*self.rows, self.weights, *self.separators, hidden, means, misfits, each, between)
        _substitute(*self.separators, hidden, means, each, between)
        variances, moved = each[_VARIANCE], np.maximum(means.max(1), -means.min(1))
        inflation = (np.maximum(variances, moved**2 / _MOST_INFLATED) * self.precisions).max()
        is_in_range = (variances + ~hidden).min() > 1e-300 and np.isfinite(self.prior).all()
        if not (inflation < _MOST_INFLATED and is_in_range):
            return None
        constant = len(seen) * roots.LOG_TWO_PI / 2 + self.log_volume + np.log(each[_PIVOT, hidden]).sum()
        means = means[self.places]
        means += self.prior
        return Triangle(self, -constant - misfits[0] / 2, means, variances, between[_COVARIANCE])


def _whitened(kernel: Any) -> tuple[list[list[float]], float] | None:
    """The weights of a box's equations, and the logarithm of its noise's volume."""
    matrix, offset, root, _ = kernel.form
    if root.shape == (1, 1) and (std := abs(root.item())):
        return [[*[-w / std for w in matrix[0].tolist()], 1 / std]], math.log(std)
    if len((reduced := kernel.echelon).pivots) < len(offset):
        return None
    std = roots.norms(reduced.root)
    inverse = np.linalg.inv(reduced.root / std[:, None]) / std
    rows = np.hstack([-inverse @ matrix, inverse])
    return rows.tolist(), reduced.log_volume(len(offset))


class Triangle(NamedTuple):
    """The posterior's means, and its covariances within each clique."""

    equations: Equations
    log_evidence: Floats
    means: Floats
    variances: Floats
    covariances: Floats

    def roots(self, index: Ints) -> Floats:
        """A square root of the covariance of each row of coordinates, which must be those of one wire."""
        places, (starts, members) = self.equations.places[index], self.equations.separators
        if index.shape[1] == 1:
            return np.sqrt(self.variances[places])[:, None]
        size, pairs = len(self.variances), (places[:, None], places[:, :, None])
        keys = np.repeat(np.arange(size), np.diff(starts)) * size + members
        found = keys[:-1].searchsorted(np.minimum(*pairs) * size + np.maximum(*pairs))
        blocks = np.where(np.equal(*pairs), self.variances[pairs[0]], self.covariances[found])
        return np.linalg.cholesky(blocks)


_PIVOT, _VARIANCE, _ROW, _PRODUCT = range(4)
"""The rows of ``each``, which has a column for each coordinate. The last two are scratch."""
_SLOPE, _COVARIANCE = range(2)
"""The rows of ``between``, which has a column for each member of a separator."""


@compiled(**lean())
def _eliminate(
    starts: Ints,
    columns: Ints,
    weights: Floats,
    bounds: Ints,
    separators: Ints,
    hidden: Any,
    sides: Floats,
    misfits: Floats,
    each: Floats,
    between: Floats,
) -> None:
    """Rotate each equation into the triangle.

    ``sides`` has the readings, and gets the triangle's right-hand sides. What is left of an equation's own
    adds its square to ``misfits[0]``.
    """
    row, slopes, side, size = each[_ROW], between[_SLOPE], misfits[1], len(hidden)
    for equation in range(len(starts) - 1):
        k = size
        for case in range(len(side)):
            side[case] = 0.0
        for entry in range(starts[equation], starts[equation + 1]):
            j, weight = columns[entry], weights[entry]
            if hidden[j]:
                k, row[j] = min(k, j), row[j] + weight
            else:
                for case in range(len(side)):
                    side[case] -= weight * sides[j, case]
        while k < size:
            length, cos, sin, after = math.hypot(each[_PIVOT, k], row[k]), 1.0, 0.0, size
            if length > 0:
                cos, sin = each[_PIVOT, k] / length, row[k] / length
            each[_PIVOT, k], row[k] = length, 0.0
            for entry in range(bounds[k + 1] - 1, bounds[k] - 1, -1):
                j, slope = separators[entry], slopes[entry]
                slopes[entry], row[j] = cos * slope + sin * row[j], cos * row[j] - sin * slope
                after = j if row[j] != 0 else after
            for case in range(len(side)):
                old = sides[k, case]
                sides[k, case], side[case] = cos * old + sin * side[case], cos * side[case] - sin * old
            k = after
        for case in range(len(side)):
            misfits[0, case] += side[case] ** 2


@compiled(**lean())
def _substitute(
    bounds: Ints, separators: Ints, hidden: Any, means: Floats, each: Floats, between: Floats
) -> None:
    """Turn the right-hand sides into means, and find the covariances."""
    gains, products, covariances = each[_ROW], each[_PRODUCT], between[_COVARIANCE]
    for k in range(len(hidden) - 1, -1, -1):
        if not hidden[k]:
            continue
        spread, own = 1 / each[_PIVOT, k], range(bounds[k], bounds[k + 1])
        for case in range(means.shape[1]):
            means[k, case] *= spread
        for entry in own:
            j = separators[entry]
            gains[j] = gain = -between[_SLOPE, entry] * spread
            products[j] = gain * each[_VARIANCE, j]
            for case in range(means.shape[1]):
                means[k, case] += gain * means[j, case]
        for entry in own:  # outside the separator the gains are zero, and the products are never read
            j, total = separators[entry], 0.0
            for other in range(bounds[j], bounds[j + 1]):
                total += covariances[other] * gains[separators[other]]
                products[separators[other]] += covariances[other] * gains[j]
            products[j] += total
        variance = spread**2
        for entry in own:
            j = separators[entry]
            covariances[entry], variance, gains[j] = products[j], variance + gains[j] * products[j], 0.0
        each[_VARIANCE, k] = variance
