"""FinStoch as a Markov category, and the functors into it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence, InvalidKernel, TypeMismatch
from bayeslens.functors import functor, protocols
from bayeslens.functors.finstoch import contraction, entries, tables
from bayeslens.functors.finstoch.kernels import Kernel, Predicate, State, deterministic, make, require_table
from bayeslens.functors.finstoch.local import Whiskered
from bayeslens.functors.finstoch.outcomes import Outcomes, alignment, elements, position_of, shape_of, size_of
from bayeslens.functors.protocols import MarkovCategory, Space

_SEEN = (Outcomes(("seen", "not seen")),)


class FinStoch(MarkovCategory):
    name = "FinStoch"
    contract = staticmethod(contraction.contract)
    mode = staticmethod(contraction.mode)
    sample = staticmethod(contraction.sample)

    def wire(self, description: Any, colour: str) -> Outcomes:
        return Outcomes.of(description, colour)

    def interpret(self, numbers: Any, dom: Space, cod: Space, box: str) -> Kernel:
        """A kernel with named outcomes is matched by name, and one without takes the names of the wires."""
        if not isinstance(numbers, Kernel):
            return make(dom, cod, entries.stochastic(numbers, dom, cod, repr(box)))
        if (numbers.dom, numbers.cod) == (dom, cod) and type(numbers) not in (Kernel, State):
            return numbers  # known by its action, and perhaps too large to tabulate
        rows, columns = (
            _adoption(numbers.dom, dom, box, "inputs"),
            _adoption(numbers.cod, cod, box, "outputs"),
        )
        return make(dom, cod, numbers.table[rows][:, columns])

    def identity(self, space: Space) -> Any:
        return self.whisker(space, make((), (), np.ones(1, np.int64)), ())

    def swap(self, left: Space, right: Space) -> Kernel:
        require_table(size_of(left + right) ** 2)
        images = np.arange(size_of(left + right)).reshape(size_of(right), size_of(left)).T.ravel()
        return deterministic(left + right, right + left, images)

    def discard(self, space: Space) -> Kernel:
        return deterministic(space, (), 0)

    def copy(self, space: Space) -> Kernel:
        require_table(size_of(space) ** 3)
        return deterministic(space, space + space, np.arange(size_of(space)) * (size_of(space) + 1))

    def point(self, space: Space, value: Any) -> State:
        return deterministic((), space, position_of(space, value))

    def whisker(self, left: Space, kernel: Kernel, right: Space) -> Kernel:
        return Whiskered(left, kernel, right) if left or right else kernel

    def conditional(self, kernel: Kernel, wires: int) -> tuple[Kernel, Kernel]:
        first, rest = kernel.cod[:wires], kernel.cod[wires:]
        joint = kernel.table.reshape((-1, size_of(rest)))
        return make(kernel.dom, first, tables.total(joint, 1)), make(
            kernel.dom + first, rest, tables.normalise(joint)
        )

    def log_density(self, state: State, point: State) -> float:
        return float(tables.logs(state.table[:, tables.argmax(point.on(state.cod).table)])[0, 0])

    def plug(self, kernel: Kernel, wire: int, point: State) -> Kernel:
        position = int(tables.argmax(point.on(kernel.dom[wire : wire + 1]).table)[0])
        table = kernel.table.reshape((size_of(kernel.dom[:wire]), len(kernel.dom[wire]), -1))
        return make(kernel.dom[:wire] + kernel.dom[wire + 1 :], kernel.cod, table[:, position])

    def size(self, wire: Outcomes) -> float:
        return len(wire)

    def likelihoods(self, likelihood: Any, space: Space) -> tables.Table:
        """A predicate, or a number for each outcome, as one checked row."""
        if isinstance(likelihood, protocols.Predicate):
            return (
                protocols.same_category(self.discard(space), likelihood, protocols.Predicate).on(space).table
            )
        table = entries.matrix(likelihood := entries.by_label(likelihood), (), space, "the likelihood")
        if isinstance(likelihood, Mapping) and len(likelihood) < size_of(space):
            missing = next(outcome for outcome in elements(space) if outcome not in likelihood)
            raise InvalidEvidence(f"The likelihood has no value for {missing!r}. Give one for each outcome.")
        return table

    def observation(self, likelihood: Any, space: Space) -> tuple[Kernel, State, float]:
        """A binary test that succeeds with a chance in proportion to the likelihood."""
        seen, scale = tables.scaled_to_one(self.likelihoods(likelihood, space))
        unseen = (~Predicate(space, seen)).table
        columns = (
            tables.multiply(part.transpose(), np.eye(2, dtype=np.int64)[k])
            for k, part in enumerate((seen, unseen))
        )
        return make(space, _SEEN, tables.add(*columns)), self.point(_SEEN, "seen"), scale


def _adoption(spelt: Space, wanted: Space, box: str, side: str) -> Any:
    """The index that takes one side of a kernel's table to the order of a box's wires."""
    if spelt == wanted:
        return slice(None)
    if len(spelt) == len(wanted):
        spelt = tuple(
            b if a.is_default and len(a) == len(b) and set(a) != set(b) else a for a, b in zip(spelt, wanted)
        )
    elif len(spelt) == 1 and spelt[0].is_default and shape_of(spelt) == (size_of(wanted),):
        return slice(None)
    try:
        return alignment(spelt, wanted, f"The kernel of {box!r} has the {side}", "but its wires have")
    except TypeMismatch as error:
        raise InvalidKernel(str(error)) from None


FINSTOCH = Kernel.category = Predicate.category = FinStoch()


class Functor(functor.Functor):
    """A functor to FinStoch: outcomes for each wire, and for each box a table with one row for each input.

    If any table has a float, all become floats. Integers, Fractions and strings such as ``"1/3"`` are exact.
    """

    category = FINSTOCH

    def _add(self, spaces: Mapping[Any, Any], kernels: Mapping[Any, Any]) -> None:
        super()._add(spaces, kernels)
        vars(self).pop("is_exact", None)
        if self.kernels and not self.is_exact:
            self.kernels.update({box: k.to_floats() for box, k in self._tabulated() if k.is_exact})

    def _tabulated(self) -> list[tuple[Any, Kernel]]:
        return [(box, kernel) for box, kernel in self.kernels.items() if type(kernel) in (Kernel, State)]

    @cached_property
    def is_exact(self) -> bool:
        return all(kernel.is_exact for _, kernel in self._tabulated())

    def to_floats(self) -> Functor:
        """The same functor in floats, which are faster than fractions on large networks."""
        return self.updated(kernels={box: kernel.to_floats() for box, kernel in self.kernels.items()})
