"""The unscented lens: fit an affine kernel to the map at the prior's sigma points, and invert that."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import lapack

from bayeslens.errors import InvalidKernel
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.kernels import make
from bayeslens.functors.gauss.roots import LOG_TWO_PI
from bayeslens.inversion.approximate.nonlinear_maps import (
    Nonlinear,
    SigmaPoints,
    as_nonlinear,
    is_plainly_full,
    standard,
    triangular,
)
from bayeslens.inversion.lenses import Lens
from bayeslens.inversion.losses import log_evidence
from bayeslens.inversion.supports import SupportedKernel


def unscented(arrow: Any, alpha: float = 1.0, beta: float = 2.0, kappa: float = 0.0, name: str = "f") -> Lens:
    """The unscented lens of a nonlinear map or a Gaussian kernel. Along a chain it is the unscented filter.

    ``alpha``, ``beta`` and ``kappa`` are those of Van der Merwe's scaled sigma points, which lie along
    the columns of the prior's Cholesky factor.
    """
    given = as_nonlinear(arrow, "The unscented lens")
    n = sum(given.dom)
    are_finite = all(isinstance(value, Real) and math.isfinite(value) for value in (alpha, beta, kappa))
    if not (are_finite and alpha > 0 and n + kappa > 0 and beta + alpha**2 * kappa / n >= 0):
        raise InvalidKernel(
            f"Sigma points need alpha > 0, kappa > -{n} and beta + alpha² kappa / {n} ≥ 0, or else a "
            f"variance can be negative. These are {alpha!r}, {beta!r} and {kappa!r}. Try beta=2."
        )
    fitted = given.pushed_by(SigmaPoints(alpha, beta, kappa).regression)

    return Lens.of_estimator(
        fitted if arrow is given else arrow, partial(_inverse, fitted), partial(_update, fitted), name
    )


def _inverse(fitted: Nonlinear, prior: Any) -> SupportedKernel:
    """Invert the fitted kernel on the prior's sources, and go from those to the input."""
    sources = standard(sum(fitted.dom))
    spaces = fitted.dom, fitted.cod
    inputs, outputs = (make(sources.cod, cod, form) for cod, form in zip(spaces, fitted.linearised(prior)))
    return SupportedKernel([outputs.inverse_at(sources) >> inputs], sources >> outputs, None)


def _update(fitted: Nonlinear, prior: Any, observation: Any) -> tuple[Any, float]:
    """The same at one observation, by one QR factorisation of the joint root if its rank is plainly full."""
    inputs, outputs = fitted.linearised(prior)
    seen = len(outputs.offset)
    root = np.zeros((seen + (size := len(inputs.offset)), size + outputs.root.shape[1]))
    root[:seen, :size], root[:seen, size:], root[seen:, :size] = outputs.matrix, outputs.root, inputs.matrix
    joint = triangular(root)
    if not is_plainly_full(joint):
        inverse = _inverse(fitted, prior)
        return inverse(observation), log_evidence(inverse.source, observation)
    miss = fitted.category.point(fitted.cod, observation).form.offset - outputs.offset
    sources = lapack.dtrtrs(joint[:seen, :seen], miss, lower=1)[0]
    posterior = Affine.of(inputs.root, inputs.offset + joint[seen:, :seen].dot(sources), joint[seen:, seen:])
    volume = sum([math.log(abs(pivot)) for pivot in joint.diagonal()[:seen].tolist()])
    return make((), fitted.dom, posterior), float(-(sources @ sources + seen * LOG_TWO_PI) / 2 - volume)
