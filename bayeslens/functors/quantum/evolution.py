"""Sending a matrix through steps, and back through them by the Petz map."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from bayeslens.functors.protocols import Space
from bayeslens.functors.quantum import fusion, spectra
from bayeslens.functors.quantum.operations import Operation, Step, sandwich
from bayeslens.functors.quantum.wires import dimension, require_matrices

SMALL = 32
"""Up to this dimension everything that is worked out is kept. Beyond it, memory and passes count."""
_ACCURACY = 1e-8
"""The error, by a cautious estimate, up to which the plain formula stands in for the square-root one."""


class Eigenbasis(NamedTuple):
    """The eigenvalues and eigenvectors of a computed matrix, whose smallest may be mere rounding."""

    values: Any
    vectors: Any

    @property
    def doubts(self) -> Any:
        """The relative error of each eigenvalue, and so of its vector. It is 1 where nothing is known."""
        noise = spectra.rounding(len(self.values)) * self.values[-1]
        return noise / np.maximum(self.values, noise)

    def express(self, matrix: Any) -> Any:
        return self.vectors.conj().T @ matrix @ self.vectors


class Recovery(Operation):
    """The Petz map of the step that made ``after`` from ``after.parent``, on all the wires of that cut.

    Its Kraus operators are as large as the state, so they are made when they are needed and not kept.
    """

    def __init__(self, after: Any, is_adjoint: bool = False) -> None:
        self.after, self.is_adjoint = after, is_adjoint
        ends = after.space, after.parent.space
        self.dom, self.cod = ends[::-1] if is_adjoint else ends
        self.is_reversible = after.step.operation.is_reversible

    def adjoint(self) -> Recovery:
        return Recovery(self.after, not self.is_adjoint)

    def resolved(self, offset: int) -> Step:
        step, before = self.after.step, self.after.parent
        if self.is_reversible:
            step = step.resolved().adjoint()
        else:
            prior = before.spectrum
            is_kept = max(before.size, self.after.size) <= SMALL
            after = self.after.spectrum if is_kept else spectra.pushed(prior, step.resolved(), before.space)
            step = Step(0, spectra.petz(prior, after, before.space, self.after.space))
        return Step(step.offset + offset, step.operation.adjoint() if self.is_adjoint else step.operation)


def evolve(matrix: Any, cut: Space, steps: Sequence[Step]) -> Any:
    """The Hermitian matrix after the steps."""
    widest = max(map(dimension, accumulate(steps, _after, initial=cut)))
    if widest <= SMALL // (1 if len(steps) == 1 else 2):
        return _one_by_one(matrix, cut, steps)
    require_matrices(6, widest, widest)
    for run in _runs(cut, steps):
        recovered = _recovered(matrix, run) if _recovers(run[0], cut) else None
        matrix = _in_passes(matrix, cut, run) if recovered is None else recovered
        cut = reduce(_after, run, cut)
    return matrix


def _after(cut: Space, step: Step) -> Space:
    return step.after(cut)


def _one_by_one(matrix: Any, cut: Space, steps: Sequence[Step]) -> Any:
    for step in steps:
        matrix, cut = sandwich(step.resolved(), cut, matrix), step.after(cut)
    return matrix


def _in_passes(matrix: Any, cut: Space, steps: Sequence[Step]) -> Any:
    local = (step.resolved() if step.operation.is_reversible else step for step in steps)
    for is_fusible, group in groupby(local, fusion.is_fusible):
        run = list(group)
        can_fuse = is_fusible and all(wire.dimension <= fusion.WIDEST_WIRE for wire in cut)
        matrix = (fusion.fused if can_fuse else _one_by_one)(matrix, cut, run)
        cut = reduce(_after, run, cut)
    return matrix


def _recovers(step: Step, cut: Space) -> bool:
    """Whether the step is a Petz map with no wires beside it."""
    operation = step.operation
    return isinstance(operation, Recovery) and not operation.is_adjoint and len(operation.dom) == len(cut)


def _runs(cut: Space, steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Split the steps, so that a run has no Petz maps or is those of one stretch of a forward pass."""
    run: list[Step] = []
    prior = None
    for step in steps:
        source = step.operation.after if _recovers(step, cut) else None
        if run and source is not prior:
            yield run
            run = []
        run.append(step)
        prior, cut = source and source.parent, step.after(cut)
    if run:
        yield run


def _recovered(matrix: Any, run: Sequence[Step]) -> Any:
    """``√σ N*(τ^(-1/2) matrix τ^(-1/2)) √σ`` for a run of Petz maps, or None if rounding would spoil it.

    Each map ends with the root of a prior and the next begins with its inverse, so only the outermost
    roots remain, and in between the adjoint of each box acts locally.
    """
    if all(step.operation.is_reversible for step in run):
        return None
    last, first = run[0].operation.after, run[-1].operation.after.parent
    basis = last.eigenbasis
    doubts, expressed = basis.doubts, basis.express(matrix)
    weights = (doubts < 1) / np.sqrt(np.where(doubts < 1, basis.values, 1))
    ratio = weights[:, None] * expressed * weights
    if np.linalg.norm(doubts[:, None] * expressed) + spectra.EPSILON * np.linalg.norm(ratio) > _ACCURACY:
        return None
    adjoints = [step.operation.after.step.adjoint() for step in run]
    pulled = evolve(basis.vectors @ ratio @ basis.vectors.conj().T, last.space, adjoints)
    root = first.spectrum.root
    return root @ pulled @ root
