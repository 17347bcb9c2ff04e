"""Kernels with densities, and states."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import show_type
from bayeslens.errors import (
    BayeslensError,
    ImpossibleEvidence,
    InvalidKernel,
    TypeMismatch,
    Unsupported,
    listing,
)
from bayeslens.functors import protocols
from bayeslens.functors.finstoch.outcomes import Outcomes
from bayeslens.functors.giry.lines import (
    FAINT,
    Line,
    log_constant,
    log_integral,
    require_defined_early,
    require_unchanged,
)
from bayeslens.functors.giry.networks import Network
from bayeslens.functors.giry.panels import NOTHING
from bayeslens.functors.giry.predicates import Predicate, evaluate, probes
from bayeslens.functors.giry.quadrature import ACCURACY, Inaccurate
from bayeslens.functors.giry.spaces import decode, holds, is_continuous, require_fit
from bayeslens.functors.giry.summaries import Summaries
from bayeslens.functors.giry.terms import Term, Variable, column, product
from bayeslens.functors.protocols import Space
from bayeslens.limits import require_memory
from bayeslens.seeds import sample_count, seeded

_MOST_PULLED = 32


def _updates() -> Any:
    """The lazy kinds of kernel and state, which are subclasses of those here."""
    from bayeslens.functors.giry import updates

    return updates


def make(dom: Space, cod: Space, network: Network, source: State | None = None) -> Any:
    return Kernel(dom, cod, network, source) if dom else State(cod, network)


class Kernel(protocols.Kernel):
    """A Markov kernel. Composing and inverting are symbolic: integrals wait until a number is read.

    A kernel out of a support has the state as its ``source``, and ``==`` looks only where that has weight.
    """

    def __init__(self, dom: Space, cod: Space, network: Network, source: State | None = None) -> None:
        self.dom, self.cod, self.network, self.source = dom, cod, network, source

    def __reduce__(self) -> tuple[Any, ...]:
        """The network alone, without caches or the history of updates."""
        return make, (self.dom, self.cod, self.network, self.source)

    def accepting(self, space: Space) -> Any:
        require_fit(space, self.dom, "The kernel takes")
        return self

    def _then(self, other: Kernel) -> Any:
        return other._after(self)

    def _after(self, first: Kernel) -> Any:
        if isinstance(first, _updates().Update) and first._variable and self._has_density:
            return _updates().Pushed(first, self)
        passed = dict(zip(self.network.inputs, first.cod))
        cod = tuple(passed.get(output, wire) for output, wire in zip(self.network.outputs, self.cod))
        return make(first.dom, cod, first.network.then(self.network), first.source)

    def _tensor(self, other: Kernel) -> Any:
        return make(self.dom + other.dom, self.cod + other.cod, self.network.beside(other.network))

    def _pull(self, predicate: Predicate) -> Predicate:
        """Evidence that is seen again and again is pulled back, and so integrated, once."""
        pulled = vars(self).setdefault("_pulled", {})
        if id(predicate) not in pulled:
            if len(pulled) >= _MOST_PULLED:
                pulled.clear()
            pulled[id(predicate)] = predicate, predicate.after(self.dom, self.network)
        return pulled[id(predicate)][1]

    def _invert(self, prior: State) -> Any:
        if prior._variable and self._has_density:
            return _updates().Inverse(self, prior)
        seen = (prior >> self).cod
        return make(seen, prior.cod, self.network.inverse(prior.network, seen))

    @property
    def _has_density(self) -> bool:
        return 0 < len(self.cod) == len(set(self.network.outputs) & set(self.network.heads))

    def _likelihood(self, prior: State, values: Sequence[Any]) -> list[Term]:
        """The density of these outputs, as a function of the prior's variable."""
        network = self.network
        names = dict(zip(network.inputs + network.outputs, (prior._variable, *values)))
        if not all(holds(output.wire, value) for output, value in zip(network.outputs, values)):
            raise ImpossibleEvidence(
                f"{listing(values)} cannot occur: the kernel gives {show_type(self.cod)}."
            )
        return [term.renamed(names) for term in self._density]

    def marginal(self, *wires: int) -> Any:
        if not all(isinstance(wire, int) and -len(self.cod) <= wire < len(self.cod) for wire in wires):
            return super().marginal(*wires)
        outputs = [self.network.outputs[wire] for wire in wires]
        return make(
            self.dom, tuple(self.cod[wire] for wire in wires), self.network.giving(outputs), self.source
        )

    @cached_property
    def _density(self) -> list[Term]:
        return self.network.output_density()

    def log_density(self, *points: Any) -> Any:
        """``log f(y | x)``, from the inputs and then the outputs: a value or an array for each wire."""
        return self._log_density(points, -math.inf)

    def density(self, *points: Any) -> Any:
        """``f(y | x)``, from the inputs and then the outputs."""
        logs = self._log_density(points, FAINT)
        return np.exp(logs) if np.ndim(logs) else math.exp(logs)

    def _log_density(self, points: Sequence[Any], floor: float) -> Any:
        network = self.network
        if not self._has_density:
            raise Unsupported(
                "This has no density: some of its outputs are fixed, or are copies of other wires."
            )
        return evaluate(self._density, network.inputs + network.outputs, points, floor)

    def __eq__(self, other: object) -> bool:
        """Equality of the states at a few inputs."""
        if not isinstance(other, Kernel):
            return NotImplemented
        if (len(self.dom), len(self.cod)) != (len(other.dom), len(other.cod)):
            return False
        if self is other:
            return True
        source = self.source or other.source
        count = max([4, *(len(wire) for wire in self.dom if isinstance(wire, Outcomes))])
        columns = source.columns(count, 0) if source else probes(self.dom, count)
        rows = dict.fromkeys(zip(*(values.tolist() for values in columns)))
        pairs = [(self._at(row), other._at(row)) for row in rows]
        return any(ours is not None for ours, _ in pairs) and all(ours == theirs for ours, theirs in pairs)

    def _applied(self, values: Sequence[Any]) -> State:
        return State(self.cod, self.network.applied(values))

    def _at(self, values: Sequence[Any]) -> State | None:
        """The state at an input, or None where the kernel's formula means nothing."""
        try:
            state = self._applied(values)
            _ = state._variable and state._line
        except (InvalidKernel, ImpossibleEvidence, Inaccurate):
            return None
        return state

    def __repr__(self) -> str:
        return f"<Giry kernel {show_type(self.dom)} → {show_type(self.cod)}>"


class State(Summaries, Kernel, protocols.State):
    """A probability measure. On several wires, ``mean``, ``variance`` and ``std`` are arrays."""

    dom: Space = ()
    source = None

    def __init__(self, cod: Space, network: Network) -> None:
        self.cod, self.network = cod, network

    def on(self, space: Space) -> State:
        require_fit(self.cod, space, "The state should be on")
        return self

    @cached_property
    def _variable(self) -> Variable | None:
        """The one variable of a state on one wire, unless the state is a point."""
        return self.network.random[0] if len(self.cod) == 1 and self.network.random else None

    @cached_property
    def _line(self) -> Line:
        if len(self.cod) != 1:
            raise TypeMismatch(
                f"This needs a state on one wire, not {len(self.cod)}. Take .marginal(k) first."
            )
        assert self._variable is not None
        require_unchanged([term for block in self.network.blocks for term in block.terms])
        line = Line.of(
            [term for term in self._density if term.variables], self._variable, self.network.typical
        )
        self.network.require_defined()
        if not all(block.is_normalised for block in self.network.blocks[1:]):
            require_defined_early(self._density, self._variable)
        line.require_possible()
        if all(block.is_normalised for block in self.network.blocks):
            total = line.log_total + math.fsum(log_constant(t) for t in self._density if not t.variables)
            if abs(total) > ACCURACY:
                raise Inaccurate(
                    f"The density integrates to {math.exp(total):.10g}, not 1. Either a distribution "
                    "is not normalised, or it has a spike too narrow to be found."
                )
        return line

    @cached_property
    def _last_step(self) -> tuple[Term, Any] | None:  # type: ignore[override]
        if not (term := self.network.family):
            return None
        parents = list(dict.fromkeys(term.variables[:-1]))
        return term, State(tuple(parent.wire for parent in parents), self.network.giving(parents))

    def _weighed(self, predicate: Predicate) -> tuple[Network, list[Term]]:
        blocks, terms = predicate.applied(self.network.outputs)
        return self.network._replace(blocks=self.network.blocks + blocks), terms

    def log_validity(self, predicate: Predicate) -> float:
        """The logarithm of the validity: for a likelihood, the log evidence."""
        predicate = protocols.same_category(self, predicate, protocols.Predicate).on(self.cod)
        if self._variable:
            return self._line.times(predicate.reduced(self._outputs)).log_total - self._line.log_total
        return self._log_expectation(*self._weighed(predicate))

    @staticmethod
    def _log_expectation(network: Network, terms: Sequence[Term]) -> float:
        network = network.giving([variable for term in terms for variable in term.variables])
        network.require_defined()
        typical = network.typical
        return log_integral([*network.density(typical), *terms], network.heads, typical)

    def _validity(self, predicate: Predicate) -> float:
        return math.exp(self.log_validity(predicate))

    @cached_property
    def _outputs(self) -> tuple[Any, ...]:
        return self.network.outputs

    @cached_property
    def _witnesses(self) -> dict[Variable, Any]:
        """Some points of the support, at which new evidence is tried without integrating."""
        if self._variable:
            points = self._line.cumulative.quantiles(np.linspace(0.013, 0.991, 9))
            return {self._variable: decode(self._variable.wire, points)}
        values = self.network.sample(9, np.random.default_rng(0))
        return {variable: values[variable] for variable in self.network.random}

    def _surviving(self, terms: Sequence[Term]) -> dict[Variable, Any]:
        """The witnesses at which the terms are positive, or nothing if there are none."""
        logs = product(terms, self._witnesses, len(next(iter(self._witnesses.values()))))
        alive = (logs.value > NOTHING) & (logs.error < ACCURACY)
        return (
            {variable: values[alive] for variable, values in self._witnesses.items()} if alive.any() else {}
        )

    def _condition(self, predicate: Predicate) -> State:
        is_random = any(isinstance(output, Variable) for output in self._outputs)
        if is_random and (self._variable or not predicate.network.blocks):
            return _updates().Update(self, predicate.reduced(self._outputs))
        network, terms = self._weighed(predicate)
        if self.log_validity(predicate) == -math.inf:
            raise ImpossibleEvidence(f"The predicate is zero on all of the state's support, {self.support}.")
        return State(self.cod, network.reweighted(terms).giving(network.outputs))

    @cached_property
    def support(self) -> Any:
        return self.category.support(self)  # type: ignore[attr-defined]

    logpdf, pdf = Kernel.log_density, Kernel.density

    def _log_density(self, points: Sequence[Any], floor: float) -> Any:
        if self._variable:
            total = self._line.log_total
            return evaluate(self._line.terms, [self._variable], points, floor + total) - total
        if len(points) == 1 < len(self.cod) and np.shape(points[0])[-1:] == (len(self.cod),):
            points = points[0] if isinstance(points[0], tuple) else tuple(np.moveaxis(points[0], -1, 0))
        return super()._log_density(points, floor)

    def __getitem__(self, outcome: Any) -> float:
        """The probability of an outcome of discrete wires."""
        if any(map(is_continuous, self.cod)):
            raise TypeMismatch(
                "A single real number has no probability. Use .pdf(x), .cdf(x) or giry.interval."
            )
        return math.exp(self.log_density_at(self.category.point(self.cod, outcome).network.outputs))

    __iter__ = None

    def columns(self, count: int, seed: Any = None) -> list[Any]:
        """Independent joint samples, as one array for each wire."""
        count = sample_count(count)
        require_memory(32 * count * len(self.cod), f"Drawing {count} samples")
        rng = seeded(seed)
        if self._variable:
            return [self._line.sample(count, rng)]
        values = self.network.sample(max(count, 1), rng)
        return [
            values[o][:count] if isinstance(o, Variable) else column(o, count) for o in self.network.outputs
        ]

    def sample(self, count: int, seed: Any = None) -> Any:
        """Independent samples: a vector for one wire, and otherwise one column for each wire."""
        columns = self.columns(count, seed)
        if len(columns) > 1:
            return np.column_stack(columns)
        return columns[0].astype(int) if getattr(self.cod[0], "integers", False) else columns[0]

    def log_density_at(self, values: Sequence[Any]) -> float:
        """The log-density on the state's own support, where fixed and copied wires add nothing."""
        given: dict[Any, Any] = {}
        for output, value in zip(self.network.outputs, values):
            if value != (given.setdefault(output, value) if isinstance(output, Variable) else output):
                return -math.inf
        if self._variable and "_line" in vars(self):
            return self.logpdf(*values)
        return evaluate(self._density, list(given), list(given.values()))

    def allows(self, values: Sequence[Any]) -> bool:
        """Whether a point, with a value for each wire, is in the support."""
        return self.log_density_at(values) > -math.inf

    def __eq__(self, other: object) -> bool:
        """Equality of the fixed and copied wires, and of the densities at samples from both."""
        if not isinstance(other, State):
            return NotImplemented
        if self.network.pattern != other.network.pattern:
            return False
        ours, theirs = self.network, other.network
        for source in (self, other) if ours.random else ():
            columns = source.columns(6, 0)
            points = [columns[ours.outputs.index(variable)] for variable in ours.random]
            logs = (
                evaluate(self._density, ours.random, points),
                evaluate(other._density, theirs.random, points),
            )
            if not np.allclose(*logs, 0, 10 * ACCURACY):
                return False
        return True

    def __repr__(self) -> str:
        space = show_type(self.cod)
        if not self.network.random:
            return f"1|{','.join(map(str, self.network.outputs))}⟩"
        try:
            if self._variable and isinstance(wire := self.cod[0], Outcomes):
                return " + ".join(
                    [f"{self[name]:.6g}|{name}⟩" for name in wire.names[:32]] + ["…"] * (len(wire) > 32)
                )
            if self._variable:
                return f"<state on {space}: mean {self.mean:.6g}, std {self.std:.6g}>"
        except BayeslensError:  # a Cauchy distribution has no mean, but can be printed
            pass
        return f"<state on {space}>"
