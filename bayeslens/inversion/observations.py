"""Tables of observations: from frames, arrays and files to columns that are checked against a model."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from bayeslens import seam
from bayeslens.diagrams.wiring import Wiring
from bayeslens.errors import (
    InvalidEvidence,
    UnknownOutcome,
    UnknownVariable,
    Unsupported,
    did_you_mean,
    listing,
)
from bayeslens.functors.finstoch import Outcomes

MISSING = -1
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"}
"""Cells that mean "not observed", unless the variable has an outcome of that name."""
_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})")
_CELLS_TO_JUDGE = 200


class Sheet(NamedTuple):
    """A table as it came: named columns of equal length."""

    columns: dict[Any, Any]
    length: int
    index: Any = None
    """A pandas index, if it had one."""
    file: str = ""
    lines: Sequence[int] = ()
    """For a file, the line of each row."""

    def place(self, row: int) -> str:
        return f"{self.file}, line {self.lines[row]}" if self.file else f"Row {row}"


def as_sheet(table: Any, variables: Sequence[str], columns: Sequence[Any] | None = None) -> Sheet:
    """From a pandas or Polars frame, a mapping of columns, a list of mappings, a matrix or a CSV file."""
    if isinstance(table, Sheet):
        return table
    if isinstance(table, str | os.PathLike):
        return seam.rows().read(table, variables)
    if hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "columns") or getattr(getattr(table, "dtype", None), "names", None):
        names = list(table.columns if hasattr(table, "columns") else table.dtype.names)
        require_distinct(names)
        return Sheet({name: table[name] for name in names}, len(table), getattr(table, "index", None))
    if isinstance(table, Mapping):
        return _of_columns(table)
    if not isinstance(table, Iterable):
        raise InvalidEvidence(f"Expected a frame, a mapping of columns, rows or a CSV file, not {table!r}.")
    rows = table if isinstance(table, np.ndarray) else list(table)
    if all(isinstance(row, Mapping) for row in rows) and columns is None:
        names = list(dict.fromkeys(name for row in rows for name in row))
        return Sheet({name: [row.get(name, math.nan) for row in rows] for name in names}, len(rows))
    if columns is None:
        raise InvalidEvidence("The rows have no column names. Name them with columns=[...].")
    require_distinct(columns)
    for number, row in enumerate(rows[:1] if getattr(rows, "ndim", 1) == 2 else rows):
        if isinstance(row, str) or not isinstance(row, Collection) or len(row) != len(columns):
            raise InvalidEvidence(f"Row {number} needs a cell for each of {listing(columns)}.")
    cells = rows.T if getattr(rows, "ndim", 1) == 2 else list(zip(*rows)) or [()] * len(columns)  # type: ignore[union-attr]
    return Sheet(dict(zip(columns, cells)), len(rows))


def _of_columns(table: Mapping[Any, Any]) -> Sheet:
    for name, column in table.items():
        if isinstance(column, str) or not isinstance(column, Collection):
            raise InvalidEvidence(f"The column {name!r} is one value, not a list. For one row use .given.")
    lengths = {name: len(column) for name, column in table.items()}
    if len(set(lengths.values())) > 1:
        raise InvalidEvidence(f"The columns differ in length: {lengths}. Fill the gaps with None.")
    return Sheet(dict(table), max(lengths.values(), default=0))


def require_distinct(names: Iterable[Any]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidEvidence(f"There are {count} columns for {name!r}. Keep one.")


def spelling(name: Any) -> str:
    """What is left of a name when letter case, surrounding space and the encoding of accents are ignored."""
    return normalize("NFKC", str(name)).strip().casefold()


def _wording(name: Any) -> str:
    return re.sub(r"[\s_]+", "", spelling(name))


def speller(variables: Collection[str]) -> Callable[[Any], str | None]:
    """From a header to the one variable that it spells, if there is one."""

    @cache
    def by_form(form: Callable[[Any], str]) -> dict[str, str | None]:
        index: dict[str, str | None] = {}
        for variable in variables:
            index[form(variable)] = None if form(variable) in index else variable
        return index

    forms = (str, lambda name: str(name).strip(), spelling, _wording)
    return lambda header: next((by_form(f)[f(header)] for f in forms if f(header) in by_form(f)), None)


class Observations(NamedTuple):
    """A column has outcome positions and ``MISSING`` if its variable is finite, or else floats and NaN."""

    sheet: Sheet
    columns: dict[str, Any]
    others: list[Any]
    """The headers of the columns that are no variable, such as an identifier."""

    def is_complete(self, variable: str) -> bool:
        return variable in self.columns and not gaps(self.columns[variable]).any()

    @property
    def has_gaps(self) -> bool:
        return not all(map(self.is_complete, self.columns))


def gaps(column: Any) -> Any:
    return column == MISSING if column.ndim == 1 else np.isnan(column[:, 0])


def require_inputs(wiring: Wiring, observations: Observations) -> None:
    for variable in wiring.inputs:
        if not observations.is_complete(variable):
            raise InvalidEvidence(
                f"{variable!r} is an input of this open network, so every row must give it."
            )


def observe(sheet: Sheet, spaces: Mapping[str, Any], ignore: Collection[Any] = ()) -> Observations:
    """Match a table's columns to variables, and its cells to outcomes."""
    if not all(isinstance(wire, Outcomes | int) for wire in spaces.values()):
        raise Unsupported("Tables of evidence serve FinStoch and Gauss. In other categories, go row by row.")
    headers = [header for header in sheet.columns if header not in ignore]
    variable_for = speller(spaces)
    matched = {header: header if header in spaces else variable_for(header) for header in headers}
    require_distinct(filter(None, matched.values()))
    present = set(matched.values())
    absent = {variable: wire for variable, wire in spaces.items() if variable not in present}
    for header in (header for header, variable in matched.items() if variable is None):
        if not any(matched.values()) or _is_suspect(header, sheet.columns[header], absent):
            raise UnknownVariable(
                f"{sheet.file + ': the' if sheet.file else 'The'} column {header!r} is no variable."
                f"{did_you_mean(header, absent)} The variables are {listing(spaces)}. "
                "If it is not evidence, leave it out or name it in ignore=[...] or --ignore."
            )
    columns = {v: _encode(sheet, header, v, spaces[v]) for header, v in matched.items() if v is not None}
    return Observations(sheet, columns, [header for header in sheet.columns if not matched.get(header)])


def _is_suspect(header: Any, column: Any, absent: Mapping[str, Any]) -> bool:
    """Whether a column that names no variable looks like misnamed evidence, which must not be dropped."""
    stem = _wording(re.sub(r"[(\[（].*", "", str(header)))
    cells = {spelling(cell) for cell in cells_of(column)[:_CELLS_TO_JUDGE] if cell is not None} - _BLANKS
    if not cells or not stem or stem.startswith("unnamed:") or stem in ("id", "row", "index"):
        return False
    if get_close_matches(stem, map(_wording, absent), cutoff=0.7):
        return True
    return any(isinstance(wire, Outcomes) and cells <= set(map(spelling, wire)) for wire in absent.values())


def cells_of(column: Any) -> list[Any]:
    convert = getattr(column, "tolist", None) or getattr(column, "to_list", None)
    return convert() if convert else list(column)


def is_blank(cell: Any) -> bool:
    return cell is None or spelling(cell) in _BLANKS


class _Positions(dict[Any, int]):
    """The position of the outcome that each cell means, worked out once for each distinct cell."""

    def __init__(self, wire: Outcomes, variable: str) -> None:
        super().__init__(wire.positions)
        self._wire, self._variable = wire, variable

    def __missing__(self, cell: Any) -> int:
        if isinstance(cell, float) and math.isnan(cell):
            return MISSING
        self[cell] = (
            self._position(cell) if isinstance(cell, str | int | float | np.generic) else self._other(cell)
        )
        return self[cell]

    def _other(self, cell: Any) -> int:
        return MISSING if is_blank(cell) else self._position(cell)

    def _position(self, cell: Any) -> int:
        for form in (str, lambda name: str(name).strip(), spelling, _as_number):
            found = [k for k, name in enumerate(self._wire) if form(name) == form(cell)]
            if len(found) == 1:
                return found[0]
            if found:
                break
        return MISSING if not found and is_blank(cell) else self._wire.index(cell, self._variable)


def _as_number(name: Any) -> Any:
    """A frame with gaps holds 1 as 1.0, and a spreadsheet saves 01 as 1."""
    text = spelling(name)
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _encode(sheet: Sheet, header: Any, variable: str, wire: Any) -> Any:
    column = sheet.columns[header]
    if not isinstance(wire, Outcomes):
        return _reals(sheet, column, variable, wire)
    positions = _Positions(wire, variable)
    with suppress(UnknownOutcome, TypeError):
        if hasattr(column, "factorize"):  # pandas marks gaps with -1, which is the last entry here
            numbers, distinct = column.array.factorize()
            return np.array([*(positions[cell] for cell in distinct.tolist()), MISSING], np.int32)[numbers]
        return np.fromiter(map(positions.__getitem__, cells_of(column)), np.int32, sheet.length)
    for row, cell in enumerate(cells_of(column)):
        try:
            positions[cell if isinstance(cell, str | int | float | np.generic | None) else str(cell)]
        except UnknownOutcome as error:
            raise UnknownOutcome(f"{sheet.place(row)}: {error}") from None
    raise InvalidEvidence(f"The column {header!r} must hold one outcome in each cell.")


def _reals(sheet: Sheet, column: Any, variable: str, dimension: int) -> Any:
    """A matrix with one row for each observation of a real wire."""
    if np.asarray(column[:1]).dtype.kind in "mM":
        raise InvalidEvidence(f"The column of {variable!r} holds dates or durations, but it needs numbers.")
    with suppress(ValueError, TypeError):
        values = np.array(column, float).reshape(sheet.length, dimension)
        if not np.isinf(values).any() and (np.isnan(values) == np.isnan(values[:, :1])).all():
            return values
    values = np.full((sheet.length, dimension), math.nan)
    for row, cell in enumerate(cells_of(column)):
        if is_blank(cell):
            continue
        with suppress(ValueError, TypeError):
            values[row] = np.asarray(cell, float).reshape(dimension)
            if np.isfinite(values[row]).all() or np.isnan(values[row]).all():
                continue
        needs = "a number, written as in 1234.5" if dimension == 1 else f"{dimension} numbers"
        raise InvalidEvidence(f"{sheet.place(row)}: {variable!r} needs {needs}, not {cell!r}.")
    return values
