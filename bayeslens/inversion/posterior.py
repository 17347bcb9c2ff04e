"""A model given evidence. Nothing is computed until it is asked for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayeslens import inversion
from bayeslens.diagrams.signature import Generator
from bayeslens.diagrams.wiring import Node
from bayeslens.errors import ImpossibleEvidence, TooLarge
from bayeslens.functors.finstoch import FINSTOCH, tables
from bayeslens.functors.protocols import Factor, spaces_of
from bayeslens.inversion import engines
from bayeslens.inversion.conflicts import explain
from bayeslens.inversion.evidence import Evidence, FiniteSoft, Likelihood
from bayeslens.inversion.reversal import Reversal, Solution, factors
from bayeslens.inversion.steps import Step, Steps
from bayeslens.seam import Drawable, Plottable
from bayeslens.seeds import sample_count, seeded

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

Network = dict[str, tuple[Node, Any]]
_MOST_SINGLE_QUERIES = 2
_LARGEST_AT_ONCE = 2**20
"""A finite joint state with more entries is kept as a network for as long as possible."""


class Posterior(Drawable, Plottable):
    """``posterior[variable]`` is a marginal. Reading anything raises ImpossibleEvidence if it applies."""

    _log_evidence: float | None = None
    _all: Mapping[str, Any] | None = None
    _all_is_too_large = False

    def __init__(self, prior: Model, evidence: Evidence) -> None:
        self.prior, self._evidence = prior, evidence
        self._singles: dict[str, Any] = {}

    @property
    def evidence(self) -> dict[str, Any]:
        return self._evidence.as_given()

    @property
    def variables(self) -> tuple[str, ...]:
        """The unobserved variables."""
        return tuple(v for v in self.prior.variables if v not in self._evidence.values)

    def _solution(self, targets: Sequence[str] | None) -> Solution:
        return engines.solve(self.prior, self._evidence, targets, targets is not None and len(targets) == 1)

    def _solve(self, targets: Sequence[str] | None) -> Mapping[str, Any]:
        log_evidence, marginals = self._solution(targets)
        if log_evidence == -math.inf:
            raise explain(self.prior, self._evidence)
        if not math.isnan(log_evidence):
            self._log_evidence = log_evidence
        return marginals

    def _network(self, last: Iterable[str] = (), everything: bool = False) -> Network:
        """The posterior's boxes in topological order, beginning with a network on ``last`` alone."""
        try:
            return Reversal(self.prior, self._evidence, last=last).network(everything)
        except ImpossibleEvidence:
            raise explain(self.prior, self._evidence) from None

    def _factors_on(self, names: Sequence[str] | None) -> list[Factor]:
        """A network whose joint state is the posterior on these variables, observed or not, or on all."""
        wanted, values = (
            dict.fromkeys(self.prior.variables if names is None else names),
            self._evidence.values,
        )
        known = [Factor(self._point(name), (), (name,)) for name in wanted if name in values]
        hidden = tuple([name for name in wanted if name not in values])
        if self.prior.category.name == "Gauss" and not self._evidence.jeffrey:
            state = inversion.gauss_networks.joint(self.prior, self._evidence, hidden)
            if state is not None:
                return [*known, Factor(state, (), hidden)]
        if names is None:
            return known + factors(self._network(everything=True))
        if hidden and (engine := self._compiled(hidden)) and self._size(hidden) <= _LARGEST_AT_ONCE:
            return [
                *known,
                Factor(self._possible(engine.joint(self.prior, self._evidence, hidden)), (), hidden),
            ]
        return known + factors(self._network(hidden))[: len(hidden)]

    def _compiled(self, targets: Sequence[str] | None) -> Any:
        return not self._evidence.jeffrey and engines.compiled_for(self.prior, self._evidence, targets)

    def _size(self, variables: Sequence[str]) -> int:
        return math.prod([len(self.prior.spaces[variable]) for variable in variables])

    def _possible(self, answer: Any) -> Any:
        if answer is None:
            raise explain(self.prior, self._evidence)
        return answer

    def _point(self, variable: str) -> Any:
        return self.prior.category.point((self.prior.space(variable),), self._evidence.values[variable])

    @property
    def log_evidence(self) -> float:
        """The natural logarithm of the probability, or density, of the evidence."""
        if self._log_evidence is None:
            self._solve(())
        assert self._log_evidence is not None
        return self._log_evidence

    def __getitem__(self, key: Any) -> Any:
        variable = (
            key if type(key) is str and key in self.prior.wiring.colours else self.prior.wiring.resolve(key)
        )
        if variable in self._evidence.values:
            _ = self.log_evidence
            return self._point(variable)
        if self._all is not None:
            return self._all[variable]
        if variable in self._singles:
            return self._singles[variable]
        if len(self._singles) >= _MOST_SINGLE_QUERIES and not self._all_is_too_large:
            with suppress(TooLarge):  # someone who reads many marginals is served best by one sweep
                return self.marginals()[variable]
            self._all_is_too_large = True
        marginals = self._solve((variable,))
        if getattr(marginals, "is_whole", False):
            self._all = marginals
        state = self._singles[variable] = marginals[variable]
        return state

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def keys(self) -> tuple[str, ...]:
        return self.variables

    def _names(self, variables: tuple[Any, ...]) -> list[str]:
        """Variables that were passed one by one, or in one list."""
        is_list = len(variables) == 1 and isinstance(variables[0], list | tuple)
        return [self.prior.wiring.resolve(variable) for variable in (variables[0] if is_list else variables)]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "steps"}

    def marginals(self) -> Mapping[str, Any]:
        """The marginal of every unobserved variable, all computed now."""
        if self._all is None:
            self._all = self._solve(None)
        return self._all.copy() if type(self._all) is dict else self._all

    def joint(self, *variables: Any) -> Any:
        """The joint state of some variables, with one wire for each."""
        names = self._names(variables)
        network = self._factors_on(names)
        if len(network) == 1 and network[0].outputs == tuple(names):
            return network[0].kernel
        return self.prior.category.contract(network, (), names, spaces_of(network))

    def most_probable(self, *variables: Any) -> dict[str, Any]:
        """The jointly most probable values of all unobserved variables, or of some (marginal MAP)."""
        names = self._names(variables)
        if not names and (engine := self._compiled(None)):
            return self._possible(engine.mode(self.prior, self._evidence))
        if not names and self.prior.category.name == "Gauss":  # the joint mode is that of each marginal
            return self.prior.category.mode(
                [Factor(state, (), (v,)) for v, state in self.marginals().items()]
            )
        mode = self.prior.category.mode(self._factors_on(names or None))
        return {name: mode[name] for name in names or self.variables}

    def sample(self, count: int, seed: Any = None) -> dict[str, Any]:
        """Exact, independent samples: an array for each variable."""
        count = sample_count(count)
        samples = self.prior.category.sample(self._factors_on(None), count, seeded(seed))
        return {name: samples[name] for name in self.prior.variables}

    def approximate(self, samples: int = 20_000, seed: Any = 0, **options: Any) -> Posterior:
        """A sampled posterior with standard errors, for when exact inference is too large.

        See :class:`bayeslens.approximate.SampledPosterior`. It is never chosen for you.
        """
        return inversion.approximate.SampledPosterior(self, samples, seed, **options)

    @cached_property
    def model(self) -> Model:
        """The posterior as a network on the unobserved variables. Its edges are not the prior's."""
        return self.prior.derive(self._network(everything=True).values())

    @cached_property
    def steps(self) -> Steps:
        """The rewrites that turn the model with its evidence into the posterior."""
        return self.steps_for()

    def steps_for(self, *variables: Any) -> Steps:
        """The derivation of the posterior on some variables, which first discards what is irrelevant."""
        names = self._names(variables)
        _ = self.log_evidence
        hidden = [name for name in names if name not in self._evidence.values]
        return Reversal(self.prior, self._evidence, last=hidden).steps(hidden or self.variables, self._title)

    @property
    def _title(self) -> str:
        shown = [f"{v} = {value}" for v, value in self._evidence.values.items()]
        shown += [f"soft evidence on {v}" for v in (*self._evidence.soft, *self._evidence.jeffrey)]
        given = ", ".join(shown) if len(shown) <= 4 else f"{len(shown)} observations"
        return f"{self.prior.name or 'Network'} given {given or 'nothing'}"

    def __repr__(self) -> str:
        return f"<posterior: {self._title}>"


class JeffreyPosterior(Posterior):
    """Jeffrey's update: a state sent through the inverse, which is taken given all the other evidence.

    So the variable ends with exactly that state. ``log_evidence`` is that of the other evidence.
    """

    def __init__(self, prior: Model, evidence: Evidence) -> None:
        super().__init__(prior, evidence)
        ((self._variable, self._state),) = evidence.jeffrey.items()
        self._before = Posterior(prior, evidence._replace(jeffrey={}))

    @property
    def evidence(self) -> dict[str, Any]:
        return super().evidence | {self._variable: self._state}

    def _root(self, node: Node) -> Node:
        return node._replace(box=Generator("Jeffrey", (), node.box.cod, tag=f"{self.prior.generation}"))

    def _require_within(self, marginal: Any) -> None:
        if not marginal.support.contains(self._state):
            raise ImpossibleEvidence(
                f"The Jeffrey state on {self._variable!r} gives weight to what cannot occur: "
                f"the support is {marginal.support}.",
                {self._variable: self._state},
            )

    @cached_property
    def model(self) -> Model:
        network = self._before._network([self._variable], everything=True)
        node, marginal = network[self._variable]
        self._require_within(marginal)
        network[self._variable] = self._root(node), self._state
        return self.prior.derive(network.values())

    def _solution(self, targets: Sequence[str] | None) -> Solution:
        if self.prior.category == FINSTOCH:  # there it is Pearl's update, by the ratio of new to old
            before = self._before[self._variable]
            self._require_within(before)
            ratio = tables.divide(self._state.table, before.table)
            soft = {self._variable: FiniteSoft(Likelihood(ratio), before.cod, ratio)}
            model, evidence = self.prior, Evidence(self._evidence.values, self._evidence.soft | soft, {})
        else:
            model, evidence = self.model, Evidence({}, {}, {})
        marginals = engines.solve(model, evidence, targets).marginals
        return Solution(self._before.log_evidence, marginals)

    def _network(self, last: Iterable[str] = (), everything: bool = False) -> Network:
        return self.model.given()._network(last, everything)

    def steps_for(self, *variables: Any) -> Steps:
        """The last step is the update itself, which changes the meaning of the diagram."""
        _ = self.model
        outputs = self._names(variables) or self.variables
        steps = Reversal(self.prior, self._evidence, last=[self._variable]).steps(outputs, self._title)
        before = steps.end
        root = before.nodes[before.producer[self._variable]]
        after = before.with_nodes(self._root(node) if node == root else node for node in before.nodes)

        def semantics() -> Any:
            functor = steps[-1].functor if steps else self.prior.functor
            assert functor is not None
            return functor.updated(kernels={self._root(root).box: self._state})

        caption = f"Jeffrey's update: send the new state of {self._variable} through the inverse"
        update = Step(before, after, "Jeffrey's update", caption, semantics, is_equation=False)
        return steps + Steps.of(before, [update])
