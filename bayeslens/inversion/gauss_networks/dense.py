"""Conditioning on the joint root, which is worked out once with each row scaled to length 1.

Observing some rows projects the others off their span. That is accurate while nothing nearly cancels.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayeslens.diagrams.elimination import Ints
from bayeslens.errors import TooLarge
from bayeslens.functors.gauss import GAUSS, roots
from bayeslens.functors.gauss.roots import Floats
from bayeslens.functors.protocols import Factor

_MOST_MAGNIFIED = 1e4
"""How much larger than the roundoff an error may be, beside a posterior standard deviation."""
_MOSTLY_EXPLAINED = 0.01
"""A variance that falls below this share is found from its root, and not by subtraction."""
_FEW = 32
"""A well-conditioned root on more coordinates than this is left wide, which saves its factorisation."""


def _triangle(root: Floats) -> Any:
    """NumPy's own triangle of the factorisation takes as long again on a small network."""
    packed = np.linalg.qr(root.mT, "raw")[0].mT[..., : root.shape[-2], :]
    return packed * _upper(*packed.shape[-2:])


@lru_cache(16)
def _upper(rows: int, columns: int) -> Any:
    return np.tri(columns, rows, dtype=bool).T


class Joint:
    """The prior is ``mean + std * (directions @ ε)``."""

    def __init__(self, mean: Floats, std: Floats, directions: Floats) -> None:
        self.mean, self.std, self.directions = mean[:, None], std[:, None], directions
        self.correlations = directions @ directions.T

    @classmethod
    def of(cls, factors: Sequence[Factor], spaces: Mapping[str, int]) -> Joint | None:
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                state = GAUSS.contract(factors, (), list(spaces), spaces)
                std = state.std
        except TooLarge:
            return None
        if not (np.isfinite(std).all() and np.isfinite(state.form.offset).all() and std.all()):
            return None
        return cls(state.form.offset, std, state.form.root / std[:, None])

    @cached_property
    def condition(self) -> float:
        """No combination of variables has less than its reciprocal for a spread, whatever is observed."""
        inverse = roots.independent(_triangle(self.directions), _MOST_MAGNIFIED)
        return np.inf if inverse is None else inverse[1]

    def given(self, seen: Ints, readings: Floats) -> Projection | None:
        """``readings`` has a row for each coordinate that is ``seen``, and a column for each case."""
        observed = self.directions.take(seen, 0)
        if (inverse := roots.independent(_triangle(observed), _MOST_MAGNIFIED)) is None:
            return None
        weights, scale = inverse[0].T, self.std.take(seen, 0)
        sources = (weights / scale.T).dot(readings - self.mean.take(seen, 0))
        if not np.vdot(sources, sources) < roots.LARGEST**2:
            return None
        log_volume = np.log(np.abs(weights.diagonal()) / scale[:, 0]).sum()
        log_evidence = (
            log_volume - len(seen) * roots.LOG_TWO_PI / 2 - np.einsum("ij,ij->j", sources, sources) / 2
        )
        along = weights @ self.correlations.take(seen, 0)
        return Projection(self, log_evidence, sources, along, observed, weights, inverse[1])


class Projection:
    """``weights @ observed`` is an orthonormal basis, and each coordinate has a column ``along`` it."""

    def __init__(
        self,
        joint: Joint,
        log_evidence: Floats,
        sources: Floats,
        along: Floats,
        observed: Floats,
        weights: Floats,
        condition: float,
    ) -> None:
        self.log_evidence, self.means = log_evidence, (joint.std * along.T).dot(sources)
        self.means += joint.mean
        self._joint, self._along, self._observed, self._weights = joint, along, observed, weights
        self._least = condition / _MOST_MAGNIFIED

    def _unexplained(self, index: Ints) -> Floats:
        return self._joint.directions[index] - self._along.T[index] @ self._weights @ self._observed

    def roots(self, index: Ints) -> Floats | None:
        """A square root of the covariance of each row of coordinates, or None if one cancels too far."""
        count, size = index.shape
        if size == 1:
            left = 1 - np.einsum("ij,ij->j", self._along, self._along)[index]
            if (least := left.min()) < _MOSTLY_EXPLAINED:
                small = left < _MOSTLY_EXPLAINED
                left[small] = roots.norms(self._unexplained(index[small])) ** 2
                least = left.min()
            return None if least < self._least**2 else self._joint.std[index] * np.sqrt(left)[:, None]
        triangles = _triangle(self._unexplained(index.ravel()).reshape(count, size, -1))
        if triangles.shape[1] < size or np.linalg.svd(triangles, compute_uv=False).min() < self._least:
            return None
        return self._joint.std[index] * triangles.mT

    def root(self, index: Ints) -> Floats | None:
        """The same for one row of coordinates, which may be long."""
        if len(index) > _FEW and self._least * self._joint.condition < 100:
            return self._joint.std[index] * self._unexplained(index)
        found = self.roots(index[None])
        return None if found is None else found[0]
