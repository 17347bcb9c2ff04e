"""Parsing with Lark, and its errors in our words."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from lark import Lark, Tree, UnexpectedInput

from bayeslens.formats.source import Source


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr", maybe_placeholders=False)


def parse(source: Source, grammar: str, language: str, block: re.Pattern[str]) -> Tree[Any]:
    """``block`` finds the name at the head of a block, for messages."""
    text = source.text()
    try:
        return _parser(grammar).parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = len(text) if ended else error.pos_in_stream or 0
        raise source.syntax_error(text, position, language, block) from None
