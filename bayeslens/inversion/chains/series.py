"""A sequence of observations, once it is checked, and what users may give for one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from bayeslens.errors import ImpossibleEvidence, InvalidEvidence

MOST_EXACT_STEPS = 2000
"""Fractions grow with every step, so their cost is more than quadratic in the length."""


@dataclass(eq=False, slots=True)
class Series:
    """One sequence, which shares no memory with what the user gave."""

    values: Any
    """Time first: positions among ``names``, rows of floats, log-likelihoods, or a plain list."""
    labels: Any = None
    """The index of pandas input."""
    number: int | None = None
    """Its place among many sequences."""
    first: int = 0
    """The step of its first value."""
    names: Any = None
    """The outcomes, and then None for a gap."""
    offsets: Any = None
    """For log-likelihoods, what was taken from each row to make its largest entry zero."""

    @property
    def index(self) -> Any:
        return range(self.first, self.first + len(self.values)) if self.labels is None else self.labels

    @property
    def is_complete(self) -> bool:
        """Whether every step has an outcome."""
        return self.names is not None and int(self.values.max()) < len(self.names) - 1

    def __len__(self) -> int:
        return len(self.values)

    def head(self, length: int) -> Series:
        offsets = None if self.offsets is None else self.offsets[:length]
        labels = None if self.labels is None else self.labels[:length]
        return replace(self, values=self.values[:length], offsets=offsets, labels=labels)

    def split(self, lengths: Iterable[int]) -> list[Series]:
        """Sequences that were checked end to end, and that have no labels."""
        values, names, offsets = self.values, self.names, self.offsets
        return [
            Series(values[a:b], None, k, 0, names, None if offsets is None else offsets[a:b])
            for k, (a, b) in enumerate(pairwise(accumulate(lengths, initial=0)))
        ]

    def value(self, t: int) -> Any:
        value = self.values[t] if self.names is None else self.names[self.values[t]]
        return value.tolist() if isinstance(value, np.ndarray) else value

    def where(self, t: int) -> str:
        label = "" if self.labels is None or str(self.labels[t]) == str(t) else f" ({self.labels[t]})"
        return f"step {self.first + t}{label}" + (
            "" if self.number is None else f" of sequence {self.number}"
        )

    def impossible(self, t: int) -> ImpossibleEvidence:
        if self.offsets is None:
            value = self.value(t)
            message = f"{value!r} cannot occur at {self.where(t)}"
        else:
            value = self.values[t] + self.offsets[t]
            message = f"No state with a positive likelihood can occur at {self.where(t)}"
        return ImpossibleEvidence(
            message + ", given what came before." * (self.first + t > 0) + "." * (self.first + t == 0),
            {self.first + t: value},
        )


def unchecked(data: Any, number: int | None = None, first: int = 0) -> Series:
    """The values of a list, an array or a table, with its index. Masked entries become gaps."""
    if (type(data) is list or (type(data) is np.ndarray and data.ndim)) and len(data):
        return Series(data, None, number, first)
    labels = data.index if hasattr(data, "iloc") else None
    if hasattr(data, "to_numpy"):
        data = data.to_numpy()
    elif isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), None, data.data.astype(object))  # type: ignore[call-overload]
    elif hasattr(data, "__array__"):
        data = np.asarray(data)
    if not isinstance(data, Iterable) or isinstance(data, Mapping | Set) or getattr(data, "ndim", 1) == 0:
        raise InvalidEvidence(
            f"Observations are a list, an array or a table with one entry for each step, not {data!r}."
        )
    series = Series(data if isinstance(data, np.ndarray | list) else list(data), labels, number, first)
    if not len(series):
        which = "The sequence" if number is None else f"Sequence {number}"
        raise InvalidEvidence(f"{which} is empty. Give at least one step, with None if nothing was seen.")
    return series


def end_to_end(sequences: Sequence[Any]) -> Any:
    """Plain lists, or arrays of one kind, as one. None for anything else, or if one is empty."""
    kinds = set(map(type, sequences))
    if kinds == {list} and all(sequences):
        return list(chain.from_iterable(sequences))
    if kinds == {np.ndarray} and len({(a.dtype, a.shape[1:]) for a in sequences}) == 1:
        return np.concatenate(sequences) if all(a.ndim and len(a) for a in sequences) else None
    return None


def is_gap(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA, or a vector of nothing else."""
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return len(value) > 0 and all(map(is_gap, value))
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def float_rows(series: Series, width: int, what: str, copy: bool | None = True) -> Any:
    """An array with ``width`` floats for each step, and NaN for what is missing. ``copy`` is NumPy's."""
    values, shapes = series.values, [(width,), ()][: 1 + (width == 1)]
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        raise InvalidEvidence(
            f"These are dates or durations, but {what} must be numbers. Pick another column."
        )
    try:
        if (
            not np.iscomplexobj(values)
            and (rows := np.array(values, float, copy=copy, order="C")).shape[1:] in shapes
        ):
            return rows.reshape(-1, width)
    except (TypeError, ValueError):
        pass  # gaps among vectors, or a mistake: go step by step
    rows = np.full((len(values), width), np.nan)
    for t, value in enumerate(values):
        cells = np.array(value, object)
        if cells.ndim == 0 and is_gap(value):
            continue
        try:
            if cells.shape in shapes and not np.iscomplexobj(value):
                rows[t] = [np.nan if is_gap(cell) else float(cell) for cell in cells.flat]
                continue
        except (TypeError, ValueError):
            pass
        raise InvalidEvidence(
            f"At {series.where(t)}, {what} must be {'one number' if width == 1 else f'{width} numbers'}, not "
            f"{cells.tolist()!r}. Time comes first; for several sequences use given_many."
        )
    return rows


def prefix(sequences: Sequence[Series], length: int) -> list[Series]:
    """The first ``length`` steps of sequences that lie end to end."""
    parts = []
    for series in sequences:
        if length > 0:
            parts.append(series.head(length))
        length -= len(series)
    return parts


def whole_number(value: Any, what: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InvalidEvidence(f"The number of {what} must be a whole number from {least} up, not {value!r}.")
    return int(value)
