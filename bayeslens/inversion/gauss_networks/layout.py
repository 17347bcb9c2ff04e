"""A closed Gaussian network with its coordinates numbered, and the choice of a factorisation for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.diagrams.elimination import Ints
from bayeslens.functors.gauss import entries
from bayeslens.functors.gauss.roots import Floats
from bayeslens.functors.protocols import Factor
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.gauss_networks.dense import Joint
from bayeslens.inversion.reversal import Reversal
from bayeslens.inversion.tiers import Tier

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

SPARSE = Tier("bayeslens.inversion.gauss_networks.sparse")
_LEAST_SPARSE, _MOST_DENSE = 150, 3000
"""In dimensions."""


class Layout:
    """Each variable has a span of coordinates, and one of entries in a flat list of square matrices."""

    def __init__(self, factors: Sequence[Factor], spaces: Mapping[str, int]) -> None:
        self.factors, self.spaces, self.numbers = factors, spaces, {v: k for k, v in enumerate(spaces)}
        wires = [*spaces.values()]
        firsts, corners = [0, *accumulate(wires)], [0, *accumulate(wire**2 for wire in wires)]
        self.size, self.entries = firsts[-1], corners[-1]
        self.spans = {variable: range(*ends) for variable, ends in zip(spaces, pairwise(firsts))}
        self.slots = {
            variable: (wire, slice(*ends), slice(*square))
            for (variable, wire), ends, square in zip(spaces.items(), pairwise(firsts), pairwise(corners))
        }
        self.groups = []
        """For each dimension: the numbers of its variables, their coordinates, and their entries."""
        for wire in sorted(set(wires)):
            chosen = np.flatnonzero(np.equal(wires, wire))
            first, corner = np.take(firsts, chosen)[:, None], np.take(corners, chosen)[:, None, None]
            self.groups.append(
                (chosen, first + np.arange(wire), corner + np.arange(wire**2).reshape(-1, wire))
            )

    @cached_property
    def dense(self) -> Joint | None:
        return Joint.of(self.factors, self.spaces) if self.size <= _MOST_DENSE else None

    @cached_property
    def _sparse(self) -> Any:
        return SPARSE.load().Equations.of(self.factors, self.spans, 4.0 if self.size <= _MOST_DENSE else 1e6)

    def engines(self) -> Iterator[Any]:
        """Those that suit the network, in the order in which to try them."""
        seconds = 5e-12 * self.size**3 if "dense" in vars(self) else 3e-5 * self.size + 2e-11 * self.size**3
        if self.size >= _LEAST_SPARSE and SPARSE.after(seconds) and self._sparse:
            yield self._sparse
        if self.dense:
            yield self.dense

    def _numbered(self, variables: Any) -> Ints:
        return np.fromiter(map(self.numbers.__getitem__, variables), np.intp, len(variables))

    def coordinates(self, variables: Any) -> Ints:
        if self.size == len(self.numbers):
            return self._numbered(variables)
        return np.array([k for variable in variables for k in self.spans[variable]], np.intp)

    def readings(self, values: Mapping[str, Any]) -> Floats:
        """As one column."""
        readings: list[float] = []
        for name, value in values.items():
            if isinstance(value, float):
                readings.append(value)
            else:
                readings.extend(entries.point((self.spaces[name],), value).offset)
        return np.array(readings)[:, None]

    def flags(self, variables: Any) -> Any:
        flags = np.zeros(len(self.numbers), bool)
        flags[self._numbered(variables)] = True
        return flags

    def conditioned(self, seen: Any, readings: Floats, wanted: Any) -> tuple[Any, Floats] | None:
        """An engine's posterior, and the entries of a root for each variable flagged as ``wanted``."""
        index = self.coordinates(seen)
        for engine in self.engines():
            if (posterior := engine.given(index, readings)) is None:
                continue
            squares = np.zeros(self.entries)
            for numbers, coordinates, places in self.groups:
                if len(chosen := wanted[numbers].nonzero()[0]):
                    if (found := posterior.roots(coordinates.take(chosen, 0))) is None:
                        break
                    squares[places.take(chosen, 0)] = found
            else:
                return posterior, squares
        return None


def layout_of(model: Model, evidence: Evidence) -> tuple[Layout, Mapping[str, Any]]:
    """A model's layout and the observed values. Each likelihood is one more observed variable."""
    if evidence.soft:
        reversal = Reversal(model, evidence)
        points = {v: reversal.kernels[node.box].form.offset for v, node in reversal.observations.items()}
        return Layout(reversal.factors(reversal.nodes), reversal.spaces), points
    if "gauss" not in model.cache:
        model.cache["gauss"] = Layout(model.functor.factors(model.wiring.nodes), model.spaces)
    return model.cache["gauss"], evidence.values
