"""Positive matrices that remember how they were made, and are worked out only when they are read.

A lens keeps the state on every cut of a circuit, and on ten qubits each is 16 MB. So a state is its parent
and a step, and of the large matrices that descend from one root only a few are held at a time.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from bayeslens.functors.protocols import Space
from bayeslens.functors.quantum import spectra
from bayeslens.functors.quantum.evolution import SMALL, Eigenbasis, evolve
from bayeslens.functors.quantum.operations import Step
from bayeslens.functors.quantum.spectra import Spectrum
from bayeslens.functors.quantum.wires import dephased, dimension, require_matrices

_HELD_BYTES = 400e6
_MOST_HELD = 64
_CHECKPOINT = 8
"""A long computation holds every eighth spectrum, so that a backward pass redoes each step once."""
_WELL_CONDITIONED = 1e-6
"""Eigenvalues down to this share of the largest are known to ten digits from the matrix alone."""


class Positive:
    """The matrix of a state or an effect. A root is given by its matrix or by its spectrum."""

    parent: Any = None
    step: Any = None
    depth = 0
    likelihood = 1.0
    """The product of the validities that the matrix has been divided by, which magnified its rounding."""
    _child: Any = None

    def __init__(self, space: Space, matrix: Any = None, spectrum: Spectrum | None = None) -> None:
        self.space, self.size = space, dimension(space)
        self._known: dict[str, Any] = {"matrix": matrix, "spectrum": spectrum}
        self._held: list[tuple[weakref.ref[Positive], str]] = []

    def then(self, step: Step) -> Positive:
        """This matrix after a step. Asked twice running, it is the same object, so passes share work."""
        child = self._child and self._child()
        if child is None or child.step != step:
            child = Positive(step.after(self.space))
            child.parent, child.step, child.depth, child._held = self, step, self.depth + 1, self._held
            child.likelihood = self.likelihood
            self._child = weakref.ref(child)
        return child

    def lineage(self, known: str = "") -> tuple[Positive, list[Positive]]:
        """The nearest ancestor of which something is known, or else the root, and its line down to this."""
        start, line = self, []
        while start.parent is not None and start._known.get(known) is None:
            line.append(start)
            start = start.parent
        return start, line[::-1]

    @property
    def matrix(self) -> Any:
        if (matrix := self._known["matrix"]) is not None:
            return matrix
        if self.parent is None:
            require_matrices(3, self.size, self.size)
            return self._hold("matrix", self.spectrum.matrix)
        start, line = self.lineage("matrix")
        matrix = evolve(start.matrix, start.space, [each.step for each in line])
        return self._hold("matrix", dephased(matrix, self.space))

    @property
    def eigenbasis(self) -> Eigenbasis:
        known = self._known.get("eigenbasis")
        return known or self._hold("eigenbasis", Eigenbasis(*np.linalg.eigh(self.matrix)))

    @property
    def spectrum(self) -> Spectrum:
        """The square-root form, which is carried along each step unless the matrix plainly has full rank."""
        if (spectrum := self._known["spectrum"]) is not None:
            return spectrum
        if self.parent is None:
            return self._hold("spectrum", spectra.of_matrix(self.matrix, self.space))
        start, line = self.lineage("spectrum")
        costly = sum(not each.step.operation.is_reversible for each in line)
        if costly > 1 and self.size > SMALL and self._is_well_conditioned():
            return self._hold("spectrum", spectra.of_matrix(self.matrix, self.space))
        spectrum = start.spectrum
        for each in line:
            spectrum = spectra.pushed(spectrum, each.step.resolved(), each.parent.space)
            is_costly = not each.step.operation.is_reversible
            costly -= is_costly
            if each.size <= SMALL:
                each._hold("spectrum", spectrum)
            elif each is self or (is_costly and (costly < _CHECKPOINT or costly % _CHECKPOINT == 0)):
                spectrum = each._hold("spectrum", spectrum._replace(polar=None))
        return spectrum

    def _is_well_conditioned(self) -> bool:
        shift = _WELL_CONDITIONED * np.linalg.norm(self.matrix)
        return spectra.is_positive(self.matrix, -shift)

    def _hold(self, name: str, value: Any) -> Any:
        """Remember a result. If there are too many large ones, forget the furthest from the root."""
        self._known[name] = value
        if self.size > SMALL and self.parent is not None:
            held = [(each, key) for reference, key in self._held if (each := reference()) is not None]
            held.sort(key=lambda entry: entry[0].depth)
            while len(held) > _MOST_HELD or sum(16 * each.size**2 for each, _ in held) > _HELD_BYTES:
                each, key = held.pop()
                each._known[key] = None
            self._held[:] = [(weakref.ref(each), key) for each, key in [*held, (self, name)]]
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        """The root and a flat list of steps, since a long line is too deep for pickle."""
        root, line = self.lineage()
        given = root.space, root._known["matrix"], root._known["spectrum"]
        return _rebuilt, (given, [each.step for each in line])


def _rebuilt(given: tuple[Any, ...], steps: list[Step]) -> Positive:
    positive = Positive(*given)
    for step in steps:
        positive = positive.then(step)
    return positive
