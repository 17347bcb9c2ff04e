"""Chains whose parameter is a wire beside the state: ``t: S ⊗ Θ → S``, as in BHS's section 6."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslens.diagrams.wiring import Wiring
from bayeslens.errors import TooLarge
from bayeslens.functors.protocols import Factor
from bayeslens.inversion.chains import driver
from bayeslens.inversion.chains.chain import DRAWN, Chain
from bayeslens.inversion.chains.derivation import derivation, unrolled
from bayeslens.inversion.chains.driver import Schedule, Sighting
from bayeslens.inversion.chains.families import Family, running_posterior
from bayeslens.inversion.chains.finite import FINITE, require_exact_length
from bayeslens.inversion.chains.kinds import Typed
from bayeslens.inversion.chains.marginals import Marginals
from bayeslens.inversion.chains.online import JointFilter
from bayeslens.inversion.chains.parameters import JointPath
from bayeslens.inversion.chains.paths import Path
from bayeslens.inversion.chains.series import Series, whole_number
from bayeslens.inversion.chains.tallies import log_transitions, moves
from bayeslens.inversion.model import Model
from bayeslens.inversion.steps import Steps
from bayeslens.limits import require_memory


class WiredFamily(Family):
    """``template`` is a chain in which any kernel may have Θ as its last input."""

    def __init__(self, template: Chain, kind: Typed, prior: Any) -> None:
        self.kind, self._spelling = kind, prior.cod
        self.prior = kind.regroup(prior, (), kind.fused(prior.cod))
        self.is_exact = template.is_exact and prior.is_exact
        if kind is FINITE and not self.is_exact:
            template, self.prior = template.map(lambda kernel: kernel.to_floats()), self.prior.to_floats()
        self.template, self.wires = template, template.start.cod + self.prior.cod

    @property
    def shape(self) -> Chain:
        return self.template

    def present(self, state: Any) -> Any:
        return self.kind.regroup(state, (), self._spelling)

    def to_floats(self) -> WiredFamily:
        """The same chain in floats, which a long sequence needs."""
        return (
            WiredFamily(self.template, self.kind, self.present(self.prior).to_floats())
            if self.is_exact
            else self
        )

    def at(self, theta: Any) -> Chain:
        category, chain = self.kind.category, self.template
        point = category.point(self.prior.cod, theta)

        def fixed(kernel: Any, wire: int = 1) -> Any:
            return category.plug(kernel, wire, point) if len(kernel.dom) > wire else kernel

        emissions = chain.emissions and chain.emissions.map(fixed)
        return Chain(self.kind, fixed(chain.start, 0), chain.transitions.map(fixed), emissions)

    def trace(self, length: int, closed: bool = False) -> Model:
        """``Θ → S ⊗ ... ⊗ S``, as in BHS's Figure 2. If ``closed``, the prior feeds Θ."""
        return unrolled(
            self.template, whole_number(length, "steps"), self.wires[1], self.prior if closed else None
        )

    @property
    def wiring(self) -> Wiring:
        return self.trace(min(DRAWN, self.template.longest)).wiring

    def _contract(self, factors: Sequence[Factor], inputs: str, outputs: str, seen: Any = None) -> Any:
        """Variables are letters: ``s`` is the state, ``n`` the next, ``p`` is Θ and ``o`` the output."""
        spaces = {"s": self.wires[0], "n": self.wires[0], "p": self.wires[1], "o": seen}
        return self.kind.category.contract(factors, tuple(inputs), tuple(outputs), spaces)

    def begin(self, prior: Any) -> Any:
        """The state on ``S ⊗ Θ`` at step 0."""
        start = Factor(self.template.start, ("p",)[: len(self.template.start.dom)], ("s",))
        return self._contract([Factor(prior, (), ("p",)), start], "", "sp")

    def advance(self, state: Any, step: int) -> Any:
        """The state on ``S ⊗ Θ`` one step after ``step``."""
        moved = _reading(self.template.transitions.at(step), "n")
        return self._contract([Factor(state, (), ("s", "p")), moved], "", "np")

    def emit(self, state: Any, step: int) -> Any:
        """The state of the observation, from that on ``S ⊗ Θ``."""
        emission = _reading(self.template.emission(step), "o")
        return self._contract([Factor(state, (), ("s", "p")), emission], "", "o", self.template.observed)

    @cached_property
    def _joint_steps(self) -> tuple[Schedule, Schedule]:
        chain, joint, seen = self.template, self.kind.fused(self.wires), self.template.observed
        emissions = chain.emissions or Schedule((chain.emission(0),), False, "emission")

        def on_joint(kernel: Any, output: str, outputs: str, cod: Any) -> Any:
            return self.kind.regroup(
                self._contract([_reading(kernel, output)], "sp", outputs, seen), joint, cod
            )

        try:
            return (
                chain.transitions.map(lambda kernel: on_joint(kernel, "n", "np", joint)),
                emissions.map(lambda kernel: on_joint(kernel, "o", "o", (seen,))),
            )
        except TooLarge:
            raise TooLarge(
                f"The chain on S ⊗ Θ has {self.kind.size(joint)} states, too many for the memory limit. "
                "Read .parameter, which does not need it, or use fewer values of Θ."
            ) from None

    def joint(self, prior: Any) -> Chain:
        """The chain on ``S ⊗ Θ``, held as one wire, whose transition copies Θ."""
        return Chain(
            self.kind,
            self.kind.regroup(self.begin(prior), (), self.kind.fused(self.wires)),
            *self._joint_steps,
        )

    def on_joint(self, series: Series) -> Series:
        """Log-likelihoods of the states are the same for each Θ."""
        if series.offsets is None:
            return series
        require_memory(series.values.nbytes * len(self.wires[1]), "The log-likelihoods for each Θ")
        return replace(series, values=np.repeat(series.values, len(self.wires[1]), 1))

    def joint_path(self, prior: Any, series: Series) -> Path:
        return self.joint(prior).posteriors([self.on_joint(series)])[0]

    def unfused(self, state: Any) -> Any:
        return self.kind.regroup(state, (), self.wires)

    def path(self, prior: Any, series: Series) -> JointPath:
        return JointPath(self, prior, [series])

    def _copies(self, prior: Any, sequences: Sequence[Series]) -> Iterator[tuple[Any, float]]:
        """Each seen state goes through a copy of ``t†``, at the state before and the posterior so far."""
        require_exact_length(sum(map(len, sequences)))
        category, chain = self.kind.category, self.template
        for series in sequences:
            for t in range(len(series)):
                kernel = chain.start
                if t:
                    kernel = category.plug(
                        chain.transitions.at(t - 1), 0, category.point(kernel.cod, series.value(t - 1))
                    )
                kernel = kernel if kernel.dom else category.discard(prior.cod) >> kernel
                prior, log_evidence = driver.update(prior, Sighting(kernel, series.value(t)), series, t)
                yield prior, log_evidence

    def update(self, prior: Any, sequences: Sequence[Series]) -> tuple[Any, float]:
        if self.kind is FINITE and not (self.is_exact and sequences[0].offsets is None):
            return super().update(prior, sequences)
        if self.is_observed(sequences):
            states, terms = zip(*self._copies(prior, sequences))
            return states[-1], math.fsum(terms)
        log_evidence = 0.0
        for series in sequences:
            path = self.joint_path(prior, series)
            prior, log_evidence = self.unfused(path.last).marginal(1), log_evidence + path.log_evidence
        return prior, log_evidence

    def history(self, prior: Any, sequences: Sequence[Series], index: Any) -> Marginals:
        if self.is_observed(sequences) and self.is_exact:
            return self.kind.marginals(
                [state for state, _ in self._copies(prior, sequences)], index, "parameter"
            )
        if self.is_observed(sequences):
            return self._counted_history(prior, sequences, index)
        parts = []
        for series in sequences:
            path = self.joint_path(prior, series)
            filtered: Any = path.filtered
            parts.append(filtered.marginal(self.wires, 1))
            prior = self.unfused(path.last).marginal(1)
        return type(parts[0]).joined(parts, index, "parameter")

    def _counted_history(self, prior: Any, sequences: Sequence[Series], index: Any) -> Marginals:
        """The copies of ``t†`` all at once, as a running sum of logarithms."""
        size = len(self.wires[1])
        require_memory(24 * len(index) * size, "The posterior after each step", "Read .parameter instead.")
        chains = [self.at(theta) for theta in prior]
        first = np.stack([chain.start.log_probabilities for chain in chains], -1)
        later = np.stack([log_transitions(chain) for chain in chains], -1)

        def terms() -> Any:
            parts = ((first[series.values[:1]], later[moves(self.template, series)]) for series in sequences)
            return np.concatenate([part for pair in parts for part in pair])

        return running_posterior(prior, terms, index)

    def prediction(self, prior: Any, posterior: Any, series: Series) -> Any:
        return self.advance(self.last(prior, series), len(series) - 1).marginal(0)

    def last(self, prior: Any, series: Series) -> Any:
        """The state on ``S ⊗ Θ`` at the last step."""
        if self.is_observed([series]):
            return (
                self.kind.category.point(self.wires[:1], series.value(-1)) @ self.update(prior, [series])[0]
            )
        return self.unfused(self.joint_path(prior, series).last)

    def steps(self, prior: Any, series: Series) -> Steps:
        def resume(head: Series) -> tuple[Any, Any]:
            state = self.last(prior, head)
            if self.is_observed([head]):
                return state.marginal(1), state.marginal(0)
            return state.marginal(1, 0).disintegrate()

        return derivation(self.template, series, prior, resume)

    def online(self) -> JointFilter:
        """A filter that takes one observation at a time, and keeps only the state on ``S ⊗ Θ``."""
        return JointFilter(self)


def _reading(kernel: Any, output: str) -> Factor:
    return Factor(kernel, ("s", "p")[: len(kernel.dom)], (output,))
