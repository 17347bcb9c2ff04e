"""The float sweeps, with a long job cut into a piece for each core.

Many sequences are cut where they end. One long sequence can be cut because a filter forgets: a short run up
to the cut guesses the state there. A guess is checked against the piece before, and if it is wrong by more
than rounding, its piece is redone. Vectors that agree entry by entry still do after any step, so no accuracy
is lost.
"""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bayeslens.inversion import chunks
from bayeslens.inversion.chains import hmm_sweeps
from bayeslens.inversion.chains.hmm_panels import vectors

_WORTH_A_THREAD = 2e5
"""Nanoseconds of one sweep."""
_SHORTEST, _RUN_UP, _LONGEST_RUN_UP = 4000, 0.05, 2000
"""The steps in a piece of one sequence; the share of them that a guess takes, and the most steps."""
_ROUNDING, _PLAINLY_POSSIBLE = 1e-14, 1e-75


class Pieces:
    """Sequences that lie end to end. If ``likelihoods`` is None, each step has its own row of ``logs``."""

    _has_begun = False

    def __init__(
        self, numbers: Any, likelihoods: Any, logs: Any, codes: Any, bounds: Any, filtered: Any
    ) -> None:
        self.numbers, self.logs, self.codes, self.bounds, self.filtered = (
            numbers,
            logs,
            codes,
            bounds,
            filtered,
        )
        self.is_in_place = likelihoods is None
        self.table = np.empty_like(filtered) if likelihoods is None else likelihoods
        self.log_evidence = np.zeros(len(bounds) - 1)
        self._predicted: dict[int, Any] = {}
        """The state at each cut within a sequence."""
        length, size = filtered.shape
        count = max(1, min(chunks.CORES, int(length * (3 + size * (0.5 + size / 25)) / _WORTH_A_THREAD)))
        if len(bounds) == 2:
            count = max(1, min(count, length // _SHORTEST)) if len(numbers.panels) == 1 else 1
        self._cuts = [length * k // count for k in range(count + 1)]
        self._run_up = min(int(_RUN_UP * self._cuts[1]), _LONGEST_RUN_UP)

    def _exponentiate(self, begin: int, end: int) -> None:
        if self.is_in_place:
            with np.errstate(under="ignore"):
                np.exp(self.logs[begin:end], out=self.table[begin:end])

    def _forward(self, start: Any, bounds: Any, log_evidence: Any) -> bool:
        numbers = self.numbers
        self._exponentiate(bounds[0], bounds[-1])
        return hmm_sweeps.forward(
            *(start, numbers.panels, numbers.log_matrices, numbers.faint, self.table, self.logs, self.codes),
            *(bounds, vectors(3, numbers.panels), self.filtered, log_evidence, numbers.unrolled),
        )

    def _backward(self, last: Any, bounds: Any, smoothed: Any) -> None:
        panels = self.numbers.transposed
        hmm_sweeps.backward(
            *(last, panels, self.table, self.codes, bounds, self.filtered),
            *(vectors(2, panels), smoothed, self.numbers.unrolled),
        )

    def _groups(self) -> list[tuple[int, int]]:
        """Runs of whole sequences."""
        if len(self.bounds) == 2:
            return [(0, 1)]
        return list(pairwise(dict.fromkeys(self.bounds.searchsorted(self._cuts).tolist())))

    def forward(self) -> bool:
        """Fill in ``filtered`` and ``log_evidence``. False if floats will not do."""
        if len(self.bounds) == 2 < len(self._cuts) and self._forward_from_guesses():
            return True
        self._predicted, start = {}, self.numbers.start
        jobs = [
            partial(self._forward, start, self.bounds[a : b + 1], self.log_evidence[a:b])
            for a, b in self._groups()
        ]
        return all(chunks.side_by_side(jobs))

    def _predict(self, cut: int) -> Any:
        """None if a state may have underflowed, which only a sweep across the cut could tell."""
        predicted = self.numbers.columns[0] @ self.filtered[cut - 1]
        return predicted if predicted.min() >= _PLAINLY_POSSIBLE else None

    def _forward_from_guesses(self) -> bool:
        size, cuts = self.numbers.size, self._cuts
        terms, jobs, guesses = np.zeros((len(cuts) - 1, 1)), [], {0: self.numbers.start}
        for cut in cuts[1:-1]:
            ran = self._forward(np.full(size, 1 / size), np.array([cut - self._run_up, cut]), terms[0])
            guesses[cut] = self._predict(cut) if ran else None
            if guesses[cut] is None:
                return False
        for ends, term in zip(pairwise(cuts), terms):
            jobs.append(partial(self._forward, guesses[ends[0]], np.array(ends), term))
        if not all(chunks.side_by_side(jobs)):
            return False
        for cut, job in zip(cuts[1:], jobs[1:]):
            self._predicted[cut] = predicted = self._predict(cut)
            if predicted is None or not (
                _agree(guesses[cut], predicted) or self._forward(predicted, *job.args[1:])
            ):
                return False
        self.log_evidence[0] = terms.sum()
        return True

    def backward(self, smoothed: Any) -> None:
        """If the likelihoods are in place, ``smoothed`` may be their table."""
        ones, cuts = np.ones(self.numbers.size), self._cuts
        if self._has_begun:  # and was interrupted
            self._exponentiate(0, cuts[-1])
        self._has_begun = True
        if not self._predicted:
            chunks.side_by_side(
                [partial(self._backward, ones, self.bounds[a : b + 1], smoothed) for a, b in self._groups()]
            )
            return

        def pulled(cut: int) -> Any:
            return (smoothed[cut] / self._predicted[cut]) @ self.numbers.columns[0]

        guesses, lasts = {}, {cuts[-1]: ones}
        for cut in cuts[1:-1]:
            self._backward(ones, np.array([cut, cut + self._run_up]), smoothed)
            guesses[cut], lasts[cut] = smoothed[cut].copy(), pulled(cut)
            self._exponentiate(cut, cut + self._run_up)
        chunks.side_by_side(
            [partial(self._backward, lasts[b], np.array([a, b]), smoothed) for a, b in pairwise(cuts)]
        )
        for before, cut in reversed(list(pairwise(cuts[:-1]))):
            if not _agree(guesses[cut], smoothed[cut]):
                self._exponentiate(before, cut)
                self._backward(pulled(cut), np.array([before, cut]), smoothed)


def _agree(guess: Any, truth: Any) -> bool:
    return bool((np.abs(guess - truth) <= _ROUNDING * truth).all())
