"""Affine forms: the numbers of a Gaussian kernel, without its wires."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayeslens.functors.gauss import roots
from bayeslens.functors.gauss.roots import Echelon, Floats
from bayeslens.limits import ALWAYS_FITS, require_memory

_EQUAL = 1e-8


class Affine(NamedTuple):
    """``x ↦ matrix x + offset + root ε``, where ε is standard normal.

    ``drift`` is how far the offset would have moved had every term behind it been wrong by its own size.
    Times the unit roundoff it estimates the offset's error, and so says how closely a support can be met.
    It has signs so that it grows along a composite as errors do, and not exponentially as a bound would.
    """

    matrix: Floats
    offset: Floats
    root: Floats
    drift: Floats

    @staticmethod
    def of(matrix: Floats, offset: Floats | None = None, root: Floats | None = None) -> Affine:
        offset = np.zeros(len(matrix)) if offset is None else offset
        return Affine(matrix, offset, np.empty((len(matrix), 0)) if root is None else root, offset)

    def rows(self, index: Any) -> Affine:
        return Affine(self.matrix[index], self.offset[index], self.root[index], self.drift[index])

    def then(self, other: Affine, sources: int = 0) -> Affine:
        """The composite. The other's noise comes from new sources, numbered from ``sources`` at least."""
        used = self.root.shape[1]
        sources = max(sources, used)
        root = np.zeros((len(other.root), sources + other.root.shape[1]))
        root[:, sources:] = other.root
        if used:
            root[:, :used] = roots.product(other.matrix, self.root)
        matrix = (
            roots.product(other.matrix, self.matrix, 0) if self.matrix.size else other.matrix @ self.matrix
        )
        offset, drift = other.moved(self.offset, self.drift)
        return Affine(matrix, offset, root, drift)

    def moved(self, value: Floats, drift: Floats) -> tuple[Floats, Floats]:
        """The mean at a value, and its drift."""
        carried = self.matrix @ drift + self.drift
        fresh = np.abs(self.matrix) @ np.abs(value) + np.abs(self.offset)
        return self.matrix @ value + self.offset, carried + np.copysign(fresh, carried)

    def beside(self, other: Affine) -> Affine:
        require_form(
            len(self.offset) + len(other.offset),
            sum(f.matrix.shape[1] + f.root.shape[1] for f in (self, other)),
        )
        return Affine(
            roots.block_diagonal(self.matrix, other.matrix),
            np.concatenate([self.offset, other.offset]),
            roots.block_diagonal(self.root, other.root),
            np.concatenate([self.drift, other.drift]),
        )

    def plugged(self, start: int, point: Affine) -> Affine:
        """The form with the inputs from ``start`` on fixed at a point."""
        stop = start + len(point.offset)
        offset, drift = self._replace(matrix=self.matrix[:, start:stop]).moved(point.offset, point.drift)
        return Affine(np.hstack([self.matrix[:, :start], self.matrix[:, stop:]]), offset, self.root, drift)

    def split(self, count: int) -> tuple[Affine, Affine]:
        """The first ``count`` outputs given the inputs, and the others given the inputs and those."""
        reduced = roots.echelon(self.root, count)
        first, rest = self.rows(slice(count)), self.rows(slice(count, None))
        gain = np.zeros((len(rest.offset), count))
        gain[:, reduced.pivots] = reduced.gain()[count:]
        terms = np.abs(rest.matrix) + np.abs(gain) @ np.abs(first.matrix)
        matrix = np.hstack([roots.settled(rest.matrix - gain @ first.matrix, terms, least=0), gain])
        offset, drift = rest._replace(matrix=-gain).moved(first.offset, first.drift)
        return (
            first._replace(root=reduced.root[:count, : len(reduced.pivots)]),
            Affine(matrix, offset, reduced.rest[count:], drift),
        )

    def observed(self, reduced: Echelon, point: Affine) -> tuple[float, Affine]:
        """For a state whose first outputs are seen at a point: their log-density, and the others' state.

        ``reduced`` is the echelon form of the root on those outputs. The density is by the length, area or
        volume of their support, and its logarithm is ``-inf`` off it.
        """
        count, rank = len(point.offset), len(reduced.pivots)
        sources = reduced.whitened(point.offset - self.offset[:count])
        wander = reduced.whitened(-self.drift[:count] - np.copysign(point.drift, self.drift[:count]))
        offset, drift = self._replace(matrix=reduced.root[:, :rank]).moved(sources, wander)
        rest = Affine(self.matrix, offset, reduced.rest, drift).rows(slice(count, None))
        if rank < count:
            terms = np.abs(reduced.gain()[:count]) @ np.abs(point.drift[reduced.pivots])
            slack = roots.ON_SUPPORT * (terms + np.abs(drift[:count]) + np.abs(point.drift))
            slack += roots.CANCELLED * (reduced.terms[:count, :rank] @ np.abs(sources))
            if (np.abs(offset[:count] - point.offset) > slack).any():
                return -math.inf, rest
        return reduced.log_density(sources, count), rest

    def is_close(self, other: Affine) -> bool:
        """Equality up to rounding, with each number measured against others in its own units."""
        if self.matrix.shape != other.matrix.shape:
            return False
        std = np.maximum(roots.norms(self.root), roots.norms(other.root))
        slopes = np.maximum(np.abs(self.matrix), np.abs(other.matrix))
        steepest = (slopes[std > 0] / std[std > 0, None]).max(axis=0, initial=0.0)
        slack = _EQUAL * std + roots.ON_SUPPORT * (np.abs(self.drift) + np.abs(other.drift))
        covariances = self.root @ self.root.T - other.root @ other.root.T
        return bool(
            (np.abs(self.offset - other.offset) <= slack).all()
            and (np.abs(self.matrix - other.matrix) <= _EQUAL * (slopes + np.outer(std, steepest))).all()
            and (np.abs(covariances) <= _EQUAL * np.outer(std, std)).all()
        )


def stacked(forms: Sequence[Affine], inputs: int) -> Affine:
    """The outputs of forms on the same inputs and the same sources, of which some use only the first."""
    if len(forms) == 1:
        return forms[0]
    if not forms:
        return Affine.of(np.empty((0, inputs)))
    matrices, offsets, parts, drifts = zip(*forms)
    offset, sources = np.concatenate(offsets), max(part.shape[1] for part in parts)
    require_form(len(offset), inputs + sources)
    root, row = np.zeros((len(offset), sources)), 0
    for part in parts:
        root[row : row + len(part), : part.shape[1]] = part
        row += len(part)
    return Affine(np.concatenate(matrices), offset, root, np.concatenate(drifts))


def identity(dimension: int) -> Floats:
    require_form(dimension, dimension)
    return np.eye(dimension)


def require_form(rows: int, columns: int) -> None:
    if (size := 40 * rows * columns) > ALWAYS_FITS:
        remedy = "Ask for fewer wires at once, or use Model.given, which needs no joint covariance."
        require_memory(size, f"A Gaussian kernel with {rows} outputs", remedy)
