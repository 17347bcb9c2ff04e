"""Filters that take one observation at a time, in memory that does not grow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bayeslens.errors import ImpossibleEvidence, InvalidEvidence
from bayeslens.inversion.chains import driver
from bayeslens.inversion.chains.series import MOST_EXACT_STEPS, Series
from bayeslens.inversion.chains.tallies import Tally

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain
    from bayeslens.inversion.chains.families import Family
    from bayeslens.inversion.chains.wired import WiredFamily


class Filter:
    """The forward pass. An observation that is refused leaves the filter as it was."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.steps = chain, 0
        self._state, self._log_evidence = chain.start, 0.0

    @property
    def log_evidence(self) -> float:
        """That of all the observations so far."""
        return self._log_evidence

    @property
    def state(self) -> Any:
        """The filtered state of the last step. Before any step, it is the start."""
        return self._state

    @property
    def prediction(self) -> Any:
        """The state of the step that comes next."""
        return driver.predict(self.chain, self._state, self.steps)

    def update(self, observation: Any = None, *, log_likelihoods: Any = None) -> Any:
        """Take one step, which is a gap if nothing is given, and return the filtered state."""
        if observation is not None and log_likelihoods is not None:
            raise InvalidEvidence("Give either an observation or log_likelihoods=, not both.")
        in_logs = log_likelihoods is not None
        data: Any = [log_likelihoods if in_logs else observation]
        if hasattr(log_likelihoods, "to_frame"):  # a pandas Series, whose labels are the states
            data = log_likelihoods.to_frame(self.steps).T
        self._take(self._encode(data, in_logs))
        self.steps += 1
        return self.state

    def _encode(self, data: list[Any], in_logs: bool) -> Series:
        return self.chain.encode(data, in_logs, first=self.steps)

    def _take(self, series: Series) -> None:
        self._state, log_evidence = self.chain.kind.step(self.chain, series, self._state)
        self._log_evidence += log_evidence
        if self.steps >= MOST_EXACT_STEPS and self.chain.is_exact:
            self.chain = self.chain.to_floats()

    def __repr__(self) -> str:
        return f"<filter after {self.steps} steps: {self.state}>"


class JointFilter(Filter):
    """The filter of the chain on ``S ⊗ Θ``."""

    def __init__(self, family: WiredFamily) -> None:
        super().__init__(family.joint(family.prior))
        self._family = family

    @property
    def state(self) -> Any:
        return self._family.unfused(self._state).marginal(0)

    @property
    def parameter(self) -> Any:
        return self._family.present(self._family.unfused(self._state).marginal(1))

    @property
    def prediction(self) -> Any:
        return self._family.unfused(super().prediction).marginal(0)

    def _encode(self, data: list[Any], in_logs: bool) -> Series:
        return self._family.on_joint(self._family.shape.encode(data, in_logs, first=self.steps))


class TallyFilter(Filter):
    """Counts the moves of a chain whose states are seen, and updates the prior by them when it is asked."""

    def __init__(self, family: Family) -> None:
        super().__init__(family.shape)
        self._family, self._tally = family, Tally.of(self.chain, [])
        self._last: Series | None = None

    def _update(self) -> tuple[Any, float]:
        tally = Tally(*(counts.copy() for counts in self._tally))  # a continuous posterior reads it later
        return self._family.update_by_counts(self._family.prior, tally)

    @property
    def parameter(self) -> Any:
        return self._update()[0]

    @property
    def log_evidence(self) -> float:
        return self._update()[1]

    @property
    def state(self) -> Any:
        start = self.chain.start
        return start if self._last is None else start.category.point(start.cod, self._last.value(0))

    @property
    def prediction(self) -> Any:
        if self._last is None:
            return self.chain.start
        return self._family.prediction(self._family.prior, self.parameter, self._last)

    def _take(self, series: Series) -> None:
        if not series.is_complete:
            raise InvalidEvidence(
                f"The state at {series.where(0)} is not seen, as this filter needs. Use a finite Θ."
            )
        cell: tuple[int, ...]
        if self._last is None:
            counts, cell = self._tally.starts, (series.values[0],)
        else:
            step = self.steps - 1 if self.chain.transitions.varies else 0
            counts, cell = self._tally.moves, (step, self._last.values[0], series.values[0])
        counts[cell] += 1
        if counts[cell] == 1:  # only a move of a new kind can rule out every Θ
            try:
                self._update()
            except ImpossibleEvidence:
                counts[cell] = 0
                raise series.impossible(0) from None
        self._last = series
