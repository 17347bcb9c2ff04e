"""A file being read: its bytes, its text, its numbers, and errors that say where."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from bayeslens import limits
from bayeslens.errors import FormatError, TooLarge

MOST_BYTES = 2**29
"""The size of a file, after gzip is undone."""
MOST_DEPTH = 100
"""How deep brackets or elements may nest."""
_FIRST_READ = 2**24
_EXPANSION = 12
"""The bytes of memory that reading takes for each byte of an ordinary file."""
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,9})?", re.ASCII)
_LARGE_EXPONENT = re.compile(r"-\d\d\d")


@dataclass(frozen=True)
class Source:
    """``name`` is how messages refer to the file."""

    name: str
    data: bytes = b""
    encoding: str | None = None
    parents: str | None = None

    @classmethod
    def load(cls, path: Path, encoding: str | None = None, parents: str | None = None) -> Source:
        blank = cls(str(path))
        if parents not in (None, "standard", "reversed"):
            raise blank.error(None, f"parents is 'standard' or 'reversed', not {parents!r}.")
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
            try:
                data = file.read(_FIRST_READ)
                if len(data) == _FIRST_READ:
                    file.seek(MOST_BYTES)  # measures the rest without keeping it
                    if file.read(1):
                        raise blank.error(None, f"it holds more than the limit of {MOST_BYTES >> 20} MiB.")
                    size = file.seek(0, io.SEEK_END)
                    blank.require_memory(_EXPANSION * size, None, "reading it")
                    file.seek(0)
                    data = file.read()
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise blank.error(None, f"it is not a whole gzip file ({error}).") from None
        if not data:
            raise blank.error(1, "the file is empty.")
        return cls(blank.name, data, encoding, parents)

    def text(self) -> str:
        """The file as Unicode, with no byte-order mark and with ``\\n`` between lines."""
        encoding = self.encoding or json.detect_encoding(self.data)
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding).read()
        except UnicodeError as error:
            raise self.error(
                self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1,
                f"this is not {encoding} text. Save the file as UTF-8, or name its encoding, as in "
                "encoding='cp1252' or --encoding cp1252 (--rows-encoding for a table of evidence).",
            ) from None
        except LookupError:
            raise self.error(None, f"there is no text encoding {encoding!r}.") from None

    def error(self, line: int | None, message: str) -> FormatError:
        return FormatError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def syntax_error(self, text: str, position: int, language: str, block: re.Pattern[str]) -> FormatError:
        """``block`` finds the name at the head of a block."""
        position = min(position, len(text.rstrip()))
        line_end = text.find("\n", position)
        node = ["", *block.findall(text[: line_end if line_end >= 0 else None])][-1]
        where = f" in or after the block of {node!r}" if node else ""
        if re.compile(r"[;}]").search(text, position):
            problem = f"{excerpt(text[position:])} is not {language}{where}. Check brackets and semicolons."
        else:
            problem = f"the file ends too soon{where}. Is it cut short, or not {language}?"
        return self.error(text.count("\n", 0, position) + 1, problem)

    def require_memory(self, size: float, line: int | None, job: str) -> None:
        try:
            limits.require_memory(size, job)
        except TooLarge as error:
            raise self.error(line, str(error)) from None

    def reverses_parents(self, node: str, line: int | None, known: bool | None) -> bool:
        """Whether the first parent varies fastest. ``known`` is what the file itself shows, if it does."""
        if self.parents is None and known is None:
            raise self.error(
                line,
                f"the order of the table of {node!r} is in doubt. The file looks like aGrUM's, whose "
                "versions up to 3.3.1 reverse the parents. If so, read it with parents='reversed' "
                "(--parents reversed), and otherwise with 'standard'.",
            )
        return self.parents == "reversed" if self.parents else bool(known)

    def numbers(self, text: str, line: int | None, node: str) -> Any:
        """The floats of a text that begins on ``line``, separated by white space."""
        found = rows_of_numbers([text])
        if found is not None:
            return found[0]
        for word in re.finditer(r"\S+", text):
            if problem := problem_with(word[0]):
                line = line and line + text.count("\n", 0, word.start())
                raise self.error(line, f"{excerpt(word[0])} in the table of {node!r} {problem}")
        return np.array(text.split(), float)


def rows_of_numbers(rows: Sequence[str]) -> Any:
    """A matrix read in bulk. None if the rows are ragged, or some word has a problem."""
    text = ";".join(rows)
    if may_underflow(text) and any(map(problem_with, set(text.replace(";", " ").split()))):
        return None
    lines = text.replace("\n", " ").replace("\r", " ").split(";")
    if len(lines) != len(rows) or not all(map(str.strip, lines)):
        return None
    try:
        return np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None


def may_underflow(text: str) -> bool:
    return "0" * 200 in text or ("-" in text and _LARGE_EXPONENT.search(text) is not None)


def problem_with(word: str) -> str:
    if not _NUMBER.fullmatch(word):
        return "is not a number. Write numbers as 0.25 or 2.5e-1."
    if float(word) == 0 and Decimal(word) != 0:
        return "is too small for a float, and would become 0. Write it as a fraction in a .json file."
    return ""


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    start = text.strip()[:200].partition("\n")[0]
    return repr(start if len(start) <= 40 else start[:40] + "…")
