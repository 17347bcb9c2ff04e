"""Classical and quantum wires, and how two spellings of one space are matched."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from numbers import Integral
from operator import mul
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import show_type
from bayeslens.errors import InvalidKernel, TypeMismatch
from bayeslens.functors.finstoch.outcomes import Outcomes, alignment
from bayeslens.functors.protocols import Space
from bayeslens.limits import ALWAYS_FITS, require_memory


@dataclass(frozen=True)
class Wire:
    """An algebra of block-diagonal matrices, whose basis vectors are named by ``outcomes``.

    A quantum wire is one block. A classical wire has a block for each outcome, so its matrices are
    diagonal. The support of a state on both kinds of wire lies between the two.
    """

    outcomes: Outcomes
    blocks: tuple[int, ...]
    dimension: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dimension", len(self.outcomes))

    @classmethod
    def of(cls, description: Any, label: str = "", blocks: Sequence[int] | None = None) -> Wire:
        """A quantum wire from its dimension, or a classical one from a list of its outcomes."""
        if isinstance(description, Wire):
            return cls(Outcomes.of(description.outcomes, label), description.blocks)
        outcomes = Outcomes.of(description, label)
        if blocks is None:
            blocks = (len(outcomes),) if isinstance(description, Integral) else (1,) * len(outcomes)
        if not all(isinstance(size, Integral) and size > 0 for size in blocks) or sum(blocks) != len(
            outcomes
        ):
            raise InvalidKernel(f"The blocks of a wire must be sizes that add up to {len(outcomes)}.")
        return cls(outcomes, tuple(map(int, blocks)))

    @property
    def is_quantum(self) -> bool:
        return len(self.blocks) < self.dimension

    @property
    def label(self) -> str:
        return self.outcomes.label

    def __repr__(self) -> str:
        if not self.is_quantum:
            return repr(self.outcomes)
        if len(self.blocks) > 1:
            return "(" + " ⊕ ".join(f"M{size}" for size in self.blocks) + ")"
        kind = "qubit" if self.dimension == 2 else f"qudit({self.dimension})"
        return kind if self.outcomes.is_default else f"{kind}{self.outcomes}"


def qudit(basis: Any) -> Wire:
    """A quantum wire, from its dimension or from names for its basis vectors."""
    outcomes = Outcomes.of(basis)
    return Wire(outcomes, (len(outcomes),))


def classical(outcomes: Any) -> Wire:
    """A classical wire, from its outcomes or their number."""
    outcomes = Outcomes.of(outcomes)
    return Wire(outcomes, (1,) * len(outcomes))


qubit, bit = qudit(2), classical(2)


def dimension(space: Space) -> int:
    return math.prod([wire.dimension for wire in space])


def outcomes_of(space: Space) -> Space:
    """The space of FinStoch that names the basis."""
    return tuple(wire.outcomes for wire in space)


def as_space(description: Any, size: int) -> Space:
    """The wires of a matrix with ``size`` rows. By default they are qubits if they can be, or one qudit."""
    if description is None:
        return (qudit(size),) if size & (size - 1) else (qubit,) * (size.bit_length() - 1)
    is_several = isinstance(description, list | tuple) and all(
        isinstance(wire, Wire | Outcomes | Integral | list) for wire in description
    )
    return tuple(map(Wire.of, description if is_several else [description]))


def require_matrices(count: float, rows: int, columns: int) -> None:
    if rows * columns <= ALWAYS_FITS / 16 / (count or 1):
        return
    require_memory(
        16 * min(count * min(rows * columns, 10**200), 1e290),
        f"Working with matrices of {rows} by {columns}" if rows < 10**9 else "A matrix on all these wires",
        "Use fewer wires at once: discard those that you do not need as early as you can.",
    )


def blocks_of(space: Space) -> list[Any]:
    """The rows of each diagonal block of the matrices on a space."""
    return _blocks(tuple([wire.blocks for wire in space]))


@lru_cache(maxsize=64)
def _blocks(sizes: tuple[tuple[int, ...], ...]) -> list[Any]:
    labels = np.zeros(1, np.int64)
    for wire in sizes:
        labels = (labels[:, None] * len(wire) + np.repeat(np.arange(len(wire)), wire)).ravel()
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def dephased(matrix: Any, space: Space) -> Any:
    """The matrix without the coherences that classical wires cannot hold."""
    blocks = blocks_of(space)
    if len(blocks) == 1:
        return matrix
    result = np.zeros_like(matrix)
    for rows in blocks:
        result[rows[:, None], rows] = matrix[rows[:, None], rows]
    return result


def is_anonymous(space: Space) -> bool:
    """Whether all that is known of the wires is their dimension."""
    return all(len(wire.blocks) == 1 and wire.outcomes.is_default for wire in space)


def regroups(first: Space, second: Space) -> bool:
    """Whether one space comes from the other by splitting wires, as two qubits do from a qudit(4)."""
    a, b = (set(accumulate((wire.dimension for wire in space), mul, initial=1)) for space in (first, second))
    return max(a) == max(b) and (a <= b or b <= a)


def reordering(spelt: Space, wanted: Space, subject: str) -> Any:
    """The index that takes the basis of ``spelt`` to that of ``wanted``, if they are the same space."""
    if is_anonymous(spelt + wanted) and regroups(spelt, wanted):
        return np.arange(dimension(spelt))
    if [wire.blocks for wire in spelt] == [wire.blocks for wire in wanted] and all(
        a == b or len(a.blocks) in (1, a.dimension) for a, b in zip(spelt, wanted)
    ):
        return alignment(outcomes_of(spelt), outcomes_of(wanted), subject)
    differ = any(a.is_quantum != b.is_quantum for a, b in zip(spelt, wanted))
    hint = " Go between quantum and classical wires with quantum.measure and quantum.prepare." * differ
    raise TypeMismatch(f"{subject} {show_type(spelt)}, but is given {show_type(wanted)}.{hint}")
