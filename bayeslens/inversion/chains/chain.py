"""A chain: a start and a repeated step. It unrolls on request, and inference never unrolls it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayeslens.diagrams.wiring import Wiring
from bayeslens.errors import BayeslensError, InvalidEvidence
from bayeslens.inversion.chains.derivation import unrolled
from bayeslens.inversion.chains.driver import Schedule
from bayeslens.inversion.chains.kinds import Kind
from bayeslens.inversion.chains.online import Filter
from bayeslens.inversion.chains.paths import Paths
from bayeslens.inversion.chains.series import Series, end_to_end, unchecked, whole_number
from bayeslens.inversion.model import Model
from bayeslens.seam import Drawable
from bayeslens.seeds import seeded

DRAWN = 3


class Simulation(NamedTuple):
    """One run of a chain. Without an emission, the observations are the states."""

    states: Any
    observations: Any
    parameter: Any = None


class Process(Drawable, ABC):
    """What chains with and without a parameter have in common."""

    @property
    @abstractmethod
    def shape(self) -> Chain:
        """A chain with the same spaces, against which observations are checked."""

    @abstractmethod
    def posteriors(self, sequences: Sequence[Series]) -> Paths: ...

    @abstractmethod
    def trace(self, length: int) -> Model: ...

    def given(self, observations: Any = None, *, log_likelihoods: Any = None) -> Any:
        """The posterior, given one entry for each step. None or NaN marks what was not seen.

        ``log_likelihoods[t][s]`` is ``log P(what was seen at step t | state s)``, under any emission model.
        """
        data, in_logs = _either(observations, log_likelihoods)
        return self.posteriors([self.shape.encode(data, in_logs)])[0]

    def given_many(self, sequences: Any = None, *, log_likelihoods: Any = None) -> Paths:
        """The posteriors of independent runs, of any lengths, which share the parameter if there is one."""
        data, in_logs = _either(sequences, log_likelihoods)
        if (
            not isinstance(data, Iterable)
            or isinstance(data, Mapping | str)
            or hasattr(type(data), "columns")
        ):
            raise InvalidEvidence(f"given_many takes a list of sequences, not a {type(data).__name__}.")
        if hasattr(data, "ngroups"):  # a pandas groupby
            data = (group for _, group in data)
        encoded = self.shape.encode_many(list(data), in_logs)
        if not encoded:
            raise InvalidEvidence("There are no sequences. Give at least one.")
        return self.posteriors(encoded)

    @property
    def wiring(self) -> Wiring:
        """The first few steps, for drawing."""
        return self.trace(min(DRAWN, self.shape.longest)).wiring


def _either(observations: Any, log_likelihoods: Any) -> tuple[Any, bool]:
    if (observations is None) == (log_likelihoods is None):
        raise InvalidEvidence(
            "Give either the observations or log_likelihoods=, with one entry for each step."
        )
    return (observations, False) if log_likelihoods is None else (log_likelihoods, True)


class Chain(Process):
    """``start`` is the state of step 0. Without ``emissions``, the states themselves are observed."""

    def __init__(self, kind: Kind, start: Any, transitions: Schedule, emissions: Schedule | None) -> None:
        self.kind, self.start, self.transitions, self.emissions = kind, start, transitions, emissions
        self.cache: dict[str, Any] = {}
        """What the fast paths work out once for each chain."""

    @property
    def shape(self) -> Chain:
        return self

    @property
    def arrows(self) -> tuple[Any, ...]:
        return (self.start, *self.transitions.arrows, *(self.emissions.arrows if self.emissions else ()))

    @cached_property
    def observed(self) -> Any:
        """The wire of the observations."""
        return (self.emissions.arrows[0] if self.emissions else self.start).cod[0]

    @cached_property
    def longest(self) -> Any:
        """How many steps the chain has kernels for."""
        schedules = ((self.transitions, 1), (self.emissions, 0))
        return min([len(s.arrows) + more for s, more in schedules if s and s.varies], default=np.inf)

    @cached_property
    def is_exact(self) -> bool:
        return all(getattr(arrow, "is_exact", False) for arrow in self.arrows)

    def emission(self, step: int) -> Any:
        return self.emissions.at(step) if self.emissions else self.start.category.identity(self.start.cod)

    def map(self, function: Callable[[Any], Any]) -> Chain:
        emissions = self.emissions and self.emissions.map(function)
        return Chain(self.kind, function(self.start), self.transitions.map(function), emissions)

    def to_floats(self) -> Chain:
        """The same chain in floats, which a long sequence needs."""
        return self.map(lambda kernel: kernel.to_floats()) if self.is_exact else self

    def require(self, length: int) -> None:
        self.transitions.require(length - 1)
        if self.emissions:
            self.emissions.require(length)

    def encode(self, data: Any, in_logs: bool = False, number: int | None = None, first: int = 0) -> Series:
        series = unchecked(data, number, first)
        self.require(first + len(series))
        if in_logs:
            return self.kind.encode_logs(self, series, getattr(data, "columns", None))
        return self.kind.encode(self, series)

    def encode_many(self, sequences: Sequence[Any], in_logs: bool) -> list[Series]:
        """In one go if they are alike. One by one, an error can name its sequence."""
        if self.longest == np.inf and (joined := end_to_end(sequences)) is not None:
            with suppress(BayeslensError):
                return self.encode(joined, in_logs).split(map(len, sequences))
        return [self.encode(one, in_logs, number) for number, one in enumerate(sequences)]

    def posteriors(self, sequences: Sequence[Series]) -> Paths:
        return Paths(len(sequences), self.kind.paths(self, sequences).__getitem__)

    def trace(self, length: int) -> Model:
        """The first steps, unrolled: a Model whose variables are ``S0, S1, ...`` and ``O0, O1, ...``."""
        return unrolled(self, whole_number(length, "steps"))

    def online(self) -> Filter:
        """A filter that takes one observation at a time, and keeps only the present state."""
        return Filter(self)

    def simulate(self, length: int, seed: Any = None) -> Simulation:
        """One run: ``simulate(100).states`` and ``.observations`` are arrays with time first."""
        self.require(length := whole_number(length, "steps"))
        states, seen = self.kind.simulate(self, length, seeded(seed))
        return Simulation(self.kind.named(self.start.cod[0], states), self.kind.named(self.observed, seen))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    def __repr__(self) -> str:
        states = f" in {self.start.category}" if hasattr(self.start, "category") else ""
        return f"<{'hidden Markov model' if self.emissions else 'Markov chain'}{states}>"
