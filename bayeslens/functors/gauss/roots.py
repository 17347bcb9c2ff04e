"""Square roots of covariances, and the one factorisation that conditions them and finds their rank.

A *root* has a row for each variable and a column for each independent standard normal source, so the
covariance is ``root @ root.T``. No number here is ever compared with an absolute threshold, or with a
number in other units. An entry is zero if it is rounding error beside the terms that were summed to
make it, and a variable is determined by others if all of its row cancels. So a tiny noise stays, however
vague the prior beside it.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeslens.errors import TooLarge

Floats = NDArray[np.float64]

CANCELLED = 1e-13
"""A sum that is this small beside its terms is zero."""
ROUNDOFF = 4e-15
"""A lower floor for such sums, which is more accurate where no rank can depend on them."""
DEPENDENT = 1e-11
"""A row is zero if every entry is this small beside its terms."""
ON_SUPPORT = 1e-10
"""A value may miss a support by this much, beside the terms that gave the support's position."""
SMALLEST = 1e-154
"""The square of a smaller standard deviation is no normal float."""
LARGEST = 1e150
"""Standard deviations are given within this factor of 1, and values within this many of them."""
_FEW_ROWS, _PLAINLY_FULL = 5, 1e3
"""LAPACK takes over from this many pivots, if it would magnify rounding by less than this."""
LOG_TWO_PI = math.log(2 * math.pi)


def settled(sums: Floats, terms: Floats, floor: float = CANCELLED, least: float = SMALLEST) -> Floats:
    """``sums``, in place, with zero for what has cancelled. ``terms`` has the size of what was summed.

    A row of a root is zero below ``least``. Slopes are ratios of units, and have no such limit.
    """
    size = np.abs(sums)
    sums[size < floor * terms] = 0.0
    sums[(size < DEPENDENT * terms + least).all(axis=1)] = 0.0
    return sums


def product(left: Floats, right: Floats, least: float = SMALLEST) -> Floats:
    """``left @ right``, with zero for what has cancelled."""
    return settled(left @ right, np.abs(left) @ np.abs(right), least=least)


def norms(root: Floats) -> Floats:
    """The standard deviation of each variable."""
    return np.sqrt(np.einsum("ij,ij->i", root, root))


class Echelon(NamedTuple):
    """A root whose sources are rotated so that the ``k``-th of the ``pivots`` rows uses only the first k."""

    root: Floats
    pivots: list[int]
    terms: Floats

    @property
    def rest(self) -> Floats:
        """A root of the covariance given the pivots."""
        return self.root[:, len(self.pivots) :]

    def gain(self) -> Floats:
        """The regression of every variable on the pivots, by back substitution."""
        triangle, sizes = self.root[self.pivots], self.terms[self.pivots]
        gain = np.zeros((len(self.root), len(self.pivots)))
        for k in reversed(range(len(self.pivots))):
            column = self.root[:, k] - gain @ triangle[:, k]
            column[np.abs(column) < CANCELLED * (self.terms[:, k] + np.abs(gain) @ sizes[:, k])] = 0.0
            gain[:, k] = column / triangle[k, k]
        gain[self.pivots] = np.eye(len(self.pivots))
        return gain

    def whitened(self, deviation: Floats) -> Floats:
        """The values of the first sources at which the pivots deviate so from their means."""
        sources = np.zeros(len(self.pivots))
        for k, row in enumerate(self.pivots):
            sources[k] = (deviation[row] - self.root[row, :k] @ sources[:k]) / self.root[row, k]
        return sources

    def log_density(self, sources: Floats, rows: int) -> float:
        """The log-density of the first variables, by the volume of their support, at these first sources."""
        if (np.abs(sources) > LARGEST).any():
            raise TooLarge(
                f"A value is {np.abs(sources).max():.3g} standard deviations from its mean, so the logarithm "
                "of its density is no float. Check its units."
            )
        return float(-(sources @ sources + len(sources) * LOG_TWO_PI) / 2 - self.log_volume(rows))

    def log_volume(self, rows: int) -> float:
        """Half the log of the product of the nonzero eigenvalues of the first variables' covariance."""
        rank = len(self.pivots)
        volume = float(np.log(self.root[self.pivots, range(rank)]).sum())
        if rank in (0, rows):
            return volume
        return volume + echelon(self.gain()[:rows].T).log_volume(rank)


def echelon(root: Floats, rows: int | None = None, floor: float = CANCELLED) -> Echelon:
    """Householder's LQ factorisation on the first ``rows`` rows, which carries the other rows along.

    The next pivot is the row that has cancelled least, and in it the largest entry. The first choice
    reveals the rank in any units, and the second keeps small sources accurate beside large ones.
    """
    rows = len(root) if rows is None else rows
    if rows >= _FEW_ROWS and (plain := _plain_echelon(root, rows)):
        return plain
    root, terms, pivots = root.copy(), np.abs(root), list[int]()
    for k in range(min(rows, root.shape[1])):
        block, sizes = root[:, k:], terms[:, k:]
        left = np.abs(block[:rows]).max(axis=1)
        row = int((left / (sizes[:rows].max(axis=1) + SMALLEST)).argmax())
        if left[row] < SMALLEST:
            break
        if column := int(np.abs(block[row]).argmax()):
            block[:, [0, column]], sizes[:, [0, column]] = block[:, [column, 0]], sizes[:, [column, 0]]
        _reflect(block, sizes, row, floor)
        pivots.append(row)
    return Echelon(root, pivots, terms)


def independent(triangle: Floats, most: float) -> tuple[Floats, float] | None:
    """The inverse of a triangle with columns of length 1, and its norm, unless that is past ``most``."""
    if (
        len(triangle) < triangle.shape[1]
        or not min(map(abs, triangle.diagonal().tolist()), default=1) * most > 1
    ):
        return None
    inverse: Any = np.linalg.inv(triangle)
    condition = math.sqrt(1 + np.vdot(inverse, inverse))
    return (inverse, condition) if condition < most else None


def _plain_echelon(root: Floats, rows: int) -> Echelon | None:
    """By LAPACK, if no variable is nearly determined by the others, so that there is nothing to decide."""
    std = norms(root)[:, None]
    if len(root) > root.shape[1] or not (std >= SMALLEST).all():
        return None
    triangle: Any = np.linalg.qr((root / std).T, "r")
    if not independent(triangle, _PLAINLY_FULL):
        return None
    lower = triangle.T * np.sign(triangle.diagonal())
    lower[np.abs(lower) < CANCELLED] = 0.0
    return Echelon(lower * std, list(range(rows)), (lower != 0) * std)


def _reflect(block: Floats, terms: Floats, row: int, floor: float) -> None:
    """Reflect the sources so that ``row`` keeps only its first entry, which ends positive."""
    first = block[row, 0]
    normal = block[row] / first
    stretch = math.sqrt(normal @ normal)
    if np.count_nonzero(normal) > 1:
        normal[0] += stretch
        scaled, size = normal / (stretch * normal[0]), np.abs(normal)
        along = block @ scaled
        np.maximum(terms, np.abs(along)[:, None] * (terms[row] / abs(first)), out=terms)
        np.maximum(terms, (np.abs(block) @ np.abs(scaled))[:, None] * size, out=terms)
        block -= along[:, None] * normal
        block[np.abs(block[:, 0]) < floor * terms[:, 0], 0] = 0.0
        settled(block[:, 1:], terms[:, 1:], floor)
        first = -first
    if first < 0:
        block[:, 0] *= -1.0
    block[row] = 0.0
    block[row, 0] = abs(first) * stretch


def compressed(root: Floats) -> Floats:
    """A root of the same covariance that is at most about twice as wide as it is tall."""
    if root.shape[1] <= 2 * len(root):
        return root
    if len(root) <= 1:
        return norms(root)[:, None][:, : len(root)]
    reduced = echelon(root)
    return reduced.root[:, : len(reduced.pivots)]


def block_diagonal(first: Floats, second: Floats) -> Floats:
    (rows, columns), (more_rows, more_columns) = first.shape, second.shape
    both = np.zeros((rows + more_rows, columns + more_columns))
    both[:rows, :columns], both[rows:, columns:] = first, second
    return both
