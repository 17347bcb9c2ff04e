"""Evidence on a model: observed values, and soft evidence under its two names."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeslens.errors import InvalidEvidence, InvalidKernel, TypeMismatch, UnknownOutcome
from bayeslens.functors import finstoch
from bayeslens.functors.finstoch import FINSTOCH, tables
from bayeslens.functors.finstoch.entries import by_label
from bayeslens.functors.protocols import Predicate, Space, State

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model


_FLOATS = {float, np.float64}


@dataclass(frozen=True)
class Likelihood:
    values: Any

    def __repr__(self) -> str:
        return f"likelihood({self.values!r})"


@dataclass(frozen=True)
class Jeffrey:
    state: Any

    def __repr__(self) -> str:
        return f"jeffrey({self.state!r})"


def likelihood(values: Any) -> Likelihood:
    """Pearl's soft evidence: how likely what was seen is under each outcome. It multiplies the prior.

    ``values`` is a predicate, or a dictionary or list with a number for each outcome.
    """
    return Likelihood(values)


def jeffrey(state: Any) -> Jeffrey:
    """Jeffrey's soft evidence: the variable's new distribution, which is sent through the inverse."""
    return Jeffrey(state)


class Soft:
    """A checked likelihood, as ``exp(log_scale)`` times the density of ``kernel`` at ``point``."""

    def __init__(self, given: Likelihood, category: Any, space: Space) -> None:
        self.given = given
        self.kernel, self.point, self.log_scale = category.observation(given.values, space)


class FiniteSoft(Soft):
    """The compiled path needs only the ``weights``, whose largest is 1, so the kernel is made on demand."""

    def __init__(self, given: Likelihood, space: Space, table: Any) -> None:
        self.given, self._space = given, space
        self._table, self.log_scale = tables.scaled_to_one(table)

    @property
    def weights(self) -> Any:
        return tables.inexact(self._table)

    @cached_property
    def kernel(self) -> Any:  # type: ignore[override]
        return FINSTOCH.observation(finstoch.Predicate(self._space, self._table), self._space)[0]

    @property
    def point(self) -> Any:  # type: ignore[override]
        return FINSTOCH.point(self.kernel.cod, "seen")


class Evidence(NamedTuple):
    """Checked evidence, by variable."""

    values: dict[str, Any]
    soft: dict[str, Any]
    jeffrey: dict[str, Any]

    @property
    def variables(self) -> list[str]:
        return [*self.values, *self.soft]

    def only(self, variables: list[str]) -> Evidence:
        values = {v: self.values[v] for v in variables if v in self.values}
        return Evidence(values, {v: self.soft[v] for v in variables if v in self.soft}, {})

    def as_given(self) -> dict[str, Any]:
        return self.values | {variable: soft.given for variable, soft in self.soft.items()}


def check_evidence(model: Model, given: Mapping[Any, Any]) -> Evidence:
    """Sort what the user gave by kind. Any unknown name or misshapen value is refused here."""
    if _all_outcomes(model.positions, given) if model.positions else _all_floats(model.scalars, given):
        evidence = Evidence(dict(given), {}, {})
    else:
        evidence = Evidence({}, {}, {})
        for key, value in given.items():
            _add(evidence, model, model.wiring.resolve(key), value)
    if model.wiring.inputs and (unset := [v for v in model.wiring.inputs if v not in evidence.values]):
        raise InvalidEvidence(
            f"{unset[0]!r} is an input of this open network, so it has no prior. "
            "Give it a value, or compose the network after one that produces it."
        )
    return evidence


def _all_outcomes(positions: Mapping[str, Mapping[Any, int]], given: Mapping[Any, Any]) -> bool:
    """The common case, checked at the speed of two look-ups an observation."""
    try:
        for variable, value in given.items():
            positions[variable][value]
    except (KeyError, TypeError):
        return False
    return True


def _all_floats(scalars: frozenset[str], given: Mapping[Any, Any]) -> bool:
    """The common case on real wires."""
    values = given.values()
    return given.keys() <= scalars and set(map(type, values)) <= _FLOATS and all(map(math.isfinite, values))


def _add(evidence: Evidence, model: Model, variable: str, value: Any) -> None:
    if variable in evidence.values or variable in evidence.soft or variable in evidence.jeffrey:
        raise InvalidEvidence(f"{variable!r} is observed twice, under two names. Keep one.")
    if type(value) in (str, int) and value in model.positions.get(variable, ()):
        evidence.values[variable] = value
        return
    category, space = model.category, (model.space(variable),)
    is_list = variable in model.positions and isinstance(by_label(value), list | np.ndarray | Mapping)
    if is_list or isinstance(value, Mapping | State):
        raise InvalidEvidence(
            f"Numbers as evidence on {variable!r} can mean two things. Write bl.likelihood(...) for Pearl's "
            "update, which multiplies by them, or bl.jeffrey(...) for Jeffrey's, which makes them the new "
            "distribution."
        )
    if value is None and None not in model.positions.get(variable, ()):
        raise InvalidEvidence(f"{variable!r} is given None. If it was not observed, leave it out.")
    try:
        if isinstance(value, Likelihood | Predicate):
            soft = value if isinstance(value, Likelihood) else Likelihood(value)
            evidence.soft[variable] = (
                FiniteSoft(soft, space, FINSTOCH.likelihoods(soft.values, space))
                if category == FINSTOCH
                else Soft(soft, category, space)
            )
        elif isinstance(value, Jeffrey):
            evidence.jeffrey[variable] = category.interpret(value.state, (), space, f"jeffrey on {variable}")
        else:
            category.point(space, value)
            evidence.values[variable] = deepcopy(value) if isinstance(value, list | np.ndarray) else value
    except (InvalidEvidence, InvalidKernel, TypeMismatch, UnknownOutcome) as error:
        if repr(variable) in str(error):
            raise
        raise type(error)(f"Evidence on {variable!r}: {error}") from None
    if len(evidence.jeffrey) > 1:
        raise InvalidEvidence(
            "Jeffrey updates do not commute, so several at once have no one meaning. Apply them in the "
            "order that you mean: model.given(a=bl.jeffrey(...)).model.given(b=bl.jeffrey(...))."
        )
