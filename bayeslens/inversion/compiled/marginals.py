"""Computed marginals, which stay one array until someone asks for a variable."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeslens.functors.finstoch.kernels import State
from bayeslens.inversion.unobserved import Unobserved


class Marginals(Unobserved):
    """``table`` is one row, with each variable in its slot. If it ``is_whole``, every variable is there."""

    __slots__ = ("_slots", "_table", "is_whole")

    def __init__(
        self, slots: Mapping[str, Any], table: Any, variables: Sequence[str], observed: Mapping[str, Any]
    ) -> None:
        self._slots, self._table, self._variables, self._observed = slots, table, variables, observed
        self.is_whole = len(variables) == len(slots)

    def __getitem__(self, variable: str) -> State:
        if variable in self._observed:
            raise KeyError(variable)
        space, index = self._slots[variable]
        table = self._table[index]
        return State((), space, table if type(table) is np.ndarray else table.narrowed())
