"""Chains in FinStoch: exact or short ones on the generic driver, and the others on compiled sweeps."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.errors import ImpossibleEvidence, TooLarge
from bayeslens.functors.finstoch import FINSTOCH, tables
from bayeslens.functors.finstoch.kernels import Predicate, make
from bayeslens.functors.finstoch.outcomes import Outcomes, elements, size_of
from bayeslens.functors.protocols import Factor, Space
from bayeslens.inversion.chains import driver, symbols
from bayeslens.inversion.chains.driver import Schedule, Sighting
from bayeslens.inversion.chains.kinds import Typed
from bayeslens.inversion.chains.marginals import FiniteMarginals, Marginals, read_only, stack
from bayeslens.inversion.chains.paths import Path
from bayeslens.inversion.chains.series import MOST_EXACT_STEPS, Series
from bayeslens.inversion.tiers import SWEEPS
from bayeslens.limits import require_memory

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain

_SECONDS_A_STEP, _SECONDS_AN_ENTRY = 3e-4, 1e-8
_SHORT = 50


class Finite(Typed):
    category = FINSTOCH

    def __reduce__(self) -> str:
        return "FINITE"  # it is compared by identity

    def size(self, space: Space) -> int:
        return size_of(space)

    def fused(self, space: Space) -> Space:
        return space if len(space) == 1 else (Outcomes(tuple(elements(space))),)

    def regroup(self, kernel: Any, dom: Space, cod: Space) -> Any:
        return make(dom, cod, kernel.table)

    def side(self, wires: Space, stored: Any) -> Any:
        return stored // len(wires[1])

    def named(self, wire: Outcomes, stored: Any) -> Any:
        return stored if wire.is_default else wire.array[stored]

    def encode(self, chain: Chain, series: Series) -> Series:
        if "alphabet" not in chain.cache:
            chain.cache["alphabet"] = symbols.Alphabet(chain.observed)
        return chain.cache["alphabet"].encode(series)

    def encode_logs(self, chain: Chain, series: Series, columns: Any) -> Series:
        return symbols.log_likelihoods(series, chain.start.cod[0], columns)

    def sighting(self, chain: Chain, series: Series, t: int) -> Sighting | None:
        if series.offsets is not None:
            likelihood = Predicate(chain.start.cod, tables.from_log(series.values[t]))
            test, seen, log_scale = FINSTOCH.observation(likelihood, chain.start.cod)
            return Sighting(test, next(iter(seen.support)), log_scale + series.offsets[t])
        if series.values[t] == len(chain.observed):
            return None
        return Sighting(chain.emission(series.first + t), series.value(t))

    def paths(self, chain: Chain, sequences: Sequence[Series]) -> list[Path]:
        if chain.is_exact and sequences[0].offsets is None:
            require_exact_length(max(map(len, sequences)))
            return [FinitePath(chain, series) for series in sequences]
        chain, size = chain.to_floats(), len(chain.start.cod[0])
        each = _SECONDS_A_STEP + _SECONDS_AN_ENTRY * size * (size + len(chain.observed))
        if (compiled := SWEEPS.after(each * sum(map(len, sequences)))) is None:
            return [FinitePath(chain, series) for series in sequences]
        sweeps = compiled.Sweeps(chain, sequences)
        return [CompiledPath(chain, sweeps, k) for k in range(len(sequences))]

    def marginals(self, states: Sequence[Any], index: Any, name: str) -> Marginals:
        return FiniteMarginals(states[0].cod[0], stack([state.table[0] for state in states]), index, name)

    def simulate(self, chain: Chain, length: int, rng: Any) -> tuple[Any, Any]:
        require_memory(100 * length, f"A run of {length} steps")
        state = bisect(_thresholds(chain.start)[0], rng.random())
        states = [state]
        for rows, chance in zip(_each_step(chain.transitions, length - 1), rng.random(length - 1).tolist()):
            states.append(state := bisect(rows[state], chance))
        if chain.emissions is None:
            return np.array(states), np.array(states)
        steps = zip(_each_step(chain.emissions, length), states, rng.random(length).tolist())
        return np.array(states), np.array([bisect(rows[state], chance) for rows, state, chance in steps])


def _thresholds(kernel: Any) -> list[list[float]]:
    cumulative = tables.floats(kernel.table).cumsum(1)
    return (cumulative[:, :-1] / cumulative[:, -1:]).tolist()


def _each_step(schedule: Schedule, count: int) -> Sequence[Any]:
    rows = schedule.map(_thresholds).arrows
    return rows if schedule.varies else rows * count


def require_exact_length(length: int) -> None:
    if length > MOST_EXACT_STEPS:
        raise TooLarge(
            f"This chain is in exact fractions, which serve up to {MOST_EXACT_STEPS} steps, not {length}. "
            "Use chain.to_floats(), or write any one of its numbers as a float."
        )


class FinitePath(Path):
    """The posterior is itself a chain, of inverses, which runs backwards. It has a mode and samples."""

    def _network(self) -> list[Factor]:
        """Its variables are the steps, and their outcomes are positions."""
        filtered, last = self._forward[0], len(self) - 1
        wire = (Outcomes.of(len(self.chain.start.cod[0])),)
        network = [Factor(make((), wire, filtered[last].table), (), (str(last),))]
        for t in reversed(range(last)):
            inverse = make(wire, wire, driver.inverse(self.chain, filtered, t).table)
            network.append(Factor(inverse, (str(t + 1),), (str(t),)))
        return network

    def mode(self) -> Any:
        best = FINSTOCH.mode(self._network())
        return np.array([best[str(t)] for t in range(len(self))])

    def draw_paths(self, count: int, rng: Any) -> Any:
        if len(self) > _SHORT and not self.chain.is_exact:
            return SWEEPS.load().Sweeps(self.chain, [self.series]).sample(0, count, rng)
        drawn = FINSTOCH.sample(self._network(), count, rng)
        return np.stack([drawn[str(t)] for t in range(len(self))], 1)


class CompiledPath(FinitePath):
    """A view of one sequence among those that were swept together."""

    def __init__(self, chain: Chain, sweeps: Any, k: int) -> None:
        self.chain, self.series, self._sweeps, self._k = chain, sweeps.sequences[k], sweeps, k

    def _swept(self, result: str) -> Any:
        """For all the sequences; but if some one is impossible, that is no concern of the others."""
        if not (self._sweeps.is_impossible and len(self._sweeps.sequences) > 1):
            try:
                return getattr(self._sweeps, result)
            except ImpossibleEvidence:
                if len(self._sweeps.sequences) == 1:
                    raise
        self._sweeps, self._k = SWEEPS.load().Sweeps(self.chain, [self.series]), 0
        return getattr(self._sweeps, result)

    def _own(self, result: str) -> Any:
        return self._swept(result)[self._sweeps.ends[self._k] : self._sweeps.ends[self._k + 1]]

    def _marginals(self, name: str) -> Marginals:
        logs = partial(_logs, self.chain, self.series, name == "smoothed")
        return FiniteMarginals(self.chain.start.cod[0], self._own(name), self.series.index, name, logs)

    @cached_property
    def filtered(self) -> Marginals:
        return self._marginals("filtered")

    @cached_property
    def smoothed(self) -> Marginals:
        return self._marginals("smoothed")

    @property
    def log_evidence(self) -> float:  # type: ignore[override]
        return self._swept("log_evidence")[self._k]

    @property
    def last(self) -> Any:
        return self.filtered[-1]

    def mode(self) -> Any:
        return read_only(self._own("most_probable"))

    def draw_paths(self, count: int, rng: Any) -> Any:
        """Length alone picks the sampler, so that a seed gives the same paths whatever has been loaded."""
        if len(self) <= _SHORT:
            return super().draw_paths(count, rng)
        self._swept("filtered")
        return self._sweeps.sample(self._k, count, rng)


def _logs(chain: Chain, series: Series, smooth: bool) -> Any:
    return SWEEPS.load().Sweeps(chain, [series]).logs(smooth)


FINITE = Finite()
