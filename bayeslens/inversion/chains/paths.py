"""A chain given observations. Nothing is computed until it is asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayeslens.errors import Unsupported
from bayeslens.inversion.chains import driver
from bayeslens.inversion.chains.derivation import derivation
from bayeslens.inversion.chains.marginals import Marginals, read_only
from bayeslens.inversion.chains.series import Series, whole_number
from bayeslens.inversion.steps import Steps
from bayeslens.limits import require_memory
from bayeslens.seam import Plottable
from bayeslens.seeds import seeded

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain


class Path(Plottable):
    """The posterior on a chain's states. Reading anything raises ImpossibleEvidence if it applies.

    This class runs the generic driver, and its subclasses the fast sweeps.
    """

    def __init__(self, chain: Chain, series: Series) -> None:
        self.chain, self.series = chain, series

    @property
    def index(self) -> Any:
        """The index of pandas input, or else the numbers of the steps."""
        return self.series.index

    @property
    def observations(self) -> Any:
        """What was seen, with None or NaN for a gap. It is None if log-likelihoods were given."""
        values, names = self.series.values, self.series.names
        if self.series.offsets is not None:
            return None
        return (
            names[values]
            if names is not None
            else list(values)
            if type(values) is list
            else read_only(values)
        )

    def __len__(self) -> int:
        return len(self.series)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "steps"}

    @cached_property
    def _forward(self) -> tuple[Sequence[Any], Sequence[float]]:
        states, terms = zip(*driver.forward(self.chain, self.series))
        return states, terms

    @cached_property
    def filtered(self) -> Marginals:
        """The state at each step, given the observations up to and including it."""
        return self.chain.kind.marginals(self._forward[0], self.index, "filtered")

    @cached_property
    def smoothed(self) -> Marginals:
        """The state at each step, given all the observations."""
        return self.chain.kind.marginals(
            driver.backward(self.chain, self._forward[0]), self.index, "smoothed"
        )

    @cached_property
    def log_evidence(self) -> float:
        """The natural logarithm of the probability, or density, of the observations."""
        return math.fsum(self._forward[1])

    @property
    def last(self) -> Any:
        """The state at the last step."""
        return self._forward[0][-1]

    @property
    def prediction(self) -> Any:
        """The state one step after the last."""
        return driver.predict(self.chain, self.last, len(self))

    def forecast(self, steps: int, emitted: bool = False) -> Marginals:
        """The states of the next steps or, if ``emitted``, of their observations."""
        index, state, states = ahead(len(self), steps), self.last, []
        for step in index:
            state = driver.predict(self.chain, state, step)
            states.append(self.chain.emission(step).push(state) if emitted else state)
        return self.chain.kind.marginals(states, index, "forecast")

    def mode(self) -> Any:
        """The most probable path, in its stored form."""
        raise Unsupported("Only a chain of finstoch or gauss kernels has a most probable path.")

    def draw_paths(self, count: int, rng: Any) -> Any:
        """Sample paths, in their stored form."""
        raise Unsupported("Only a chain of finstoch or gauss kernels has sample paths.")

    def most_probable(self) -> Any:
        """The jointly most probable states (Viterbi's path): an array, or pandas under the input's index."""
        stored = self.mode()
        return indexed(self.chain.kind.named(self.chain.start.cod[0], stored), self.series)

    def sample(self, count: int, seed: Any = None) -> Any:
        """Exact, independent paths from the posterior: an array whose first two axes are (count, steps)."""
        stored = self.draw_paths(*sampling(count, len(self), seed))
        return self.chain.kind.named(self.chain.start.cod[0], stored)

    @cached_property
    def steps(self) -> Steps:
        """The reversals of the first few steps, and then the pattern that repeats."""
        _ = self.log_evidence
        return derivation(self.chain, self.series)

    def __repr__(self) -> str:
        return f"<path of {len(self)} steps>"


class Paths(Sequence[Any]):
    """The paths of several sequences from one chain."""

    def __init__(self, count: int, path: Callable[[int], Any]) -> None:
        self._count, self._path = count, path

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, k: Any) -> Any:
        chosen = range(self._count)[k]
        return [self._path(j) for j in chosen] if isinstance(chosen, range) else self._path(chosen)

    def __iter__(self) -> Iterator[Any]:
        return map(self._path, range(self._count))

    @cached_property
    def log_evidence(self) -> float:
        """That of all the sequences together."""
        return math.fsum(path.log_evidence for path in self)

    def __repr__(self) -> str:
        return f"<paths of {len(self)} sequences>"


def ahead(length: int, steps: Any) -> range:
    """The steps of a forecast."""
    require_memory(500 * whole_number(steps, "steps"), f"A forecast of {steps} steps")
    return range(length, length + steps)


def sampling(count: Any, length: int, seed: Any) -> tuple[int, Any]:
    """A checked number of sample paths, and a generator."""
    count = whole_number(count, "samples", 0)
    require_memory(24 * count * length, f"{count} paths of {length} steps", "Draw them in batches.")
    return count, seeded(seed)


def indexed(values: Any, series: Series) -> Any:
    """Values by step, under the index of the observations if they had one."""
    if series.labels is None:
        return values
    import pandas

    return (pandas.Series if values.ndim == 1 else pandas.DataFrame)(values, index=series.labels)
