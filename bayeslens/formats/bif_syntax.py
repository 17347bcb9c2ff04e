"""The blocks of a BIF file. Its syntax is regular, and to build a parser takes longer than most reads."""

from __future__ import annotations

import re
from typing import NamedTuple

from bayeslens.formats.source import Source

_GAP = r"\s*+(?>(?://[^\n]*+\s*+|/\*[\s\S]*?\*/\s*+)*)"
_TEXT, _LIST = (
    rf'(?>(?:[^{ends}"/]++|"[^"\n]*+"|//[^\n]*+|/\*[\s\S]*?\*/|/(?!\*))*)' for ends in (";{}", "{}")
)
_TOKENS = {
    "NETWORK": rf"network{_TEXT}\{{",
    "VARIABLE": rf"variable{_TEXT}\{{",
    "PROBABILITY": rf"probability{_GAP}\({_TEXT}\{{",
    "TYPE": rf"type{_GAP}discrete{_GAP}\[{_GAP}[0-9]{{1,18}}{_GAP}\]{_GAP}\{{{_LIST}\}}{_GAP};?",
    "ROWS": rf"(?:\({_TEXT};{_GAP})++",
    "TABLE": rf"table{_TEXT};",
    "DEFAULT": rf"default{_TEXT};",
    "PROPERTY": r'property(?>(?:[^;"]++|"[^"\n]*+"|")*);',
    "CLOSE": rf"\}}{_GAP};?",
    "PROSE": r"(?!network|variable|probability|[\s/])[^{}\n]++(?![{}])",
}
"""A token is the head of a block, a statement, or a whole run of rows."""
_NEXT = {
    "outside": {"NETWORK": "properties", "VARIABLE": "type", "PROBABILITY": "entries", "PROSE": "outside"},
    "type": {"TYPE": "properties", "PROPERTY": "type"},
    "properties": {"CLOSE": "outside", "PROPERTY": "properties"},
    "entries": {"CLOSE": "outside"} | dict.fromkeys(["ROWS", "TABLE", "DEFAULT", "PROPERTY"], "entries"),
}
"""In each state, the tokens that may come, and the state that each leads to."""
_PATTERNS = {
    state: re.compile("(?:" + "|".join(f"(?P<{kind}>{_TOKENS[kind]})" for kind in kinds) + ")" + _GAP)
    for state, kinds in _NEXT.items()
}
_BLOCK = re.compile(r'(?:variable\s|probability\s*+\()\s*+"?([^\s"{|,)]+)')


class Token(NamedTuple):
    type: str
    value: str
    line: int


def blocks_of(source: Source) -> list[list[Token]]:
    """For each block, its head and then its statements. Properties and prose are left out."""
    text, state, blocks = source.text(), "outside", list[list[Token]]()
    position, counted, line = re.match(_GAP, text).end(), 0, 1  # type: ignore[union-attr]
    while position < len(text) or state != "outside":
        if (found := _PATTERNS[state].match(text, position)) is None:
            raise source.syntax_error(text, position, "BIF", _BLOCK)
        kind = str(found.lastgroup)
        if kind not in ("CLOSE", "PROPERTY", "PROSE"):
            line, counted = line + text.count("\n", counted, position), position
            if state == "outside":
                blocks.append([])
            blocks[-1].append(Token(kind, found[kind], line))
        state, position = _NEXT[state][kind], found.end()
    return blocks
