"""Stochastic matrices, distributions, fuzzy predicates and supports."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import show_type
from bayeslens.errors import ImpossibleEvidence, TypeMismatch
from bayeslens.functors import protocols
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.outcomes import (
    Outcomes,
    alignment,
    element,
    elements,
    position_of,
    shape_of,
    size_of,
)
from bayeslens.functors.finstoch.tables import Table
from bayeslens.functors.protocols import Space
from bayeslens.limits import require_memory

_MOST_SHOWN = 32


def make(dom: Space, cod: Space, table: Table) -> Any:
    """A kernel, or a state if ``dom`` is empty, from a table that is known to be stochastic."""
    return (Kernel if dom else State)(dom, cod, table.reshape((size_of(dom), size_of(cod))))


def deterministic(dom: Space, cod: Space, images: Any) -> Any:
    """The kernel of a function, from the position of each input's image."""
    require_table(size_of(dom) * size_of(cod))
    table = np.zeros((size_of(dom), size_of(cod)), np.int64)
    table[np.arange(len(table)), images] = 1
    return make(dom, cod, table)


def require_table(entries: float) -> None:
    require_memory(
        24 * entries,
        f"A table of {float(min(entries, 10**300)):.3g} entries",
        "Ask for fewer wires at once, or use Model.given, which needs no joint table.",
    )


class Kernel(protocols.Kernel):
    """A stochastic matrix. ``table`` has one row for each input, and the last wire varies fastest."""

    def __init__(self, dom: Space, cod: Space, table: Table) -> None:
        self.dom, self.cod, self.table = dom, cod, table

    @property
    def is_exact(self) -> bool:
        return tables.is_exact(self.table)

    @property
    def matrix(self) -> Any:
        """The rows, as an array of Fractions or of floats."""
        return tables.export(self.table)

    @property
    def probabilities(self) -> Any:
        """The same numbers with one axis for each wire, inputs first."""
        return self.matrix.reshape(shape_of(self.dom + self.cod))

    @property
    def log_probabilities(self) -> Any:
        """Their logarithms, which stay finite where a probability is too small for a float."""
        return tables.logs(self.table).reshape(shape_of(self.dom + self.cod))

    def to_floats(self) -> Any:
        return make(self.dom, self.cod, tables.inexact(self.table))

    def after(self, rows: Table) -> Table:
        """``rows @ table``."""
        return tables.matmul(rows, self.table)

    def before(self, rows: Table) -> Table:
        """``rows @ table.T``."""
        return tables.matmul(rows, self.table.transpose())

    def _then(self, other: Kernel) -> Any:
        require_table(size_of(self.dom) * size_of(other.cod))
        return make(self.dom, other.cod, other.after(self.table))

    def _tensor(self, other: Kernel) -> Any:
        require_table(size_of(self.dom + self.cod + other.dom + other.cod))
        table = tables.multiply(self.table[:, None, :, None], other.table[None, :, None, :])
        return make(self.dom + other.dom, self.cod + other.cod, table)

    def _pull(self, predicate: Predicate) -> Predicate:
        return Predicate(self.dom, self.before(predicate.table))

    def _invert(self, prior: State) -> Any:
        joint = tables.multiply(self.table.transpose(), prior.table)
        return make(self.cod, self.dom, tables.normalise(joint, fallback=prior.table))

    def accepting(self, space: Space) -> Any:
        if space == self.dom:
            return self
        return make(space, self.cod, self.table[alignment(self.dom, space, "The kernel takes")])

    def giving(self, space: Space) -> Any:
        """This kernel with ``space``, another spelling of its codomain, as its codomain."""
        if space == self.cod:
            return self
        return make(
            self.dom, space, self.table[:, alignment(self.cod, space, "The outcomes are", "but must be")]
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel):
            return NotImplemented
        try:
            return tables.equal(self.table, other.accepting(self.dom).giving(self.cod).table)
        except TypeMismatch:
            return False

    def __repr__(self) -> str:
        count = size_of(self.dom)
        if count * size_of(self.cod) > 10**6:
            return f"<kernel {show_type(self.dom)} → {show_type(self.cod)}>"
        rows = [
            f"{_label(self.dom, row)} ↦ {State((), self.cod, self.table[row : row + 1])}"
            for row in range(min(count, _MOST_SHOWN))
        ]
        return "\n".join(rows + [f"… {count - _MOST_SHOWN} more rows"] * (count > _MOST_SHOWN))


class State(Kernel, protocols.State):
    """A distribution, which prints as a sum of kets. ``state[outcome]`` is a probability."""

    @property
    def probabilities(self) -> Any:
        """One axis for each wire."""
        if len(self.cod) == 1 and tables.is_floats(table := self.table):
            return table[0].copy()
        return super().probabilities

    @property
    def outcomes(self) -> list[Any]:
        """Names for one wire, and tuples of names for several."""
        return list(elements(self.cod))

    def __getitem__(self, outcome: Any) -> Any:
        position = position_of(self.cod, outcome)
        return tables.scalar(self.table[:, position])

    def __iter__(self) -> Iterator[Any]:
        return elements(self.cod)

    def keys(self) -> list[Any]:
        return self.outcomes

    def items(self) -> list[tuple[Any, Any]]:
        return list(zip(self.outcomes, self.matrix[0].tolist()))

    def on(self, space: Space) -> Any:
        return self.giving(space)

    def _validity(self, predicate: Predicate) -> Any:
        return tables.scalar(tables.total(tables.multiply(self.table, predicate.table), 1))

    def _condition(self, predicate: Predicate) -> State:
        weights = tables.multiply(self.table, predicate.table)
        if not tables.positive(weights).any():
            raise ImpossibleEvidence(f"The predicate is zero on all of the state's support, {self.support}.")
        return State((), self.cod, tables.normalise(weights))

    @cached_property
    def support(self) -> Support:
        return Support(self.cod, tables.positive(self.table)[0])

    def __repr__(self) -> str:
        present = np.flatnonzero(self.support.mask)
        kets = [f"{tables.show(self.table[:, k])}|{_label(self.cod, k)}⟩" for k in present[:_MOST_SHOWN]]
        return " + ".join(kets + [f"… {len(present) - _MOST_SHOWN} more"] * (len(present) > _MOST_SHOWN))


class Predicate(protocols.Predicate):
    """A function to [0, 1]. ``p & q`` is the product, ``~p`` the complement and ``p @ q`` the tensor."""

    def __init__(self, space: Space, table: Table) -> None:
        self.space, self.table = space, table.reshape((1, size_of(space)))

    @property
    def values(self) -> Any:
        """One axis for each wire."""
        return tables.export(self.table).reshape(shape_of(self.space))

    def __getitem__(self, outcome: Any) -> Any:
        return tables.scalar(self.table[:, position_of(self.space, outcome)])

    def on(self, space: Space) -> Predicate:
        if space == self.space:
            return self
        return Predicate(space, self.table[:, alignment(self.space, space, "The predicate is on")])

    def __and__(self, other: Predicate) -> Predicate:
        other = protocols.same_category(self, other, protocols.Predicate).on(self.space)
        return Predicate(self.space, tables.multiply(self.table, other.table))

    def __invert__(self) -> Predicate:
        table = self.table if tables.is_exact(self.table) else np.minimum(tables.floats(self.table), 1)
        return Predicate(self.space, 1 - table)

    def __matmul__(self, other: Predicate) -> Predicate:
        other = protocols.same_category(self, other, protocols.Predicate)
        require_table(size_of(self.space + other.space))
        return Predicate(self.space + other.space, tables.multiply(self.table.transpose(), other.table))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Predicate):
            return NotImplemented
        try:
            return tables.equal(self.table, other.on(self.space).table)
        except TypeMismatch:
            return False

    def __repr__(self) -> str:
        count = size_of(self.space)
        shown = [
            f"{_label(self.space, k)} ↦ {tables.show(self.table[:, k])}"
            for k in range(min(count, _MOST_SHOWN))
        ]
        return "{" + ", ".join(shown + ["…"] * (count > _MOST_SHOWN)) + "}"


class Support(protocols.Support):
    """The outcomes that have positive probability. It has a length, and can be iterated."""

    def __init__(self, ambient: Space, mask: Any) -> None:
        self.ambient, self.mask = ambient, mask

    @cached_property
    def space(self) -> Space:
        return self.ambient if self.mask.all() else (Outcomes(tuple(self)),)

    @property
    def inclusion(self) -> Kernel:
        return deterministic(self.space, self.ambient, np.flatnonzero(self.mask))

    @property
    def restriction(self) -> Kernel:
        """Outcomes off the support go to its first outcome."""
        return deterministic(self.ambient, self.space, (np.cumsum(self.mask) - 1) * self.mask)

    def contains(self, state: State) -> bool:
        return not (state.on(self.ambient).support.mask & ~self.mask).any()

    def __le__(self, other: Support) -> bool:
        try:
            return not (self.mask & ~other.mask[alignment(other.ambient, self.ambient, "")]).any()
        except TypeMismatch:
            return False

    def __iter__(self) -> Iterator[Any]:
        return compress(elements(self.ambient), self.mask)

    def __len__(self) -> int:
        return int(self.mask.sum())

    def __repr__(self) -> str:
        shown = [str(element(self.ambient, k)) for k in np.flatnonzero(self.mask)[:_MOST_SHOWN]]
        return "{" + ", ".join(shown + ["…"] * (len(self) > _MOST_SHOWN)) + "}"


def _label(space: Space, position: Any) -> str:
    outcome = element(space, position)
    return str(outcome) if len(space) == 1 else ",".join(map(str, outcome))
