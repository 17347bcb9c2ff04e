"""From the numbers that users type to checked tables."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import show_type
from bayeslens.errors import InvalidKernel
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.outcomes import element, elements, position_of, shape_of, size_of
from bayeslens.functors.finstoch.tables import Table, mpq
from bayeslens.functors.protocols import Space

ROUNDING = 1e-3
"""A row this close to summing to 1 was rounded, and is renormalised."""
_LONGEST_EXPONENT = 5


def numbers(values: Any, who: str) -> Table:
    """An array of floats if any entry is a float. Integers, fractions and strings are exact."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return values.astype(float)
    try:
        array = np.array(values, object)
    except ValueError:
        raise InvalidKernel(f"The rows of {who} differ in length. Give every row all its entries.") from None
    entries = array.ravel().tolist()
    if all(type(entry) is float for entry in entries):
        return array.astype(float)
    parsed = [_number(entry, who) for entry in entries]
    kind = float if any(isinstance(entry, float) for entry in parsed) else object
    return np.array(parsed, kind).reshape(array.shape)


def _number(entry: Any, who: str) -> Any:
    if isinstance(entry, float | np.floating):
        return float(entry)
    if isinstance(entry, np.integer | np.bool_):
        return mpq(int(entry))
    if isinstance(entry, Rational):
        return mpq(int(entry.numerator), int(entry.denominator))
    if isinstance(entry, list | tuple | np.ndarray):
        raise InvalidKernel(f"The rows of {who} differ in length. Give every row all its entries.")
    if isinstance(entry, str | Decimal):
        text = str(entry).replace(" ", "").lower()
        try:
            if len(text.partition("e")[2].lstrip("+-")) <= _LONGEST_EXPONENT:
                return mpq(Fraction(text))
        except (ValueError, ZeroDivisionError):
            pass
    raise InvalidKernel(f"{who} has the entry {entry!r}. Write a number, such as 0.25 or '1/4'.")


def by_label(values: Any) -> Any:
    """A pandas Series or frame as dictionaries, so that its labels count. A default index labels nothing."""
    if isinstance(values, Mapping):
        return (
            {key: by_label(row) for key, row in values.items()}
            if any(map(_is_pandas, values.values()))
            else values
        )
    if isinstance(values, list | tuple) and any(map(_is_pandas, values)):
        return [by_label(row) for row in values]
    if not _is_pandas(values):
        return values
    rows = values.tolist() if values.ndim == 1 else [by_label(row) for _, row in values.iterrows()]
    if not values.index.is_unique:
        raise InvalidKernel(
            f"The label {values.index[values.index.duplicated()][0]!r} occurs twice. Keep one."
        )
    labels = values.index.tolist()
    is_default = type(values.index).__name__ == "RangeIndex" and labels == list(range(len(rows)))
    return rows if is_default else dict(zip(labels, rows))


def _is_pandas(values: Any) -> bool:
    return hasattr(values, "iloc")


def listed(row: Any, space: Space) -> Any:
    """A row that is keyed by outcome, as a list. Outcomes that it leaves out get zero."""
    if not isinstance(row, Mapping):
        return row
    entries = [0] * size_of(space)
    for outcome, entry in row.items():
        entries[position_of(space, outcome)] = entry
    return entries


def matrix(values: Any, dom: Space, cod: Space, who: str) -> Table:
    """One row for each input and one column for each output, with no negative or undefined entry.

    ``values`` is nested by wire or flat on either side, and a mapping places rows or entries by outcome.
    """
    values = by_label(values)
    if isinstance(values, Mapping) and dom:
        rows = {position_of(dom, outcome): row for outcome, row in values.items()}
        for position, outcome in enumerate(elements(dom)):
            if position not in rows:
                raise InvalidKernel(f"{who} has no row for {outcome!r}. Give one for each input.")
        values = [rows[position] for position in range(len(rows))]
    if dom and isinstance(values, list | tuple):
        values = [listed(row, cod) for row in values]
    table = numbers(listed(values, cod), who)
    rows_and_columns = size_of(dom), size_of(cod)
    sides = [(shape_of(space), (size_of(space),)) for space in (dom, cod)]
    if table.shape not in [left + right for left in sides[0] for right in sides[1]]:
        wanted = "{} rows of {}".format(*rows_and_columns) if dom else str(size_of(cod))
        raise InvalidKernel(
            f"{who} has shape {table.shape}, but {show_type(dom)} → {show_type(cod)} needs {wanted} entries."
        )
    table = table.reshape(rows_and_columns)
    sound = table >= 0 if tables.is_exact(table) else (table >= 0) & (table < np.inf)
    if not sound.all():
        row, column = np.argwhere(~sound)[0]
        raise InvalidKernel(
            f"{_row(dom, row, who)} has the entry {table[row, column]} for {element(cod, column)!r}. "
            "Entries must be finite and not negative."
        )
    return table


def stochastic(values: Any, dom: Space, cod: Space, who: str) -> Table:
    """A :func:`matrix` whose rows are distributions."""
    table = matrix(values, dom, cod, who)
    with np.errstate(over="ignore"):
        sums = table.sum(1, keepdims=True)
    error = np.abs(sums - 1)
    worst = int(error.argmax())
    if error[worst, 0] > ROUNDING * (1 + 1e-9):
        is_turned = dom and (np.abs(table.sum(0) - 1) <= ROUNDING).all()
        hint = " Its columns do: transpose it, so that each input has a row." if is_turned else ""
        raise InvalidKernel(f"{_row(dom, worst, who)} sums to {tables.show(sums[worst])}, not 1.{hint}")
    rounding_error = 0 if tables.is_exact(table) else 2.3e-16 * max(2, size_of(cod)) ** 0.5
    if error[worst, 0] <= rounding_error:
        return table
    return tables.divide(table, np.where(error > rounding_error, sums, 1))


def _row(dom: Space, row: int, who: str) -> str:
    if not dom:
        return who
    outcome = element(dom, row)
    return f"row ({', '.join(map(str, outcome if len(dom) > 1 else [outcome]))}) of {who}"
