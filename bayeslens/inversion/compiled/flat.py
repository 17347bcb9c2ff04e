"""A finite model as a few flat arrays, made once for each model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeslens.diagrams.elimination import Floats, Ints
from bayeslens.functors.finstoch import tables
from bayeslens.functors.protocols import Factor
from bayeslens.inversion.compiled.program import UNOBSERVED, WEIGHED
from bayeslens.inversion.evidence import Evidence

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

MEMBERS, HEADS, TABLE, HAS_ZEROS = range(4)
_SMALL, _TINY = 3000, 12  # table entries, and variables
NOTHING = np.zeros(0)
Row = tuple[Ints, Sequence[tuple[Any, Any]]]
"""One row of evidence: a column of codes, and the slot and the table of each likelihood."""


class Flat(NamedTuple):
    """Variables are numbered, and factors listed, in topological order."""

    first: Ints
    """Where each variable's outcomes start in any array with an entry for each outcome; then their total."""
    factors: Ints
    """A row for each factor and one to close: where its ``MEMBERS`` start, where its outputs (``HEADS``)
    start among them, where its ``TABLE`` starts, and whether it ``HAS_ZEROS``."""
    members: Ints
    """A row ``(variable, stride)`` for each distinct variable of each factor."""
    tables: Floats
    least: Floats
    """The least positive entry of each table."""


class Network:
    """A :class:`Flat`, with the names that it stands for."""

    def __init__(self, spaces: Mapping[str, Any], factors: Sequence[Factor]) -> None:
        self.spaces, self.factors = dict(spaces), [factor for factor in factors if factor.outputs]
        self.numbers = {variable: number for number, variable in enumerate(spaces)}
        self.positions = {variable: wire.positions for variable, wire in spaces.items()}
        self.first = np.cumsum([0, *map(len, spaces.values())]).tolist()
        self.slots = {
            variable: ((wire,), (..., slice(start, stop)))
            for (variable, wire), start, stop in zip(spaces.items(), self.first, self.first[1:])
        }
        """Each variable's space, and its index in a row with an entry for each outcome."""
        rows: list[tuple[int, int, int, int]] = []
        members: list[tuple[int, int]] = []
        size = 0
        for factor in self.factors:
            strides = dict.fromkeys(factor.inputs + factor.outputs, 0)
            stride = 1
            for variable in reversed(factor.inputs + factor.outputs):
                strides[variable] += stride
                stride *= len(spaces[variable].names)
            rows.append((len(members), len(members) + len(strides) - len(factor.outputs), size, 0))
            members += [(self.numbers[variable], stride) for variable, stride in strides.items()]
            size += stride
        layout = np.array([*rows, (len(members), len(members), size, 0)], np.int64)
        self.flat = Flat(
            np.array(self.first), layout, np.array(members, np.int64).reshape(-1, 2), NOTHING, NOTHING
        )
        self.refill([factor.kernel for factor in self.factors])
        self.unobserved = np.full((len(spaces), 1), UNOBSERVED, np.int32)
        self.everything = np.ones(len(spaces), np.int8)
        self.lengths, self.blank = np.diff(self.first), np.zeros((self.first[-1] + 1, 1))
        self.blank[-1] = -np.inf
        self.states = np.arange(self.first[-1]) - np.repeat(self.first[:-1], self.lengths)
        self.is_tiny, self.universal = len(spaces) <= _TINY, list[Any]()
        """A tiny network has one program for every pattern."""

    def refill(self, kernels: Sequence[Any]) -> None:
        """Put a kernel in each factor. A batch's program stays valid, since it relies on no entry."""
        self.factors = [factor._replace(kernel=kernel) for factor, kernel in zip(self.factors, kernels)]
        self.needs_logs = any(isinstance(kernel.table, tables.Wide) for kernel in kernels)
        entries, starts = self._entries(tables.floats), self.flat.factors[:-1, TABLE]
        self.flat.factors[:-1, HAS_ZEROS] = np.minimum.reduceat(entries, starts) == 0
        self.is_sparse = len(entries) > _SMALL and not entries.all() and not self.needs_logs
        """Whether it pays to find the outcomes that a query rules out, and a zero among the floats is one."""
        least = np.minimum.reduceat(np.where(entries > 0, entries, 1.0), starts)
        self.flat = self.flat._replace(tables=entries, least=least)
        self.arrays = tuple(self.flat)
        """Numba takes a plain tuple in much less time than a named one."""
        self.programs: dict[Any, Any] = {}
        """By the pattern of evidence."""
        vars(self).pop("in_logs", None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"programs": {}}

    def flags(self, variables: Sequence[str]) -> Any:
        if len(variables) == len(self.numbers):
            return self.everything
        flags = np.zeros(len(self.numbers), np.int8)
        for variable in variables:
            flags[self.numbers[variable]] = 1
        return flags

    @cached_property
    def _parents(self) -> list[list[int]]:
        parents = {
            v: [self.numbers[p] for p in factor.inputs] for factor in self.factors for v in factor.outputs
        }
        return [parents.get(variable, []) for variable in self.numbers]

    @cached_property
    def is_sink(self) -> Any:
        return ~np.isin(np.arange(len(self.numbers)), [parent for some in self._parents for parent in some])

    def ancestors(self, variable: int) -> Any:
        """A mask of the variable and all that feeds it."""
        mask, stack = np.zeros(len(self.numbers), bool), [variable]
        while stack:
            if not mask[(top := stack.pop())]:
                mask[top] = True
                stack += self._parents[top]
        return mask

    def _entries(self, convert: Any) -> Floats:
        return np.concatenate(
            [np.empty(0), *(convert(factor.kernel.table).ravel() for factor in self.factors)]
        )

    @cached_property
    def in_logs(self) -> tuple[Any, ...]:
        return tuple(self.flat._replace(tables=self._entries(tables.logs)))

    def encode(self, evidence: Evidence) -> Row:
        codes, numbers, positions = self.unobserved.copy(), self.numbers, self.positions
        for variable, value in evidence.values.items():
            codes[numbers[variable], 0] = positions[variable][value]
        if not evidence.soft:
            return codes, ()
        for variable in evidence.soft:
            codes[numbers[variable]] = WEIGHED
        return codes, [(self.slots[v][1], soft.weights) for v, soft in evidence.soft.items()]


def network_of(model: Model) -> Network:
    network = model.cache.get("flat")
    if network is None:
        network = model.cache["flat"] = Network(model.spaces, model.functor.factors(model.wiring.nodes))
    return network
