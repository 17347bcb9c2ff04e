"""What the engines' marginals share: a mapping over the variables that were asked for and not observed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any


class Unobserved(Mapping[str, Any]):
    """A subclass sets both slots, and builds each state as it is read."""

    __slots__ = ("_observed", "_variables")
    _observed: Mapping[str, Any]
    _variables: Sequence[str]

    def __iter__(self) -> Iterator[str]:
        return filterfalse(self._observed.__contains__, self._variables)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
