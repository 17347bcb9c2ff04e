"""Weighted samples as states, and kernels that are known only by simulating and scoring them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bayeslens.errors import InvalidKernel, TypeMismatch, Unsupported
from bayeslens.functors import gauss
from bayeslens.functors.gauss import entries
from bayeslens.functors.protocols import Kernel
from bayeslens.inversion.approximate.nonlinear_maps import as_nonlinear, triangular
from bayeslens.inversion.approximate.processes import Cloud, Process
from bayeslens.inversion.approximate.weights import effective_size, generator, resampled
from bayeslens.seeds import seeded


class Particles(Cloud):
    """A state on ℝⁿ: ``values`` has a row for each particle, and ``weights`` sums to one."""

    def __init__(self, values: Any, weights: Any = None) -> None:
        values = entries.numbers(values, "the particles")
        if values.ndim not in (1, 2) or not values.size:
            raise InvalidKernel(f"Particles need a row for each, but have the shape {values.shape}.")
        self.values = values.reshape(len(values), -1)
        given = np.ones(len(values)) if weights is None else weights
        weights = entries.vector(given, len(values), "the weights of the particles")
        if weights.min() < 0 or not weights.max() > 0:
            raise InvalidKernel("The weights of particles must not be negative, nor all zero.")
        self.weights = weights / weights.sum()

    @property
    def effective_sample_size(self) -> float:
        """``1 / Σ w²``: about how many equally weighted particles these are worth."""
        return float(effective_size(self.weights))

    @property
    def mean(self) -> Any:
        return self.weights @ self.values

    @property
    def cov(self) -> Any:
        return self._root @ self._root.T

    @property
    def std(self) -> Any:
        return np.sqrt(self.cov.diagonal())

    @property
    def _root(self) -> Any:
        return (self.values - self.mean).T * np.sqrt(self.weights)

    @cached_property
    def gaussian(self) -> gauss.State:
        """The Gaussian with the same mean and covariance."""
        return gauss.state(self.mean, root=triangular(self._root))

    def sample(self, count: int, seed: Any = None) -> Any:
        """``count`` rows, by systematic resampling, in random order."""
        rng = seeded(seed)
        return self.values[rng.permutation(resampled(self.weights, count, rng))]

    def __rshift__(self, other: Any) -> Any:
        """Each particle goes through a Gaussian kernel, or the whole through a process."""
        if isinstance(other, Kernel):
            simulate = as_nonlinear(other, "A state of particles").simulate
            return Particles(simulate(self.of_width(sum(other.dom)), generator(0, self.values)), self.weights)
        return other.push(self) if hasattr(other, "push") else NotImplemented

    def of_width(self, size: int | None) -> Any:
        """The values, once they are known to have this many coordinates."""
        if size not in (None, self.values.shape[1]):
            raise TypeMismatch(f"The map takes {size} numbers, but the prior has {self.values.shape[1]}.")
        return self.values

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        mean, std = (np.array2string(part, precision=4, threshold=12) for part in (self.mean, self.std))
        return f"<{len(self)} particles, worth {self.effective_sample_size:.0f}: mean {mean}, std {std}>"


class Simulator(Process):
    """A kernel that can be simulated, scored or both. It becomes a lens by :func:`importance`."""

    def __init__(self, simulate: Callable[..., Any] | None, score: Callable[..., Any] | None) -> None:
        self._simulate, self._score = simulate, score

    def simulate(self, points: Any, rng: Any) -> Any:
        if self._simulate is None:
            raise Unsupported("Pushing a state through this simulator needs its `simulate`. Give it one.")
        values = entries.numbers(self._simulate(points.copy(), rng), "what `simulate` gives")
        if values.shape[:1] != (len(points),):
            raise InvalidKernel(
                f"`simulate` must give {len(points)} rows, but gave the shape {values.shape}."
            )
        return values

    def score(self, observation: Any, points: Any) -> Any:
        if self._score is None:
            raise Unsupported("Inverting this simulator needs its `score`. Give it one.")
        scores = np.asarray(self._score(observation, points.copy()), float)
        if scores.shape not in ((len(points),), (len(points), 1)):
            raise InvalidKernel(
                f"`score` must give {len(points)} numbers, but gave the shape {scores.shape}."
            )
        if not (scores < np.inf).all():
            raise InvalidKernel("`score` gave NaN or +inf. It must give log-densities, and -inf for zero.")
        return scores.ravel()

    def push(self, state: Any) -> Any:
        raise Unsupported("A simulator needs a seed and a number of samples: use bl.approximate.importance.")

    def __repr__(self) -> str:
        return "<simulator>"


def by_density(kernel: Any) -> Simulator:
    """A kernel of Giry, on one coordinate for each wire. Simulating it takes one call for each particle."""

    def simulate(points: Any, rng: Any) -> Any:
        return [np.ravel(kernel(tuple(x) if len(x) > 1 else x[0]).sample(1, rng)) for x in points.tolist()]

    return Simulator(simulate, lambda y, points: kernel.log_density(*points.T, *np.atleast_1d(y)))


def simulator(
    simulate: Callable[..., Any] | None = None, score: Callable[..., Any] | None = None
) -> Simulator:
    """A kernel given by ``simulate(xs, rng)``, an output for each row of ``xs``, and by ``score(y, xs)``,
    the log-density of one ``y`` for each row. A filter only simulates its transition and scores its emission.
    """
    given = [function for function in (simulate, score) if function is not None]
    if not given or not all(map(callable, given)):
        raise TypeMismatch(
            "A simulator takes the functions simulate(xs, rng) and score(y, xs), or one of them."
        )
    return Simulator(simulate, score)
