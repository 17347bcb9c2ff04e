"""The choice between the generic driver and a category's fast path, which give the same answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayeslens import inversion
from bayeslens.errors import TooLarge
from bayeslens.functors import finstoch
from bayeslens.inversion import reversal
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.reversal import Reversal, Solution
from bayeslens.inversion.tiers import NETWORKS

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

_SECONDS_PER_BOX, _SECONDS_PER_ENTRY = 1e-3, 1e-7
"""Estimates for the generic driver."""


def solve(model: Model, evidence: Evidence, targets: Sequence[str] | None, alone: bool = False) -> Solution:
    """The log evidence and the marginals of ``targets``, or of all unobserved variables if that is None.

    If the marginals ``alone`` are wanted, the log evidence may be NaN, which says only that it is finite.
    """
    if engine := compiled_for(model, evidence, targets):
        return engine.solve(model, evidence, targets, alone)
    if isinstance(model.functor, finstoch.Functor):
        engine = inversion.exact_networks if model.functor.is_exact else None
    else:
        engine = inversion.gauss_networks if model.category.name == "Gauss" else None
    return (engine and engine.solve(model, evidence, targets)) or reversal.solve(model, evidence, targets)


def compiled_for(model: Model, evidence: Evidence, targets: Sequence[str] | None) -> Any:
    """The compiled engine, if the model is in float FinStoch and the engine is loaded or worth loading."""
    if not isinstance(model.functor, finstoch.Functor) or model.functor.is_exact or not model.wiring.nodes:
        return None
    if NETWORKS.loaded or NETWORKS.after(_SECONDS_PER_BOX * len(model.wiring.nodes)):
        return NETWORKS.loaded
    try:
        work = Reversal(model, evidence, model.variables if targets is None else targets).plan.work
    except TooLarge:  # the compiled path is thriftier, and may yet manage
        work = math.inf
    return NETWORKS.after(_SECONDS_PER_ENTRY * work)


def compile_now() -> None:
    """Load the compiled path for finite networks at once, rather than when it has become worthwhile."""
    NETWORKS.load()
