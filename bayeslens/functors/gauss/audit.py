"""Checking a posterior where the inverses of noiseless boxes may have magnified rounding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeslens.functors.gauss import roots
from bayeslens.functors.gauss.contraction import spans
from bayeslens.functors.gauss.roots import Floats
from bayeslens.functors.protocols import Factor

_PROBES = 4
_CANCELLED = 1e-13
_STEP = 1e-15
"""The relative error that one step of a smoother makes."""


def is_delicate(factors: Sequence[Factor]) -> bool:
    return any(factor.inputs and _is_noiseless(factor.kernel) for factor in factors)


def _is_noiseless(kernel: Any) -> bool:
    """In some direction, at least."""
    return len(kernel.echelon.pivots) < sum(kernel.cod)


def audit(posterior: Sequence[Factor], model: Sequence[Factor]) -> float:
    """Carry a few samples through the posterior, with a rounding error made at each box.

    Returns how far those errors grow, or how far the samples miss the model's supports, beside their terms.
    """
    rng, worst = np.random.default_rng(0), 0.0
    tracks: dict[
        str, Floats
    ] = {}  # for each variable: the samples, their errors, and the size of their terms
    for kernel, reads, writes in posterior:
        matrix, offset, root = kernel.form[:3]
        given, noise = _joined(tracks, reads), rng.standard_normal((_PROBES, root.shape[1])) @ root.T
        terms = (np.abs(given[0]) @ np.abs(matrix.T) + np.abs(offset) + np.abs(noise)).max(0)
        track = given @ matrix.T
        track[0] += offset + noise
        track[1] += 1e-16 * terms * rng.standard_normal(noise.shape)
        worst = max(worst, _relative(track[1], terms))
        if worst > 1 or not terms.max(initial=0.0) < roots.LARGEST:
            return np.inf
        track *= np.abs(track[0]).max(0) > _CANCELLED * terms
        track[2] = terms
        tracks.update((variable, track[..., span]) for variable, span in zip(writes, spans(kernel.cod)))
    for kernel, reads, writes in model:
        if _is_noiseless(kernel):
            worst = max(worst, _miss(kernel, _joined(tracks, reads), _joined(tracks, writes)))
    return worst


def _joined(tracks: Mapping[str, Floats], variables: Sequence[str]) -> Floats:
    return np.concatenate([np.empty((3, _PROBES, 0)), *(tracks[variable] for variable in variables)], 2)


def _relative(errors: Floats, terms: Floats) -> float:
    return float((np.abs(errors) / np.where(terms > 0, terms, np.inf)).max(initial=0.0))


def _miss(kernel: Any, given: Floats, drawn: Floats) -> float:
    """What is left of a box's residual once its noise has explained all that it can."""
    matrix, offset, root = kernel.form[:3]
    terms = given[2, 0] @ np.abs(matrix.T) + np.abs(offset) + drawn[2, 0] + roots.norms(root)
    scale = np.where(terms > 0, terms, 1.0)
    residual, directions = (drawn[0] - given[0] @ matrix.T - offset) / scale, root / scale[:, None]
    basis = np.linalg.qr(directions)[0] if root.size else directions
    return float(np.abs(residual - residual @ basis @ basis.T).max(initial=0.0))


def carried(errors: Floats | None, state: Any, kernel: Any, result: Any, prior: Any) -> Floats | None:
    """A root of the rounding errors of ``result``, which is ``state >> kernel``, from that of the state's.

    None if they spoil it. ``prior`` is what was known of the result before.
    """
    own = np.diag(_STEP * (np.abs(state.form.offset) + state.std))
    errors = kernel.form.matrix @ (own if errors is None else np.hstack([errors, own]))
    bearable = 1e-6 * np.minimum(result.std, prior.std) + 1e-10 * (prior.std + np.abs(prior.form.offset))
    return np.transpose(np.linalg.qr(errors.T, "r")) if (roots.norms(errors) <= bearable).all() else None
