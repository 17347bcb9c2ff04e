"""Arithmetic on tables of non-negative numbers, in which a tiny number never becomes zero.

A table is a NumPy array or a :class:`Wide`. Arrays of integers (the structure maps) and of GMP
rationals are exact. Mixing exact tables with floats gives floats. An operation on floats that would
underflow gives a Wide instead, which turns back into floats as soon as it fits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, reduce
from importlib import import_module
from typing import Any

import numpy as np

Table = Any

TINY = 1e-290
"""Floats are trusted down to here, which leaves room above the subnormal numbers."""
RELATIVE_TOLERANCE = 1e-9
"""How far apart two floats may be and still count as equal."""
_NO_EXPONENT = -(2**60)
_LN2 = math.log(2)
_BLOCK = 2**18
_FLOAT = np.dtype(float)


@cache
def _gmp() -> Any:
    return import_module("gmpy2")


def mpq(*numbers: Any) -> Any:
    """GMP's rational. It is loaded on first use, since that would be a tenth of a small query in floats."""
    return _gmp().mpq(*numbers)


class Wide:
    """``mantissa * 2**exponent``: log space, but with the full relative precision of a float."""

    def __init__(self, mantissa: Any, exponent: Any = 0) -> None:
        self.mantissa, shift = np.frexp(mantissa)
        self.exponent = np.where(self.mantissa > 0, shift.astype(np.int64) + exponent, _NO_EXPONENT)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mantissa.shape

    def _map(self, rearrange: Callable[[Any], Any]) -> Wide:
        return Wide(rearrange(self.mantissa), rearrange(self.exponent))

    def reshape(self, shape: Any) -> Wide:
        return self._map(lambda part: part.reshape(shape))

    def transpose(self, axes: Any = None) -> Wide:
        return self._map(lambda part: part.transpose(axes))

    def __getitem__(self, key: Any) -> Wide:
        return self._map(lambda part: part[key])

    def scaled(self, exponent: Any = 0) -> Any:
        """The floats ``self / 2**exponent``."""
        with np.errstate(under="ignore"):
            return np.ldexp(self.mantissa, np.clip(self.exponent - exponent, -2000, 1023).astype(np.int32))

    def sum(self, axis: Any, keepdims: bool = False) -> Table:
        top = self.exponent.max(axis, keepdims=True)
        total = self.scaled(top).sum(axis, keepdims=keepdims)
        return Wide(total, top.reshape(np.shape(total))).narrowed()

    def narrowed(self) -> Table:
        fits = (np.abs(self.exponent) < 950) | (self.mantissa == 0)
        return np.asarray(self.scaled()) if fits.all() else self


def is_floats(table: Table) -> bool:
    return type(table) is np.ndarray and table.dtype is _FLOAT


def is_exact(table: Table) -> bool:
    return not isinstance(table, Wide) and table.dtype.kind != "f"


def from_log(logs: Any) -> Table:
    """``exp(logs)``, without underflow."""
    logs = np.asarray(logs, float)
    exponent = np.floor(np.where(np.isfinite(logs), logs, 0.0) / _LN2).clip(-(2.0**58), 2.0**58)
    return Wide(np.exp(logs - exponent * _LN2), exponent.astype(np.int64)).narrowed()


def wide(table: Table) -> Wide:
    if isinstance(table, Wide):
        return table
    if table.dtype != object:
        return Wide(table.astype(float))
    ratios = [mpq(entry) for entry in table.flat]
    exponents = [int(x.numerator.bit_length() - x.denominator.bit_length()) for x in ratios]
    mantissas = [float(x / mpq(2) ** exponent) for x, exponent in zip(ratios, exponents)]
    return Wide(np.reshape(mantissas, table.shape), np.reshape(exponents, table.shape))


def inexact(table: Table) -> Table:
    """The table in floats, or wide if floats cannot hold it."""
    if not is_exact(table):
        return table
    return wide(table).narrowed() if table.dtype == object else table.astype(float)


def floats(table: Table) -> Any:
    """The nearest floats, for output: here a tiny number does round to zero."""
    table = inexact(table)
    return table.scaled() if isinstance(table, Wide) else table


def logs(table: Table) -> Any:
    table = inexact(table)
    with np.errstate(divide="ignore"):
        if isinstance(table, Wide):
            return np.log(table.mantissa) + np.where(table.mantissa > 0, table.exponent, 0) * _LN2
        return np.log(table)


def export(table: Table) -> Any:
    """An array for the user, of Fractions or of floats, that shares no memory with the table."""
    if is_floats(table):
        return table.copy()
    if not is_exact(table):
        return np.array(floats(table))
    entries = [Fraction(int(x.numerator), int(x.denominator)) for x in table.ravel().tolist()]
    return np.array(entries, object).reshape(table.shape)


def scalar(table: Table) -> Any:
    return (table if is_floats(table) else export(table.reshape(1))).item()


def positive(table: Table) -> Any:
    return table.mantissa > 0 if isinstance(table, Wide) else np.asarray(table).astype(bool)


def rearranged(table: Table, rearrange: Callable[[Any], Any]) -> Table:
    """Apply a function that only moves entries about, or fills in zeros."""
    return table._map(rearrange) if isinstance(table, Wide) else rearrange(table)


def _alike(a: Table, b: Table) -> tuple[Table, Table]:
    if is_exact(a) != is_exact(b):
        a, b = inexact(a), inexact(b)
    return (wide(a), wide(b)) if isinstance(a, Wide) or isinstance(b, Wide) else (a, b)


def multiply(a: Table, b: Table) -> Table:
    a, b = _alike(a, b)
    if not isinstance(a, Wide):
        try:
            with np.errstate(under="raise", over="raise"):
                return np.asarray(a * b, np.result_type(a, b))
        except FloatingPointError:
            a, b = wide(a), wide(b)
    return Wide(a.mantissa * b.mantissa, a.exponent + b.exponent).narrowed()


def add(a: Table, b: Table) -> Table:
    a, b = _alike(a, b)
    if not isinstance(a, Wide):
        return np.asarray(a + b, np.result_type(a, b))
    top = np.maximum(a.exponent, b.exponent)
    return Wide(a.scaled(top) + b.scaled(top), top).narrowed()


def divide(a: Table, b: Table) -> Table:
    """``a / b``, and ``a`` itself where ``b`` is zero."""
    a, b = _alike(a, b)
    if is_exact(a):
        return a * (mpq(1) / np.where(positive(b), b, 1).astype(object))
    if not isinstance(a, Wide):
        try:
            with np.errstate(under="raise", over="raise"):
                return a / np.where(b > 0, b, 1.0)
        except FloatingPointError:
            a, b = wide(a), wide(b)
    some = b.mantissa > 0
    return Wide(a.mantissa / np.where(some, b.mantissa, 1.0), a.exponent - b.exponent * some).narrowed()


def total(table: Table, axis: Any, keepdims: bool = False) -> Table:
    result = table.sum(axis, keepdims=keepdims)
    return result if isinstance(result, Wide) else np.asarray(result, getattr(table, "dtype", float))


def normalise(rows: Table, fallback: Table | None = None) -> Table:
    """Each row over its sum. A row of zeros becomes ``fallback``, by default the uniform one."""
    sums = total(rows, -1, keepdims=True)
    empty = ~positive(sums)
    if empty.any():
        filler = empty.astype(np.int64)
        rows = add(rows, filler if fallback is None else multiply(filler, fallback))
        sums = total(rows, -1, keepdims=True)
    return divide(rows, sums)


def scaled_to_one(row: Table) -> tuple[Table, float]:
    """One row over its largest entry, and the logarithm of that. A row of zeros stays as it is."""
    if is_floats(row) and 1e-100 < (top := row.max()) <= 1:  # so the quotients cannot underflow
        return row / top, math.log(top)
    top = row[:, argmax(row)]
    return divide(row, top), float(logs(top).item()) if positive(top).any() else 0.0


def matmul(a: Table, b: Table) -> Table:
    """The product of two matrices, or of two stacks of them."""
    a, b = _alike(a, b)
    if isinstance(a, Wide) or (a.dtype == float and _least(a) * _least(b) < TINY):
        step = max(1, _BLOCK // (math.prod(a.shape[:-1]) * b.shape[-1]))
        blocks = (
            multiply(a[..., k : k + step, None], b[..., None, k : k + step, :])
            for k in range(0, a.shape[-1], step)
        )
        return reduce(add, (total(block, -2) for block in blocks))
    return a @ b


def _least(table: Any) -> float:
    return float(table.min(initial=1.0) or table.min(initial=1.0, where=table > 0))


def argmax(table: Table) -> Any:
    """Along the last axis."""
    if isinstance(table, Wide):
        table = table.scaled(table.exponent.max(-1, keepdims=True))
    return table.argmax(-1)


def equal(a: Table, b: Table) -> bool:
    """Exactly for exact tables. Otherwise entry by entry to a relative tolerance, so zeros must agree."""
    a, b = _alike(a, b)
    if is_exact(a):
        return bool((a == b).all())
    if isinstance(a, Wide):
        top = np.maximum(a.exponent, b.exponent)
        a, b = a.scaled(top), b.scaled(top)
    return bool((np.abs(a - b) <= RELATIVE_TOLERANCE * np.maximum(a, b)).all())


def show(entry: Table) -> str:
    """One entry as text, however small."""
    value = scalar(entry)
    if isinstance(value, Fraction):
        return str(mpq(value))
    if value > TINY or not positive(entry).any():
        return f"{value:.6g}"
    power, fraction = divmod(float(logs(entry.reshape(1))[0]) / math.log(10), 1)
    return f"{10**fraction:.4g}e{power:.0f}"
