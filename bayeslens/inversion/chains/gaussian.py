"""Chains in Gauss: linear state-space models, on the square-root Kalman sweeps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.errors import ImpossibleEvidence, InvalidEvidence
from bayeslens.functors import gauss
from bayeslens.functors.gauss.roots import LARGEST
from bayeslens.functors.protocols import Space
from bayeslens.inversion.chains import kalman
from bayeslens.inversion.chains.driver import Schedule, Sighting
from bayeslens.inversion.chains.kinds import Typed
from bayeslens.inversion.chains.marginals import GaussianMarginals, Marginals
from bayeslens.inversion.chains.paths import Path
from bayeslens.inversion.chains.series import Series, float_rows
from bayeslens.limits import require_memory

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain

_SECONDS_A_STEP = 3e-4


class Gaussian(Typed):
    category = gauss.GAUSS

    def __reduce__(self) -> str:
        return "GAUSSIAN"  # it is compared by identity

    def size(self, space: Space) -> int:
        return sum(space)

    def fused(self, space: Space) -> Space:
        return (sum(space),)

    def regroup(self, kernel: Any, dom: Space, cod: Space) -> Any:
        return self.category.interpret(kernel, dom, cod, "the chain")

    def side(self, wires: Space, stored: Any) -> Any:
        return stored[..., : wires[0]]

    def encode(self, chain: Chain, series: Series) -> Series:
        rows = float_rows(series, chain.observed, "the observation")
        if np.count_nonzero(infinite := np.isinf(rows)):
            where = series.where(int(infinite.any(1).argmax()))
            raise InvalidEvidence(
                f"At {where}, the observation is infinite. Write NaN for what was not seen."
            )
        return Series(rows, series.labels, series.number, series.first)

    def sighting(self, chain: Chain, series: Series, t: int) -> Sighting | None:
        """A vector that is partly seen comes from the emission with its other coordinates discarded."""
        row, emission = series.values[t], chain.emission(series.first + t)
        seen = ~np.isnan(row)
        if not seen.any():
            return None
        return Sighting(
            emission if seen.all() else emission >> gauss.kernel(np.eye(len(row))[seen], 0), row[seen]
        )

    def step(self, chain: Chain, series: Series, state: Any) -> tuple[Any, float]:
        found = None
        if series.first and chain.longest == np.inf and (compiled := kalman.TIER.after(_SECONDS_A_STEP)):
            stepper = chain.cache.pop("stepper", None)  # so that no other thread has it meanwhile
            stepper = stepper or compiled.Stepper(chain.start, chain.transitions.at(0), chain.emission(0))
            if stepper.declines or (found := stepper(state, series.values[0])):  # a failure may spoil it
                chain.cache["stepper"] = stepper
        if found is None:
            with np.errstate(over="ignore", invalid="ignore"):
                found = super().step(chain, series, state)
                if math.isnan(found[1]) or not ((found[0].std <= LARGEST) & np.isfinite(found[0].mean)).all():
                    raise kalman.overflow()
        return found

    def paths(self, chain: Chain, sequences: Sequence[Series]) -> list[Path]:
        return [KalmanPath(chain, series) for series in sequences]

    def marginals(self, states: Sequence[Any], index: Any, name: str) -> Marginals:
        return GaussianMarginals(
            np.array([s.mean for s in states]), np.array([s.cov for s in states]), index, name
        )

    def simulate(self, chain: Chain, length: int, rng: Any) -> tuple[Any, Any]:
        require_memory(32 * length * (chain.start.cod[0] + chain.observed), f"A run of {length} steps")
        states = np.empty((length, chain.start.cod[0]))
        states[0] = chain.start.sample(1, rng)[0]
        states[1:] = _noise(chain.transitions, length - 1, rng)
        matrices = [kernel.matrix for kernel in chain.transitions.arrows]
        for t in range(length - 1):
            states[t + 1] += matrices[t if chain.transitions.varies else 0] @ states[t]
        if chain.emissions is None:
            return states, states.copy()
        matrices = [kernel.matrix for kernel in chain.emissions.arrows[:length]]
        return states, (np.array(matrices) @ states[:, :, None])[:, :, 0] + _noise(
            chain.emissions, length, rng
        )


def _noise(schedule: Schedule, count: int, rng: Any) -> Any:
    """What each of the first ``count`` kernels gives at zero."""

    def draws(kernel: Any, times: int) -> Any:
        return kernel.offset + rng.standard_normal((times, kernel.root.shape[1])) @ kernel.root.T

    if schedule.varies and count:
        return np.concatenate([draws(kernel, 1) for kernel in schedule.arrows[:count]])
    return draws(schedule.arrows[0], count)


class KalmanPath(Path):
    _sweep: kalman.Sweep | None = None

    def _run(self, job: Any, *options: Any) -> Any:
        chain, length = self.chain, len(self)
        transitions = chain.transitions.arrows[: length - 1] if chain.transitions.varies else None
        emissions = chain.emissions.arrows[:length] if chain.emissions and chain.emissions.varies else None
        try:
            return job(
                chain.start,
                transitions or chain.transitions.at(0),
                emissions or chain.emission(0),
                self.series.values,
                *options,
            )
        except ImpossibleEvidence as error:
            raise self.series.impossible(next(iter(error.conflict))) from None

    def _swept(self, smooth: bool = False) -> kalman.Sweep:
        if self._sweep is None or (smooth and self._sweep.smoothed_mean is None):
            self._sweep = self._run(kalman.sweep, smooth)
        return self._sweep

    @cached_property
    def filtered(self) -> Marginals:
        sweep = self._swept()
        return GaussianMarginals(sweep.filtered_mean, sweep.filtered_cov, self.index, "filtered")

    @cached_property
    def smoothed(self) -> Marginals:
        sweep = self._swept(smooth=True)
        return GaussianMarginals(sweep.smoothed_mean, sweep.smoothed_cov, self.index, "smoothed")

    @cached_property
    def log_evidence(self) -> float:
        return float(self._swept().log_evidence)

    @property
    def last(self) -> Any:
        return self._swept().last

    def mode(self) -> Any:
        return self.smoothed.mean

    def draw_paths(self, count: int, rng: Any) -> Any:
        return self._run(kalman.sample, count, rng)


GAUSSIAN = Gaussian()
