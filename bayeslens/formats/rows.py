"""CSV files of evidence as spreadsheets save them, and CSV results that spreadsheets open safely."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from bayeslens.errors import listing
from bayeslens.files import FilePath
from bayeslens.formats.source import Source
from bayeslens.inversion.observations import Sheet, speller, spelling

SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 20
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def read(path: FilePath, variables: Sequence[str], encoding: str | None = None) -> Sheet:
    """The header is the early line that, under some separator, names the most variables.

    Blank lines are skipped, except in a file with one column, where they are empty cells. A row of bare
    separators observes nothing, but a run of them at the end is a spreadsheet's padding.
    """
    source = Source.load(Path(path).expanduser(), encoding)
    if source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise source.error(None, "this is a workbook. Save the sheet as CSV UTF-8.")
    lines = io.StringIO(source.text()).readlines()
    top, separator = _header(source, lines, variables)
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [name.strip() for name in next(reader)]
        numbered = [
            (top + reader.line_num, row)
            for row in reader
            if len(row) > 1 or len(header) == 1 or "".join(row).strip()
        ]
    except csv.Error as error:
        raise source.error(top + reader.line_num, f"{error}. Check the quotation marks.") from None
    filled = len(numbered)
    while filled and not "".join(numbered[filled - 1][1]).strip():
        filled -= 1
    numbered = numbered[: filled + (len(numbered) == filled + 1 and bool(numbered[-1][1]))]
    needed = max(k for k, name in enumerate(header) if name) + 1
    for line, row in numbered:
        if len(row) != len(header):
            if len(header) > 1 and (len(row) < needed or "".join(row[len(header) :]).strip()):
                raise source.error(line, f"the row has {len(row)} cells, but the header has {needed}.")
            if len(header) == 1 < len(row):
                raise source.error(line, f"the row has {len(row)} cells, but the header has 1.")
            row += [""] * len(header)
    columns: dict[str, Any] = {}
    for k, (name, cells) in enumerate(
        zip(header, zip(*(row for _, row in numbered)) if numbered else [()] * len(header))
    ):
        if name in columns:
            raise source.error(top + 1, f"there are two columns called {name!r}. Keep one.")
        if name or "".join(cells).strip():
            columns[name or f"Unnamed: {k}"] = cells
    return Sheet(columns, len(numbered), None, source.name, [line for line, _ in numbered])


def _header(source: Source, lines: list[str], variables: Sequence[str]) -> tuple[int, str]:
    known, variable_for = set(map(spelling, variables)), speller(variables)
    best, found = (0, 0), (0, ",")
    for top, line in enumerate(islice(lines, MOST_TITLE_LINES)):
        for separator in SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error as error:
                raise source.error(top + 1, f"{error}. Save the table as CSV.") from None
            named = known.intersection(map(spelling, cells))
            count = len(named) or int(len(cells) < 100 and any(map(variable_for, cells)))
            if (count, len(cells)) > best and (count > best[0] or top == found[0]) and count:
                best, found = (count, len(cells)), (top, separator)
    if not best[0]:
        raise source.error(None, f"no header names a variable. The variables are {listing(variables)}.")
    return found


def as_text(cell: Any) -> str:
    """A cell that a spreadsheet will not take for a formula. A leading apostrophe marks it as text."""
    text = str(cell)
    is_risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if is_risky and not _NUMBER.fullmatch(text) else text
