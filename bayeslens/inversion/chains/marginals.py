"""A state for each step, held as arrays with time first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from bayeslens.errors import TypeMismatch
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.kernels import make
from bayeslens.functors.finstoch.outcomes import Outcomes
from bayeslens.functors.finstoch.tables import Table, Wide
from bayeslens.seam import Plottable

_TRUSTED = 1e-75
"""Underflow moves the sweeps' results by under 1e-90, so a probability above this is right to rounding."""
_STACKED = frozenset({"mean", "cov", "std", "variance", "probabilities", "effective_sample_size"})


class Marginals(Plottable):
    """``marginals[t]`` is the state at step ``t``, counted from 0 whatever the ``index``."""

    def __init__(self, states: Callable[[int], Any] | None, index: Any, name: str) -> None:
        self._states, self.index, self.name = states, index, name

    def _state(self, t: int) -> Any:
        assert self._states is not None
        return self._states(t)

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._state, range(len(self)))

    def __getitem__(self, t: Any) -> Any:
        if isinstance(t, slice):
            return self._sliced(t)
        if not isinstance(t, Integral):
            raise TypeMismatch(
                f"Steps are picked by number, not by {t!r}. Read a column from .probabilities or .mean, "
                "and a label from .to_pandas()."
            )
        if not -len(self) <= int(t) < len(self):
            raise IndexError(f"There are {len(self)} steps, numbered from 0, so there is no step {t}.")
        return self._state(int(t) % len(self))

    def _sliced(self, steps: slice) -> Marginals:
        chosen = range(len(self))[steps]
        return Marginals(lambda k: self._state(chosen[k]), self.index[steps], self.name)

    def __getattr__(self, name: str) -> Any:
        """The ``mean`` of each state, say, in one array."""
        if name not in _STACKED or type(self) is not Marginals:
            raise AttributeError(f"{type(self).__name__} has no {name!r}.")
        values = [getattr(state, name) for state in self]
        return np.array([getattr(value, "matrix", value) for value in values])

    def _columns(self) -> dict[Any, Any]:
        return {"state": list(self)}

    def to_pandas(self) -> Any:
        """A table with one row for each step, under the index of the observations."""
        import pandas

        return pandas.DataFrame(self._columns(), index=self.index)

    def __repr__(self) -> str:
        shown = range(len(self)) if len(self) <= 8 else [0, 1, 2, -1, len(self) - 1]
        lines = ["…" if t < 0 else f"{self.index[t]}: {self[t]!r}" for t in shown]
        return "\n".join([f"{self.name}, {len(self)} step{'s' * (len(self) != 1)}", *lines])


class FiniteMarginals(Marginals):
    """Distributions on one wire. ``logs`` computes their logarithms, if ``table`` may have underflowed."""

    def __init__(
        self, wire: Outcomes, table: Table, index: Any, name: str, logs: Callable[[], Any] | None = None
    ) -> None:
        self.index, self.name, self.wire, self._table, self._logs = index, name, wire, table, logs

    @property
    def outcomes(self) -> list[Any]:
        return list(self.wire)

    @cached_property
    def probabilities(self) -> Any:
        """One row for each step and one column for each outcome: floats, or Fractions in an exact chain."""
        return read_only(tables.export(self._table) if self._logs is None else self._table)

    @cached_property
    def log_probabilities(self) -> Any:
        """Their logarithms, which stay finite where a probability is too small for a float."""
        trusted = self._logs is None or self._table.min(initial=1.0) >= _TRUSTED
        return read_only(self._logs() if self._logs and not trusted else tables.logs(self._table))

    def _state(self, t: int) -> Any:
        row = self._table[t]
        if self._logs is not None:
            row = row.copy() if row.min() >= _TRUSTED else tables.from_log(self.log_probabilities[t])
        return make((), (self.wire,), row)

    def _sliced(self, steps: slice) -> Marginals:
        logs = self._logs and (lambda: self.log_probabilities[steps])
        return FiniteMarginals(self.wire, self._table[steps], self.index[steps], self.name, logs)

    def marginal(self, wires: tuple[Outcomes, Outcomes], side: int) -> FiniteMarginals:
        """One side of states on the product of two wires."""
        shape, summed = (len(self), *map(len, wires)), 2 - side
        logs = self._logs and (lambda: np.logaddexp.reduce(self.log_probabilities.reshape(shape), summed))
        table = tables.total(self._table.reshape(shape), summed)
        return FiniteMarginals(wires[side], table, self.index, self.name, logs)

    @classmethod
    def joined(cls, parts: Sequence[FiniteMarginals], index: Any, name: str) -> FiniteMarginals:
        wire, exact = parts[0].wire, tables.is_exact(parts[0]._table)
        table = np.concatenate([part._table if exact else tables.floats(part._table) for part in parts])
        logs = None if exact else lambda: np.concatenate([part.log_probabilities for part in parts])
        return cls(wire, table, index, name, logs)

    def _columns(self) -> dict[Any, Any]:
        return dict(zip(self.wire, self.probabilities.T))


class GaussianMarginals(Marginals):
    """``mean`` has the shape (steps, n), and ``cov`` the shape (steps, n, n)."""

    def __init__(self, mean: Any, cov: Any, index: Any, name: str) -> None:
        super().__init__(None, index, name)
        self.mean, self.cov = read_only(mean), read_only(cov)

    @property
    def std(self) -> Any:
        return np.sqrt(np.diagonal(self.cov, axis1=1, axis2=2))

    def _state(self, t: int) -> Any:
        from bayeslens.functors import gauss

        return gauss.state(self.mean[t], self.cov[t])

    def _sliced(self, steps: slice) -> Marginals:
        return GaussianMarginals(self.mean[steps], self.cov[steps], self.index[steps], self.name)

    def marginal(self, wires: tuple[int, int], side: int) -> GaussianMarginals:
        part = slice(wires[0], None) if side else slice(wires[0])
        return GaussianMarginals(self.mean[:, part], self.cov[:, part, part], self.index, self.name)

    @classmethod
    def joined(cls, parts: Sequence[GaussianMarginals], index: Any, name: str) -> GaussianMarginals:
        return cls(
            np.concatenate([p.mean for p in parts]), np.concatenate([p.cov for p in parts]), index, name
        )

    def _columns(self) -> dict[Any, Any]:
        parts = {"mean": self.mean.T, "std": self.std.T}
        if self.mean.shape[1] == 1:
            return {name: columns[0] for name, columns in parts.items()}
        return {(name, k): column for name, columns in parts.items() for k, column in enumerate(columns)}


def read_only(array: Any) -> Any:
    """A view that cannot change what later results are computed from."""
    view = array.view()
    view.setflags(False)
    return view


def stack(parts: Sequence[Table]) -> Table:
    """Tables of one shape, along a new first axis."""
    if not all(map(tables.is_exact, parts)):
        parts = [tables.inexact(part) for part in parts]
    if not any(isinstance(part, Wide) for part in parts):
        return np.array(parts)
    wide = [tables.wide(part) for part in parts]
    return Wide(np.array([part.mantissa for part in wide]), np.array([part.exponent for part in wide]))
