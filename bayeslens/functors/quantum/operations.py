"""The local operations of which channels are made, and their action on matrices.

A channel is a sequence of steps, each an operation on a few adjacent wires. Every operation, and its
adjoint, takes block-diagonal matrices to block-diagonal matrices, so classical wires stay classical.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayeslens.functors.protocols import Space
from bayeslens.functors.quantum.wires import blocks_of, dimension, require_matrices

_BATCH = 2**22
"""The entries of the products with a matrix that are held at once."""


class Operation(ABC):
    """A completely positive map ``dom → cod``."""

    dom: Space
    cod: Space
    is_reversible: bool
    """Whether it is unitary, so that its adjoint undoes it."""

    @abstractmethod
    def adjoint(self) -> Operation:
        """The same map in the Heisenberg picture, ``cod → dom``."""

    def resolved(self, offset: int) -> Step:
        """This operation at an offset, as Kraus operators or a shuffle."""
        return Step(offset, self)


class Kraus(Operation):
    """``ρ ↦ Σ K ρ K†``, for an array with the axes operator, output and input."""

    def __init__(self, dom: Space, cod: Space, operators: Any) -> None:
        self.dom, self.cod, self.operators = dom, cod, operators
        self.is_reversible = len(operators) == 1 and operators.shape[1] == operators.shape[2]
        self.transfer: Any = None
        """The map as a real matrix, once fusion has needed it."""

    def adjoint(self) -> Kraus:
        adjoint = Kraus(self.cod, self.dom, self.operators.conj().transpose(0, 2, 1))
        adjoint.is_reversible = self.is_reversible
        return adjoint

    @cached_property
    def wide(self) -> Any:
        """``[K₁, K₂, ...]``. With no wires beside it, one matrix product is quicker than a stack of them."""
        return self.operators.transpose(1, 0, 2).reshape(self.operators.shape[1], -1)

    @cached_property
    def reach(self) -> Any:
        """``Σ |K|``, which bounds how large an output could be if nothing cancelled."""
        return np.abs(self.operators).sum(0)

    @cached_property
    def most_reach(self) -> float:
        return float(self.reach.sum(1).max())


class Shuffle(Operation):
    """A permutation of wires: output ``k`` is input ``order[k]``."""

    is_reversible = True

    def __init__(self, dom: Space, order: Sequence[int]) -> None:
        self.dom, self.cod, self.order = dom, tuple(dom[k] for k in order), tuple(order)

    def adjoint(self) -> Shuffle:
        return Shuffle(self.cod, sorted(range(len(self.order)), key=self.order.__getitem__))


class Step(NamedTuple):
    """An operation with ``offset`` wires to its left."""

    offset: int
    operation: Any

    def after(self, cut: Space) -> Space:
        """The wires after the step, given those before it."""
        return cut[: self.offset] + self.operation.cod + cut[self.offset + len(self.operation.dom) :]

    def adjoint(self) -> Step:
        return Step(self.offset, self.operation.adjoint())

    def resolved(self) -> Step:
        return self.operation.resolved(self.offset)


def shifted(steps: Iterable[Step], wires: int) -> tuple[Step, ...]:
    return tuple([Step(offset + wires, operation) for offset, operation in steps])


def spread(step: Step, cut: Space, columns: Any) -> Any:
    """``K @ columns`` for each Kraus operator of a resolved step, with the operator as the first axis."""
    operation, left, width = step.operation, dimension(cut[: step.offset]), columns.shape[1]
    if isinstance(operation, Shuffle):
        block = columns.reshape(left, *(wire.dimension for wire in operation.dom), -1)
        axes = (0, *(k + 1 for k in operation.order), block.ndim - 1)
        return block.transpose(axes).reshape(1, len(columns), width)
    count, outputs, inputs = operation.operators.shape
    rows = len(columns) // inputs * outputs
    require_matrices(3 * count, rows, width)
    if rows == outputs:
        return operation.wide.reshape(-1, inputs).dot(columns).reshape(rows, count, width).transpose(1, 0, 2)
    block = columns.reshape(left, inputs, columns.size // (left * inputs))
    return (operation.operators[:, None] @ block).reshape(count, rows, width)


def sandwich(step: Step, cut: Space, matrix: Any) -> Any:
    """``Σ K matrix K†`` for a resolved step and a Hermitian matrix."""
    operation = step.operation
    if isinstance(operation, Shuffle):
        return spread(step, cut, spread(step, cut, matrix)[0].conj().T)[0]
    count, outputs, inputs = operation.operators.shape
    left, size = dimension(cut[: step.offset]), len(matrix) // inputs * outputs
    if count > 1 and count * size * len(matrix) > _BATCH:
        batches = np.array_split(operation.operators, 2)
        parts = (Step(step.offset, Kraus(operation.dom, operation.cod, batch)) for batch in batches)
        return sum(sandwich(part, cut, matrix) for part in parts)
    if size == outputs:
        require_matrices(3 * count, outputs, inputs)
        wide = operation.wide
        return wide.reshape(-1, inputs).dot(matrix).reshape(outputs, -1).dot(wide.conj().T)
    halves = spread(step, cut, matrix).conj().reshape(count, size, left, inputs, -1)
    halves = halves.transpose(2, 0, 3, 4, 1).reshape(left, count * inputs, -1)
    return (operation.wide @ halves).reshape(size, size)


def kraus_operators(dom: Space, steps: Sequence[Step]) -> Any:
    """Kraus operators of a whole channel, no more than its Choi matrix has rows."""
    size, cut = dimension(dom), dom
    require_matrices(2, size, size)
    blocks = blocks_of(dom)
    if len(steps) == 1 == len(blocks) and isinstance(whole := steps[0].operation, Kraus) and whole.dom == dom:
        return _fewest(whole.operators.reshape(len(whole.operators), -1)).reshape(
            -1, *whole.operators.shape[1:]
        )
    require_matrices(2 * len(blocks), size, size)
    operators = np.zeros((len(blocks), size, size), complex)
    for operator, rows in zip(operators, blocks):
        operator[rows, rows] = 1
    for step in steps:
        columns = operators.transpose(1, 0, 2).reshape(operators.shape[1], -1)
        products = spread(step.resolved(), cut, columns)
        rows = products.shape[1]
        flat = products.reshape(len(products), rows, -1, size).transpose(0, 2, 1, 3).reshape(-1, rows * size)
        operators = _fewest(flat).reshape(-1, rows, size)
        cut = step.after(cut)
    return operators


def _fewest(flat: Any) -> Any:
    """Flattened Kraus operators of the same map, none of them zero and no more than each has entries."""
    flat = flat[flat.any(1)]
    return np.linalg.qr(flat, "r") if len(flat) > flat.shape[1] else flat


def confined(operators: Any, dom: Space, cod: Space) -> Kraus:
    """The operation that reads and writes classical wires only as outcomes: one operator for each block."""
    sources, targets = blocks_of(dom), blocks_of(cod)
    if len(sources) == len(targets) == 1:
        return Kraus(dom, cod, operators)
    pieces = []
    for rows in targets:
        for columns in sources:
            block = _fewest(operators[:, rows[:, None], columns].reshape(len(operators), -1))
            pieces += [(rows, columns, piece.reshape(len(rows), -1)) for piece in block]
    require_matrices(2 * len(pieces), *operators.shape[1:])
    result = np.zeros((len(pieces), *operators.shape[1:]), complex)
    for operator, (rows, columns, piece) in zip(result, pieces):
        operator[rows[:, None], columns] = piece
    return Kraus(dom, cod, result)


def transitions(dom: Space, cod: Space, inputs: Any, outputs: Any, amplitudes: Any = 1) -> Kraus:
    """The operators ``amplitude |output⟩⟨input|``, which is how a stochastic matrix acts."""
    require_matrices(2 * len(inputs), dimension(cod), dimension(dom))
    operators = np.zeros((len(inputs), dimension(cod), dimension(dom)), complex)
    operators[np.arange(len(inputs)), outputs, inputs] = amplitudes
    return Kraus(dom, cod, operators)
