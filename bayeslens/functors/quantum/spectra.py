"""Positive matrices in square-root form, where supports and the Petz map are decided.

An *amplitude* is the square root of an eigenvalue. Rounding disturbs amplitudes by 1e-16, so this form
tells an eigenvalue of 1e-24 from zero, which the matrix itself cannot.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayeslens.functors.protocols import Space
from bayeslens.functors.quantum.operations import Kraus, Step, spread
from bayeslens.functors.quantum.wires import blocks_of, dimension, require_matrices

EPSILON = float(np.finfo(float).eps)
CANCELLED = 1e-13
"""An amplitude is zero if it is this much smaller than the terms that were added to make it."""
_PLAINLY_FULL = 1e-4
"""Eigenvalues down to this share of the largest keep twelve digits."""
_CHEAP = 32
"""Up to this dimension, trying for the eigenvalues costs less than first testing whether they will do."""


class Spectrum(NamedTuple):
    """``V diag(amplitudes)² V†``. The columns of V are orthonormal, and each lies in one block."""

    vectors: Any
    amplitudes: Any
    polar: Any = None
    """After a step, a function that gives ``V W†``, where ``[K₁ L, K₂ L, ...] = V diag(amplitudes) W†``."""

    @property
    def factor(self) -> Any:
        """``L``, with ``L L†`` the matrix."""
        return self.vectors * self.amplitudes

    @property
    def matrix(self) -> Any:
        factor = self.factor
        return factor @ factor.conj().T

    @property
    def root(self) -> Any:
        return self.factor @ self.vectors.conj().T

    def homes(self, space: Space) -> list[Any]:
        """For each block, the columns that lie in it."""
        peaks = np.abs(self.vectors).argmax(0)
        return [np.flatnonzero(np.isin(peaks, rows)) for rows in blocks_of(space)]


def rounding(size: int) -> float:
    """How far rounding moves the eigenvalues of a matrix, as a share of the largest."""
    return EPSILON * (4 + size**0.5)


def is_positive(matrix: Any, slack: float) -> bool:
    """Whether every eigenvalue of a Hermitian matrix is above ``-slack``."""
    shifted = matrix.copy()
    shifted.ravel()[:: len(matrix) + 1] += slack
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def of_matrix(matrix: Any, space: Space) -> Spectrum:
    """Eigenvalues that rounding could explain are zero, unless the matrix is diagonal."""
    diagonal = matrix.diagonal().real
    if np.count_nonzero(matrix) == np.count_nonzero(diagonal):
        (present,) = np.nonzero(diagonal > 0)
        vectors = np.zeros((len(matrix), len(present)), complex)
        vectors[present, np.arange(len(present))] = 1
        return Spectrum(vectors, np.sqrt(diagonal[present]))
    blocks = blocks_of(space)
    if len(blocks) == 1:
        return _of_block(matrix)
    return _joined([_of_block(matrix[rows[:, None], rows]) for rows in blocks], blocks)


def _of_block(matrix: Any) -> Spectrum:
    values, vectors = np.linalg.eigh(matrix)
    first = values.searchsorted(max(rounding(len(values)) * values[-1], -2 * values[0], 0), "right")
    return Spectrum(vectors[:, first:], np.sqrt(values[first:]))


def _joined(parts: list[Spectrum], blocks: list[Any]) -> Spectrum:
    amplitudes = np.concatenate([part.amplitudes for part in parts])
    vectors, start = np.zeros((sum(map(len, blocks)), len(amplitudes)), complex), 0
    for part, rows in zip(parts, blocks):
        vectors[rows, start : start + len(part.amplitudes)] = part.vectors
        start += len(part.amplitudes)
    order = np.concatenate(blocks).argsort()
    return Spectrum(
        vectors, amplitudes, parts[0].polar and (lambda: np.vstack([p.polar() for p in parts])[order])
    )


def pushed(spectrum: Spectrum, step: Step, cut: Space) -> Spectrum:
    """The spectrum after a resolved step."""
    if not len(spectrum.amplitudes):
        return Spectrum(np.zeros((dimension(step.after(cut)), 0), complex), spectrum.amplitudes)
    if step.operation.is_reversible:
        return Spectrum(spread(step, cut, spectrum.vectors)[0], spectrum.amplitudes)
    products = spread(step, cut, spectrum.factor)
    require_matrices(5 * len(products), *products.shape[1:])
    factor = products.transpose(1, 0, 2).reshape(products.shape[1], -1)
    blocks = blocks_of(step.after(cut))
    if len(blocks) == 1 == len(blocks_of(cut)):
        return _of_factor(factor, CANCELLED * max(spectrum.amplitudes.tolist()) * step.operation.most_reach)
    floors = CANCELLED * _uncancelled(spectrum, step, cut)
    return _joined([_of_factor(factor[rows], floors[rows].max()) for rows in blocks], blocks)


def _uncancelled(spectrum: Spectrum, step: Step, cut: Space) -> Any:
    """How large each row could be after the step. Blocks keep their own scales, however small."""
    blocks, reach = blocks_of(cut), step.operation.reach
    scales = np.full(len(spectrum.vectors), spectrum.amplitudes.max())
    if len(blocks) > 1:
        for rows, columns in zip(blocks, spectrum.homes(cut)):
            scales[rows] = spectrum.amplitudes[columns].max(initial=0)
    return (reach @ scales.reshape(dimension(cut[: step.offset]), reach.shape[1], -1)).ravel()


def _of_factor(factor: Any, floor: float) -> Spectrum:
    """By a singular value decomposition, unless the matrix is so well conditioned that squaring is harmless.

    LAPACK is quicker on a tall matrix than on a wide one, hence the transposes.
    """
    if 8 <= len(factor) <= factor.shape[1]:
        matrix, least = factor.dot(factor.conj().T), max(floor**2, 1e-200)
        if len(matrix) <= _CHEAP or is_positive(matrix, -max(_PLAINLY_FULL * np.linalg.norm(matrix), least)):
            values, basis = np.linalg.eigh(matrix)
            if values[0] > max(_PLAINLY_FULL * values[-1], least):
                roots = np.sqrt(values)
                return Spectrum(basis, roots, lambda: (basis / roots).dot(basis.conj().T).dot(factor))
    origins, amplitudes, vectors = np.linalg.svd(factor.T, full_matrices=False)
    rank = np.count_nonzero(amplitudes > floor)
    return Spectrum(vectors[:rank].T, amplitudes[:rank], lambda: origins[:, :rank].dot(vectors[:rank]).T)


def petz(prior: Spectrum, after: Spectrum, dom: Space, cod: Space) -> Kraus:
    """The Petz map ``cod → dom`` of a step, with the Kraus operators ``√σ K† N(σ)^(-1/2)``.

    They are polar factors, so nothing is divided, and they are a channel however small the eigenvalues are.
    """
    polar, (outputs, rank), inputs = after.polar(), prior.vectors.shape, len(after.vectors)
    require_matrices(3 * polar.shape[1] // rank, outputs, inputs)
    products = prior.vectors.dot(polar.conj().reshape(-1, rank).T)
    operators = products.reshape(outputs, inputs, -1).transpose(2, 0, 1)
    inverse = Kraus(cod, dom, completed(operators, after, cod, dom))
    inverse.is_reversible = False
    return inverse


def completed(operators: Any, support: Spectrum, dom: Space, cod: Space) -> Any:
    """Kraus operators that are a channel on a support, with more that send the rest to one block."""
    size, rank = support.vectors.shape
    if rank == size:
        return operators
    target, pieces = max(blocks_of(cod), key=len), []
    for rows, columns in zip(blocks_of(dom), support.homes(dom)):
        basis = np.linalg.qr(support.vectors[rows[:, None], columns], "complete")[0]
        rest = basis[:, len(columns) :].conj().T
        pieces += [(rows, rest[k : k + len(target)]) for k in range(0, len(rest), len(target))]
    require_matrices(2 * (len(operators) + len(pieces)), *operators.shape[1:])
    extra = np.zeros((len(pieces), *operators.shape[1:]), complex)
    for operator, (rows, piece) in zip(extra, pieces):
        operator[target[: len(piece), None], rows] = piece
    return np.concatenate([operators, extra])
