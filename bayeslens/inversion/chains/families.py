"""Chains whose kernels depend on a parameter Θ, and the posterior on Θ."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayeslens.diagrams.wiring import Wiring
from bayeslens.errors import ImpossibleEvidence, InvalidEvidence, Unsupported
from bayeslens.functors import finstoch
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.kernels import Predicate
from bayeslens.inversion.chains.chain import DRAWN, Chain, Process, Simulation
from bayeslens.inversion.chains.derivation import derivation, unrolled
from bayeslens.inversion.chains.dirichlet import Dirichlet
from bayeslens.inversion.chains.finite import FINITE
from bayeslens.inversion.chains.marginals import FiniteMarginals, Marginals
from bayeslens.inversion.chains.online import TallyFilter
from bayeslens.inversion.chains.parameters import ParameterPath, ParameterPaths
from bayeslens.inversion.chains.series import Series, prefix
from bayeslens.inversion.chains.tallies import Tally
from bayeslens.inversion.model import Model
from bayeslens.inversion.steps import Step, Steps
from bayeslens.seeds import seeded


class Family(Process):
    """A chain for each value of Θ, and the ``prior`` on Θ."""

    prior: Any

    @abstractmethod
    def at(self, theta: Any) -> Chain:
        """The chain at one value of the parameter."""

    def posteriors(self, sequences: Sequence[Series]) -> ParameterPaths:
        return ParameterPaths(self, sequences)

    def path(self, prior: Any, series: Series) -> ParameterPath:
        return ParameterPath(self, prior, [series])

    def present(self, state: Any) -> Any:
        """A state on Θ as users see it."""
        return state

    def is_observed(self, sequences: Sequence[Series]) -> bool:
        """Whether every state is seen, so that counts say everything."""
        return self.shape.emissions is None and all(series.is_complete for series in sequences)

    def update(self, prior: Any, sequences: Sequence[Series]) -> tuple[Any, float]:
        """The posterior on Θ and the log evidence."""
        if self.is_observed(sequences):
            return self.update_by_counts(prior, Tally.of(self.shape, sequences))
        return self.condition(prior, partial(_log_evidence, sequences))

    def update_by_counts(self, prior: Any, tally: Tally) -> tuple[Any, float]:
        return self.condition(prior, tally.log_likelihood)

    def condition(self, prior: Any, log_likelihood: Callable[[Chain], float]) -> tuple[Any, float]:
        """Weigh each value of a finite Θ by a function of its chain."""
        logs = np.array([log_likelihood(self.at(theta)) for theta in prior])
        top = logs.max() if logs.max() > -math.inf else 0.0
        likelihood = Predicate(prior.cod, tables.from_log(logs - top))
        validity = tables.total(tables.multiply(prior.table, likelihood.table), 1)
        return prior.condition(likelihood), float(tables.logs(validity)[0] + top)

    def history(self, prior: Any, sequences: Sequence[Series], index: Any) -> Marginals:
        """The posterior after each step. Each is computed when it is read."""
        return Marginals(lambda t: self.update(prior, prefix(sequences, t + 1))[0], index, "parameter")

    @abstractmethod
    def prediction(self, prior: Any, posterior: Any, series: Series) -> Any:
        """The expectation over Θ of the next state."""

    def _stand_in(self) -> tuple[Chain, Any]:
        """A chain with the same diagram, whose transitions discard a Θ of one point, and that point."""
        chain = self.shape
        category, theta = chain.start.category, (chain.start.category.wire(1, "Θ"),)
        transitions = chain.transitions.map(lambda kernel: kernel @ category.discard(theta))
        return Chain(chain.kind, chain.start, transitions, chain.emissions), category.point(theta, 0)

    @property
    def wiring(self) -> Wiring:
        chain, point = self._stand_in()
        return unrolled(chain, min(DRAWN, chain.longest), point.cod[0]).wiring

    def trace(self, length: int) -> Model:
        raise Unsupported(
            "A Model lies in one category, and this Θ lies in another than the states. "
            "Use chain.draw() for the picture, or chain.at(θ).trace(n) for a Model."
        )

    def steps(self, prior: Any, series: Series) -> Steps:
        """The pictures alone: a step's numbers would lie in two categories."""
        chain, point = self._stand_in()
        steps = derivation(chain, series, point, lambda head: (point, chain.start))
        bare = [Step(s.before_wiring, s.after_wiring, s.rule, s.caption, None, s.variable) for s in steps]
        return Steps.of(steps.start, bare, steps.title)

    def online(self) -> Any:
        """A filter that takes one state at a time, and keeps only the counts."""
        if self.shape.emissions or self.shape.kind is not FINITE:
            raise Unsupported(
                "With hidden states, this Θ has no posterior of a fixed size. For an online filter, use a "
                "finite Θ, such as a grid, in a finstoch chain."
            )
        return TallyFilter(self)

    def draw_parameter(self, rng: Any) -> Any:
        if isinstance(self.prior, finstoch.State):
            return self.prior.outcomes[
                rng.choice(self.prior.table.shape[1], p=tables.floats(self.prior.table)[0])
            ]
        theta = self.prior.sample(1, rng)[0]
        return tuple(theta) if np.ndim(theta) == 1 and len(self.prior.cod) > 1 else theta

    def simulate(self, length: int, seed: Any = None) -> Simulation:
        """One run, at a ``parameter`` drawn from the prior."""
        theta = self.draw_parameter(rng := seeded(seed))
        return self.at(theta).simulate(length, rng)._replace(parameter=theta)

    def __repr__(self) -> str:
        return f"{repr(self.shape)[:-1]}, with a parameter>"


def _log_evidence(sequences: Sequence[Series], chain: Chain) -> float:
    try:
        return chain.to_floats().posteriors(sequences).log_evidence
    except ImpossibleEvidence:
        return -math.inf


def running_posterior(prior: Any, log_likelihoods: Callable[[], Any], index: Any) -> Marginals:
    """The state on a finite Θ after each step, from a new array of the log-likelihoods of each step and θ."""

    def logs() -> Any:
        terms = log_likelihoods()
        terms[0] += prior.log_probabilities.ravel()
        terms -= terms[:, [terms.sum(0).argmax()]]  # the sums that matter stay small, and so stay precise
        np.cumsum(terms, 0, out=terms)
        terms -= terms.max(1, keepdims=True)
        terms -= np.log(np.exp(terms).sum(1, keepdims=True))
        return terms

    return FiniteMarginals(FINITE.fused(prior.cod)[0], np.exp(logs()), index, "parameter", logs)


class DirichletFamily(Family):
    """Θ is the whole transition matrix. Its posterior is Dirichlet again, if every state is seen."""

    def __init__(self, shape: Chain, prior: Dirichlet) -> None:
        self._shape, self.prior = shape, prior

    @property
    def shape(self) -> Chain:
        return self._shape

    def at(self, theta: Any) -> Chain:
        chain = self._shape
        kernel = finstoch.FINSTOCH.interpret(theta, chain.start.cod, chain.start.cod, "transition")
        start, kernel = (
            k if chain.start.is_exact and kernel.is_exact else k.to_floats() for k in (chain.start, kernel)
        )
        return Chain(FINITE, start, chain.transitions._replace(arrows=(kernel,)), None)

    def posteriors(self, sequences: Sequence[Series]) -> ParameterPaths:
        for series in sequences:
            if not series.is_complete:
                t = 0 if series.names is None else int(series.values.argmax())
                raise InvalidEvidence(
                    f"The state at {series.where(t)} is not seen, and Dirichlet rows are conjugate only if "
                    "every state is. Split the sequence at its gaps and use given_many, or use a finite Θ."
                )
        return super().posteriors(sequences)

    def update_by_counts(self, prior: Dirichlet, tally: Tally) -> tuple[Dirichlet, float]:
        log_evidence = tally.log_start(self._shape.start) + prior.log_evidence(tally.moves[0])
        if log_evidence == -math.inf:
            raise ImpossibleEvidence("The start or the prior counts rule these states out.")
        return prior.updated(tally.moves[0]), log_evidence

    def prediction(self, prior: Dirichlet, posterior: Dirichlet, series: Series) -> Any:
        return posterior.mean(series.value(-1))
