"""Gaussian networks with noiseless boxes, conditioned all at once on the joint root.

Reversing a noiseless box inverts its matrix, and along a chain of contractions that magnifies rounding at
every box. Rotating the joint root inverts nothing. Its own weakness is an explosive chain, whose joint root
cancels: this measures that, and leaves such a network to the generic driver.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeslens.functors.gauss import GAUSS, affine, contraction, roots
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.kernels import make
from bayeslens.functors.gauss.roots import Echelon, Floats
from bayeslens.functors.protocols import spaces_of
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.reversal import Reversal, Solution

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

_MOST_WORK = 1e9
"""Rows times sources times observed rows."""
_MOST_CANCELLED = 1e-5
"""The least that a pivot may be beside its terms."""
_MOST_MAGNIFIED = 1e4


def solve(model: Model, evidence: Evidence, targets: Sequence[str] | None) -> Solution | None:
    """As :func:`reversal.solve`, or None if every box has noise, or the joint root is large or cancels."""
    names = [v for v in model.variables if v not in evidence.values] if targets is None else targets
    if (answer := _conditioned(model, evidence, names)) is None:
        return None
    log_evidence, posterior = answer
    spans = contraction.spans(tuple(map(model.space, names))) if log_evidence > -math.inf else ()
    marginals = {v: make((), (model.space(v),), posterior.rows(span)) for v, span in zip(names, spans)}
    return Solution(log_evidence, marginals)


def joint_form(model: Model, evidence: Evidence, hidden: Sequence[str]) -> Affine | None:
    """The posterior on unobserved variables. None as for :func:`solve`, and for impossible evidence too."""
    answer = _conditioned(model, evidence, hidden)
    return None if answer is None or answer[0] == -math.inf else answer[1]


def _conditioned(model: Model, evidence: Evidence, names: Sequence[str]) -> tuple[float, Affine] | None:
    """The log evidence, and the joint posterior of ``names``."""
    reversal = Reversal(model, evidence)
    factors = reversal.factors(reversal.nodes)
    if not GAUSS.is_delicate(factors):
        return None
    spaces = spaces_of(factors)
    seen = [variable for f in factors for variable in f.outputs if variable in reversal.observations]
    wires, hidden = (tuple(spaces[variable] for variable in part) for part in (seen, names))
    count, sources = sum(wires), sum(f.kernel.form.root.shape[1] for f in factors)
    if (count + sum(hidden)) * sources * max(count, 100) > _MOST_WORK:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        joint = GAUSS.contract(factors, (), [*seen, *names], spaces).form
        if not (roots.norms(joint.root) + np.abs(joint.drift) < roots.LARGEST).all():
            return None
    reduced = roots.echelon(joint.root, count)
    for k, row in enumerate(reduced.pivots):
        if reduced.root[row, k] < _MOST_CANCELLED * reduced.terms[row, k:].max():
            return None
    point = affine.stacked(
        [reversal.kernels[reversal.observations[variable].box].form for variable in seen], 0
    )
    if len(reduced.pivots) == count:
        log_evidence, posterior = joint.observed(reduced, point)
    else:
        volume, rank = _log_volume_by_wire(joint.root[:count], wires)
        if rank != len(reduced.pivots):
            return None
        log_evidence, posterior = _redundantly_observed(joint, reduced, point)
        log_evidence -= volume
    return log_evidence, posterior


def _redundantly_observed(joint: Affine, reduced: Echelon, point: Affine) -> tuple[float, Affine]:
    """The log-density of the fixed sources, and the posterior.

    If the pivots alone determine the other readings only by magnifying rounding, all the readings are used.
    """
    count, rank = len(point.offset), len(reduced.pivots)
    std = roots.norms(joint.root[:count])
    std[std == 0] = np.inf
    if (np.abs(reduced.gain()[:count]) @ std[reduced.pivots] < _MOST_MAGNIFIED * std).all():
        log_density, posterior = joint.observed(reduced, point)
        return log_density + reduced.log_volume(count), posterior
    fixed = reduced.root[:, :rank]
    basis, triangle = np.linalg.qr(fixed[:count] / std[:, None])
    sources = np.linalg.solve(triangle, ((point.offset - joint.offset[:count]) / std) @ basis)
    offset, drift = joint._replace(matrix=fixed).moved(sources, sources)
    posterior = Affine(joint.matrix, offset, reduced.rest, drift).rows(slice(count, None))
    terms = np.abs(joint.drift[:count]) + np.abs(point.drift) + np.abs(fixed[:count]) @ np.abs(sources)
    if (np.abs(offset[:count] - point.offset) > roots.ON_SUPPORT * terms).any():
        return -math.inf, posterior
    return float(-(sources @ sources + rank * roots.LOG_TWO_PI) / 2), posterior


def _log_volume_by_wire(root: Floats, wires: Sequence[int]) -> tuple[float, int]:
    """The log evidence measures each wire on its own support, given those before it. Also the total rank."""
    volume, rank = 0.0, 0
    for wire in wires:
        reduced = roots.echelon(root, wire)
        volume, rank = volume + reduced.log_volume(wire), rank + len(reduced.pivots)
        root = reduced.rest[wire:]
    return volume, rank
