"""BIF, the Bayesian Interchange Format 0.15, as bnlearn, JavaBayes, aGrUM and pgmpy write it.

Labelled rows are placed by label. In a ``table`` the child varies slowest, and the last parent fastest.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from itertools import accumulate, count, product
from typing import Any

import numpy as np

from bayeslens.errors import FormatError, UnknownOutcome
from bayeslens.formats.assembly import Assembly, Family
from bayeslens.formats.bif_syntax import Token, blocks_of
from bayeslens.formats.disassembly import text_variables
from bayeslens.formats.source import Source, excerpt, rows_of_numbers
from bayeslens.inversion.model import Model

_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*[\s\S]*?\*/')
_WORD = re.compile(r'"([^"]*)"|([^\s,|"]+)')
_STATEMENT = re.compile(r'((?>(?:[^;"]++|"[^"]*+")*));')
_BARE = re.compile(r"(?:[^\s,|;(){}\[\]/]|/(?![/*]))+")
_Spellings = dict[tuple[Any, ...], dict[str, int]]


def read(source: Source) -> Model:
    if re.match(rb"(\xef\xbb\xbf)?\s*<[?!B]", source.data):  # some programs give XMLBIF this extension
        return import_module("bayeslens.formats.xmlbif").read(source)
    assembly, name, probabilities = Assembly(source), "", []
    for head, *body in blocks_of(source):
        if head.type == "VARIABLE":
            _declare(assembly, head, *body)
        elif head.type == "PROBABILITY":
            probabilities.append((head, body))
        else:
            name = _title(head, "network")
    known: dict[tuple[Any, ...], _Block] = {}  # large networks repeat a few tables many times
    spellings: _Spellings = {}
    blocks = []
    for head, body in probabilities:
        family = _family(assembly, head)
        inputs = tuple([wire.names for wire in family.dom])
        key = (family.columns, inputs, *[statement.value for statement in body])
        block = known.get(key)
        if block is None:
            block = known[key] = _Block(family, body, spellings)
        blocks.append((family, block))
    _read_together(known.values())
    for family, block in blocks:
        assembly.define(family, block.table)
    return assembly.finish("" if name == "unknown" else name)


def _plain(token: Token) -> str:
    """The text of a token with no comments, on the same lines."""
    if "/" not in token.value:
        return token.value
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), token.value)


def _title(token: Token, keyword: str) -> str:
    return _plain(token).rpartition("{")[0][len(keyword) :].strip().strip('"')


def _names(text: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """Names are separated by commas or spaces. If that does not fit, they have spaces and no quotes."""
    if '"' in text:
        return [quoted or bare for quoted, bare in _WORD.findall(text)]
    text = text.replace("|", ",")
    words = text.replace(",", " ").split()
    if fits(words):
        return words
    phrases = [phrase.strip() for phrase in text.split(",")]
    return phrases if all(phrases) and fits(phrases) else words


def _declare(assembly: Assembly, head: Token, kind: Token) -> None:
    name = _title(head, "variable")
    size, _, listed = _plain(kind).partition("]")
    declared = int(size.partition("[")[2])
    outcomes = _names(listed[listed.index("{") + 1 : listed.rindex("}")], lambda x: len(x) == declared)
    if len(outcomes) != declared:
        raise assembly.source.error(kind.line, f"{name!r} lists {len(outcomes)} outcomes, not {declared}.")
    assembly.declare(name, outcomes, head.line)


def _family(assembly: Assembly, head: Token) -> Family:
    inside = _plain(head).partition("(")[2].rpartition(")")[0]
    names = _names(inside, lambda found: all(map(assembly.spaces.__contains__, found)))
    if not names:
        raise assembly.source.error(head.line, f"{excerpt(head.value)} needs (child | parents) in brackets.")
    return assembly.family(names[0], names[1:], head.line)


def _read_together(blocks: Iterable[_Block]) -> None:
    """Read all blocks of rows of one width as one matrix. Where that fails, each is left to say why."""
    widths = defaultdict(list)
    for block in blocks:
        if len(block.positions) == block.family.rows and len(block.runs) == len(block.body):
            widths[block.family.columns].append(block)
    for columns, group in widths.items():
        texts = [block.entries[k] for block in group for k in _inverse(block.positions)]
        distinct = dict(zip(dict.fromkeys(texts), count()))
        matrix = rows_of_numbers([text.replace(",", " ") for text in distinct])
        if matrix is None or matrix.shape[1] != columns:
            continue
        with suppress(FormatError):
            matrix = group[0].family.stochastic(matrix, lambda _: None)[list(map(distinct.get, texts))]
            for block, end in zip(group, accumulate(block.family.rows for block in group)):
                block.table = matrix[end - block.family.rows : end]


def _inverse(permutation: list[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


class _Block:
    """The body of a probability block. Its labelled rows have ``entries`` and ``positions`` in the table."""

    def __init__(self, family: Family, body: list[Token], spellings: _Spellings) -> None:
        self.family, self.body = family, body
        self.runs = [token for token in body if token.type == "ROWS"]
        parts = [row.rpartition(")") for run in self.runs for row in _rows(run)]
        labels, self.entries = [part[0].lstrip() for part in parts], [part[2] for part in parts]
        usual = _usual_labels(family, spellings) if len(labels) == family.rows else {}
        self.positions = [usual[x] if x in usual else self._position(x, k) for k, x in enumerate(labels)]
        if len(set(self.positions)) < len(labels):
            first: dict[int, int] = {}
            k = next(k for k, position in enumerate(self.positions) if first.setdefault(position, k) != k)
            raise family.source.error(self._lines[k], f"{family.row_name(self.positions[k])} is repeated.")

    @cached_property
    def _lines(self) -> list[int]:
        lines = []
        for run in self.runs:
            line = run.line
            for row in _rows(run):
                lines.append(line + row.count("\n", 0, row.find("(")))
                line += row.count("\n")
        return lines

    def _position(self, label: str, k: int) -> int:
        family, position = self.family, 0
        names = _names(label[1:], lambda found: len(found) == len(family.dom))
        if len(names) != len(family.dom) or not label:
            raise family.source.error(
                self._lines[k],
                f"the row {excerpt(label or self.entries[k])} of {family.name!r} needs one outcome for each "
                f"of its {len(family.dom)} parents in brackets, then its entries and a semicolon.",
            )
        try:
            for wire, name in zip(family.dom, names):
                position = position * len(wire.names) + wire.index(name)
        except UnknownOutcome as error:
            raise family.source.error(self._lines[k], f"in a row of {family.name!r}, {error}") from None
        return position

    @cached_property
    def table(self) -> Any:
        """The checked matrix. A ``default`` serves the rows that nothing else gives."""
        family = self.family
        table, line = self._background()
        for text, at, position in zip(self.entries, self._lines, self.positions):
            table[position] = self._row(text, at, family.row_name(position))
        lines = dict(zip(self.positions, self._lines))
        return family.stochastic(table, lambda row: lines.get(row, line))

    def _background(self) -> tuple[Any, int | None]:
        """The matrix before the labelled rows are placed, and its line."""
        family = self.family
        (table, table_line), (default, default_line) = self._only("table"), self._only("default")
        if table_line and self.positions:
            problem = f"{family.row_name(self.positions[0])} is repeated: the table has it too."
            raise family.source.error(self._lines[0], problem)
        if table_line:
            numbers = family.source.numbers(table.replace(",", " "), table_line, family.name)
            return family.shaped(numbers, table_line, child_slowest=True), table_line
        if default_line:
            row = self._row(default, default_line, f"the default of {family.name!r}")
            return np.tile(row, (family.rows, 1)), default_line
        if len(self.positions) < family.rows:
            missing = min(set(range(len(self.positions) + 1)).difference(self.positions))
            problem = "is missing" if family.dom else "has no table"
            raise family.source.error(family.line, f"{family.row_name(missing)} {problem}.")
        return np.empty((family.rows, family.columns)), family.line

    def _only(self, keyword: str) -> tuple[str, int | None]:
        """The entries after a keyword, and their line, which is None if the block lacks it."""
        found = [token for token in self.body if token.type == keyword.upper()]
        if len(found) > 1:
            raise self.family.source.error(found[1].line, f"{self.family.name!r} has a second {keyword}.")
        return (_plain(found[0])[len(keyword) :].rpartition(";")[0], found[0].line) if found else ("", None)

    def _row(self, text: str, line: int, who: str) -> Any:
        family = self.family
        numbers = family.source.numbers(text.replace(",", " "), line, family.name)
        if len(numbers) != family.columns:
            problem = f"{who} has {len(numbers)} entries, but there are {family.columns} outcomes."
            raise family.source.error(line, problem)
        return numbers


def _rows(run: Token) -> list[str]:
    text = _plain(run).rstrip()
    return _STATEMENT.findall(text) if '"' in text else text.split(";")[:-1]


def _usual_labels(family: Family, spellings: _Spellings) -> dict[str, int]:
    """The position of each row, by its label as most programs spell it, up to the closing bracket."""
    inputs: Any = tuple([wire.names for wire in family.dom])
    if inputs not in spellings:
        spellings[inputs] = {f"({', '.join(names)}": k for k, names in enumerate(product(*inputs))}
    return spellings[inputs]


def write(model: Model) -> Iterator[str]:
    variables = text_variables(model, "BIF", '["\n\r]')
    outcomes = {variable.name: list(map(_spelt, variable.outcomes)) for variable in variables}
    yield f"network {_spelt(model.name or 'unknown')} {{\n}}"
    for name, listed in outcomes.items():
        yield f"variable {_spelt(name)} {{\n  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};\n}}"
    for variable in variables:
        given = " | " * bool(variable.parents) + ", ".join(map(_spelt, variable.parents))
        yield f"probability ( {_spelt(variable.name)}{given} ) {{"
        labels = product(*(outcomes[parent] for parent in variable.parents))
        for label, row in zip(labels, variable.rows(", ")):
            yield f"  ({', '.join(label)}) {row};" if label else f"  table {row};"
        yield "}"


def _spelt(name: str) -> str:
    """Quotes only where they are needed, since not every reader takes them."""
    return name if _BARE.fullmatch(name) else f'"{name}"'
