"""Nonlinear maps with Gaussian noise, and their regression on sigma points."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayeslens.errors import InvalidKernel, TypeMismatch, Unsupported
from bayeslens.functors import gauss
from bayeslens.functors.gauss import entries, roots
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.kernels import make
from bayeslens.functors.protocols import State, same_category
from bayeslens.inversion.approximate.processes import Process

_PLAINLY_FREE = 1e-4
_MOST_NODES = 4096
_MOST_NODES_A_SIDE = 24


class SigmaPoints(NamedTuple):
    """Van der Merwe's scaled sigma points: the mean, and ``α √(n + κ)`` standard deviations either way."""

    alpha: float = 1.0
    beta: float = 2.0
    kappa: float = 0.0

    def regression(self, function: Callable[[Any], Any], mean: Any, root: Any) -> Affine:
        """The values at ``x = mean + root u`` as an affine function of u, with the misfit as its noise.

        The usual covariance is rearranged into a sum of squares, so that a negative weight does no harm.
        """
        steps, differences, sizes, spread = _stencils(self, root.shape[1])
        values = function(mean + steps.dot(root.T))
        size = values.shape[1]
        sums, terms = differences @ values, sizes @ np.abs(values)
        both = roots.settled(sums.mT.reshape(2 * size, -1), terms.mT.reshape(2 * size, -1)).dot(spread)
        slopes, misfit, shift = both[:size, : len(root.T)], both[size:, len(root.T) : -1], both[size:, -1]
        return Affine.of(slopes, values[0] + shift, misfit)


@lru_cache(64)
def _stencils(rule: SigmaPoints, n: int) -> tuple[Any, Any, Any, Any]:
    """The points, as sources; the first and second differences of their values; the terms behind those; and
    the matrix that takes first differences to slopes, and second ones to the misfit and the mean's shift."""
    reach, weight = rule.alpha * math.sqrt(n + rule.kappa), rule.beta + rule.alpha**2 * rule.kappa / n
    eye, ones = np.eye(n), np.ones((n, 1))
    differences = np.array([np.hstack([0 * ones, eye, -eye]), np.hstack([-2 * ones, eye, eye])])
    sizes = 1e-2 * np.abs(differences[[0, 0]])  # so that only the last digit counts as cancelled
    spread = np.hstack([eye, eye - 1 / n, math.sqrt(weight) * ones / reach, ones / reach]) / (2 * reach)
    return reach * differences[0].T, differences, sizes, spread


@lru_cache(64)
def _lower(size: int) -> Any:
    return np.tri(size)


def triangular(root: Any) -> Any:
    """A square, lower triangular root of the same covariance: its Cholesky factor, but for signs."""
    size, sources = root.shape
    if sources < size:
        root = np.hstack([root, np.zeros((size, size - sources))])
    return lapack.dgeqrf(root.T)[0][:size].T * _lower(size)


def is_plainly_full(triangle: Any) -> bool:
    """Whether no variable is nearly determined by the earlier ones, so that no rank is in question."""
    return all(abs(row[k]) > _PLAINLY_FREE * math.hypot(*row) for k, row in enumerate(triangle.tolist()))


def lower_root(state: gauss.State) -> Any:
    """The Cholesky factor, found from the root. If the covariance is singular, its last columns are zero."""
    triangle = triangular(state.form.root)
    return triangle if is_plainly_full(triangle) else triangular(state.echelon.root)


class Nonlinear(Process):
    """``x ↦ N(function(x), cov)``. A Gaussian is pushed through it by ``rule``, which makes it affine."""

    category = gauss.GAUSS

    def __init__(self, means: Callable[[Any], Any], noise: gauss.State, dom: tuple[int, ...]) -> None:
        self._means, self.noise, self.dom, self.cod = means, noise, dom, noise.cod
        self.rule: Callable[[Any, Any, Any], Affine] = SigmaPoints().regression

    def pushed_by(self, rule: Callable[[Any, Any, Any], Affine]) -> Nonlinear:
        other = copy.copy(self)
        other.rule = rule
        return other

    def means(self, points: Any) -> Any:
        """The function at each row of ``points``."""
        given, wanted = self._means(points.copy()), (len(points), sum(self.cod))
        values = entries.numbers(given, "the values of the nonlinear function")
        if values.shape != wanted and (wanted[1] > 1 or values.shape != wanted[:1]):
            raise InvalidKernel(
                f"The nonlinear function must give {wanted[1]} numbers a point, as its noise has, but for "
                f"{wanted[0]} points it gave the shape {values.shape}."
            )
        return values.reshape(wanted)

    def admitted(self, prior: Any) -> gauss.State:
        try:
            return same_category(self, prior, State).on(self.dom)
        except TypeMismatch as error:
            raise TypeMismatch(f"{error} The map takes {sum(self.dom)} numbers: see its `inputs`.") from None

    def linearised(self, prior: Any) -> tuple[Affine, Affine]:
        """Affine forms on the prior's standard normal sources: that of the input, and that of the output."""
        prior = self.admitted(prior)
        root = lower_root(prior)
        form = self.rule(self.means, prior.form.offset, root)
        noise = np.concatenate([form.root, self.noise.form.root], 1)
        inputs = Affine(root, prior.form.offset, root[:, :0], prior.form.drift)
        return inputs, Affine(form.matrix, form.offset, noise, form.drift)

    def push(self, state: Any) -> gauss.State:
        _, outputs = self.linearised(state)
        root = np.concatenate([outputs.matrix, outputs.root], 1)
        root = triangle if is_plainly_full(triangle := triangular(root)) else root
        return make((), self.cod, Affine(root[:, :0], outputs.offset, root, outputs.drift))

    def whitened(self, deviations: Any) -> Any:
        """Rows of deviations from the mean, in standard deviations of the noise."""
        return deviations @ self._whitener

    @cached_property
    def _whitener(self) -> Any:
        reduced = self.noise.echelon
        if len(reduced.pivots) < sum(self.cod):
            raise Unsupported("This needs a density, and the noise is singular. Give it a full covariance.")
        return np.array([reduced.whitened(unit) for unit in np.eye(sum(self.cod))])

    def score(self, observation: Any, points: Any) -> Any:
        """``log f(observation | x)`` at each row of ``points``."""
        misses = self.whitened(self.means(points) - self.category.point(self.cod, observation).mean)
        return self.noise.log_density(self.noise.mean) - np.square(misses).sum(1) / 2

    def simulate(self, points: Any, rng: Any) -> Any:
        return self.means(points) + self.noise.sample(len(points), rng)

    def expected_score(self, state: Any, observation: Any) -> float:
        """By Gauss-Hermite quadrature."""
        root = self.admitted(state).echelon.root
        nodes, weights = _hermite(root.shape[1])
        return float(weights @ self.score(observation, state.mean + nodes @ root.T))

    def __repr__(self) -> str:
        return f"<nonlinear map from {sum(self.dom)} numbers to {sum(self.cod)}>"


@cache
def standard(size: int) -> gauss.State:
    return gauss.state(np.zeros(size), 1.0)


@cache
def _hermite(dimension: int) -> tuple[Any, Any]:
    side = min(_MOST_NODES_A_SIDE, int(_MOST_NODES ** (1 / max(dimension, 1)) + 1e-9))
    if side < 2:
        raise Unsupported(f"The free energy of a nonlinear map needs at most 12 dimensions, not {dimension}.")
    nodes, weights = np.polynomial.hermite_e.hermegauss(side)
    grid = np.array(list(product(range(side), repeat=dimension)), np.intp)
    return nodes[grid], (weights / weights.sum())[grid].prod(1)


def nonlinear(
    function: Callable[[Any], Any], cov: Any, inputs: int | None = None, *, vectorised: bool = False
) -> Nonlinear:
    """The map ``x ↦ N(function(x), cov)``, for :func:`laplace`, :func:`unscented` and :func:`importance`.

    ``cov`` is a matrix or its diagonal, with a row for each output. ``inputs`` is the length of x, by
    default that of the output. A ``vectorised`` function takes and gives one row for each of many points.
    """
    if not callable(function):
        raise TypeMismatch(f"A nonlinear map takes a function and a covariance, not {function!r:.80}.")
    size = len(np.atleast_1d(entries.numbers(cov, "the covariance of the nonlinear map")))
    dom = (entries.dimension(size if inputs is None else inputs, "the nonlinear map's inputs"),)
    means = function if vectorised else lambda points: [function(point) for point in points]
    return Nonlinear(means, gauss.state(np.zeros(size), cov), dom)


def as_nonlinear(arrow: Any, who: str) -> Nonlinear:
    """An affine kernel is a nonlinear map too."""
    if isinstance(arrow, Nonlinear):
        return arrow
    if not isinstance(arrow, gauss.Kernel) or not arrow.dom:
        raise TypeMismatch(
            f"{who} takes a Gaussian kernel or bl.approximate.nonlinear(function, cov), not {arrow!r:.80}."
        )
    matrix, offset = arrow.matrix, arrow.offset
    noise = gauss.state(np.zeros(len(offset)), root=arrow.root, wires=arrow.cod)
    return Nonlinear(lambda points: points @ matrix.T + offset, noise, arrow.dom)
