"""Observations on a finite wire: outcomes turned into positions in bulk, and log-likelihoods."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence, UnknownOutcome
from bayeslens.functors.finstoch.outcomes import Outcomes
from bayeslens.inversion.chains.series import Series, float_rows, is_gap
from bayeslens.inversion.tiers import SWEEPS

_AS_GOOD_AS_NEVER = -1e15  # a stand-in for -inf: floats this large cannot tell a likelihood from its double


class Alphabet(dict[Any, int]):
    """The position of each outcome. A gap has the position after the last."""

    def __init__(self, outcomes: Outcomes) -> None:
        super().__init__({None: len(outcomes)} | outcomes.positions)
        self.outcomes, self._is_default = outcomes, outcomes.is_default
        self._names = np.fromiter([*outcomes, None], object)

    def __missing__(self, value: Any) -> int:
        if not is_gap(value):
            raise KeyError(value)
        return len(self.outcomes)

    def encode(self, series: Series) -> Series:
        values = series.values
        if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
            values = values[:, 0]
        codes = self._of_array(values) if isinstance(values, np.ndarray) and values.ndim == 1 else None
        if codes is None:
            values = values.tolist() if isinstance(values, np.ndarray) else values
            try:
                codes = np.fromiter(map(self.__getitem__, values), np.int32, len(values))
            except (KeyError, TypeError):
                codes = np.array([self._of_one(value, series, t) for t, value in enumerate(values)], np.int32)
        return Series(codes, series.labels, series.number, series.first, self._names)

    def _of_array(self, values: Any) -> Any:
        """The positions, or None if the values must be looked up one by one."""
        kind, gap = values.dtype.kind, len(self.outcomes)
        if kind in "iu" and self._is_default:
            return values.astype(np.int32) if _all_below(values, gap) else None
        wanted = {"U": str, "i": int, "f": int}.get(kind)
        if any(type(name) is not wanted for name in self.outcomes):
            return None
        names = np.array(self.outcomes.names)
        order = names.argsort().astype(np.int32)
        codes = order[np.searchsorted(names[order][:-1], values)]
        missing = np.isnan(values) if kind == "f" else False
        return np.where(missing, np.int32(gap), codes) if ((names[codes] == values) | missing).all() else None

    def _of_one(self, value: Any, series: Series, t: int) -> int:
        is_row = isinstance(value, list | np.ndarray)
        try:
            return self[(value[0] if len(value) == 1 else tuple(value)) if is_row else value]
        except (KeyError, TypeError):
            if is_row:
                raise InvalidEvidence(
                    f"At {series.where(t)} there is a list of {len(value)}, where one outcome belongs. "
                    "For several sequences use given_many, and for log-likelihoods, log_likelihoods=."
                ) from None
        try:
            return self.outcomes.index(value)
        except UnknownOutcome as error:
            raise UnknownOutcome(f"At {series.where(t)}: {error}") from None


def _all_below(integers: Any, bound: int) -> bool:
    """Whether all are in ``range(bound)``. As unsigned numbers, the negative ones are huge."""
    unsigned = integers.astype(np.int64, copy=False).view(np.uint64)
    return bool(unsigned[unsigned.argmax()] < bound)


def log_likelihoods(series: Series, states: Outcomes, columns: Any = None) -> Series:
    """Each row is shifted so that its largest entry is zero. ``columns`` are a table's headings."""
    logs = float_rows(series, len(states), "the log-likelihoods", copy=None)
    if columns is not None and list(columns) != list(states):
        if set(columns) == set(states):
            logs = logs.take([list(columns).index(name) for name in states], 1)
        elif not states.is_default and list(columns) != list(range(len(states))):
            raise InvalidEvidence(
                f"The log-likelihoods have the columns {list(columns)}, but the states are {states}. "
                "Outcomes match by name, so rename the columns or pass an array."
            )
    shifted, offsets, compiled = np.empty(logs.shape), np.empty(len(logs)), SWEEPS.after(1e-6 * logs.size)
    if compiled:
        t = compiled.shift_rows(
            np.require(logs, None, ["C", "A", "W"]), shifted, offsets, compiled.unrolling(len(states))
        )
    else:
        with np.errstate(over="ignore"):
            t = shift_rows(logs, shifted, offsets, ())
    if t >= 0:
        raise InvalidEvidence(
            f"At {series.where(t)}, the log-likelihoods are {logs[t].tolist()}. "
            "Each must be a number or -inf, or else all must be NaN, for a gap."
        )
    return Series(shifted, series.labels, series.number, series.first, None, offsets)


def shift_rows(logs: Any, shifted: Any, offsets: Any, unrolled: tuple[int, ...]) -> int:
    """Returns the first row that is wrong, or -1. It is written with loops, so that Numba can take it too."""
    size = len(unrolled) or logs.shape[1]
    for t in range(len(logs)):
        top, unknown = -np.inf, 0
        for i in range(size):
            top, unknown = logs[t, i] if logs[t, i] > top else top, unknown + (logs[t, i] != logs[t, i])
        if top == np.inf or 0 < unknown < size:
            return t
        offsets[t] = top = top if top > -np.inf else 0.0
        for i in range(size):
            below = 0.0 if unknown else logs[t, i] - top
            shifted[t, i] = -np.inf if below < _AS_GOOD_AS_NEVER else below
    return -1
