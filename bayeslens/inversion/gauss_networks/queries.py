"""Marginals, joint states and tables of evidence, from whichever factorisation suits a network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.functors.gauss import Kernel, State
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.kernels import make
from bayeslens.functors.gauss.roots import Floats
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.gauss_networks import singular
from bayeslens.inversion.gauss_networks.layout import layout_of
from bayeslens.inversion.reversal import Solution
from bayeslens.inversion.unobserved import Unobserved

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

_MOST_JOINED = 1000
"""The dimensions up to which a joint state is one dense box. Sampling that is quadratic in them."""


class Marginals(Unobserved):
    """Posterior moments in arrays, which become states as they are read."""

    def __init__(
        self, slots: Mapping[str, Any], names: Sequence[str], seen: Any, means: Floats, squares: Floats
    ) -> None:
        self._variables, self._observed = names, seen
        self._slots, self._means, self._squares = slots, means, squares

    def __getitem__(self, name: str) -> State:
        if name in self._observed:
            raise KeyError(name)
        wire, span, square = self._slots[name]
        mean, root = self._means[span], self._squares[square].reshape(wire, wire)
        return State((), (wire,), Affine(root[:, :0], mean, root, mean))


def _suits(model: Model) -> bool:
    return bool(model.variables) and not model.wiring.inputs


def solve(model: Model, evidence: Evidence, targets: Sequence[str] | None) -> Solution | None:
    """As :func:`reversal.solve`, or None for the generic driver to answer."""
    if _suits(model):
        layout, values = layout_of(model, evidence)
        wanted = ~layout.flags(values) if targets is None else layout.flags(targets)
        if found := layout.conditioned(values, layout.readings(values), wanted):
            (posterior, squares), names = found, model.variables if targets is None else targets
            marginals = Marginals(layout.slots, names, values, posterior.means[:, 0], squares)
            return Solution(posterior.log_evidence.item(), marginals)
    return singular.solve(model, evidence, targets)


def joint(model: Model, evidence: Evidence, hidden: Sequence[str]) -> Kernel | None:
    """The posterior on distinct unobserved variables, as one state. None is for the generic driver."""
    space = tuple([model.spaces[name] for name in hidden])
    form = _dense_joint(model, evidence, hidden) if 0 < sum(space) <= _MOST_JOINED else None
    form = form or singular.joint_form(model, evidence, hidden)
    return None if form is None else make((), space, form)


def _dense_joint(model: Model, evidence: Evidence, hidden: Sequence[str]) -> Affine | None:
    """With no evidence there is nothing to reverse, and the model's own boxes serve best."""
    if not (_suits(model) and (evidence.values or evidence.soft)):
        return None
    layout, values = layout_of(model, evidence)
    if layout.dense is None:
        return None
    posterior = layout.dense.given(layout.coordinates(values), layout.readings(values))
    if posterior is None or (root := posterior.root(index := layout.coordinates(hidden))) is None:
        return None
    return Affine.of(root[:, :0], posterior.means[index, 0], root)


def rows_at_once(
    model: Model, readings: Mapping[str, Floats], targets: Sequence[str], rows: int
) -> tuple[Floats, dict[str, tuple[Floats, Floats]]] | None:
    """For rows that observe the same variables: their log evidence, and for each target its means, a column
    for each row, and its one covariance. None is for the rows to be answered one by one."""
    if not _suits(model):
        return None
    layout, _ = layout_of(model, Evidence({}, {}, {}))
    stacked = np.concatenate([np.empty((0, rows)), *(column.T for column in readings.values())])
    if not (found := layout.conditioned(readings, stacked, layout.flags(targets) & ~layout.flags(readings))):
        return None
    (posterior, squares), moments = found, {}
    for _, _, places in layout.groups:
        squares[places] = squares[places] @ squares[places].mT
    for variable in targets:
        wire, span, square = layout.slots[variable]
        means = readings[variable].T if variable in readings else posterior.means[span]
        moments[variable] = means, squares[square].reshape(wire, wire)
    return posterior.log_evidence, moments
