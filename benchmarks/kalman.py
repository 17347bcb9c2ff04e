"""Kalman smoothing, with its log evidence, against statsmodels and dynamax."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import bayeslens as bl
from bayeslens import gauss
from benchmarks.harness import Row, compare

LENGTHS = {1: 50_000, 2: 50_000, 4: 20_000, 8: 10_000, 16: 5000, 32: 3000, 64: 1000}
"""The steps for each dimension."""


class Case(NamedTuple):
    """``x' = F x + N(0, Q)`` and ``y = H x + N(0, R)``, from a standard normal start."""

    F: Any
    Q: Any
    H: Any
    R: Any
    y: Any


def random_case(dimension: int, steps: int, gaps: float) -> Case:
    """Dense matrices, and as many readings as states. A gap is a step with no reading."""
    rng = np.random.default_rng(dimension)
    F, H, q, r = rng.normal(size=(4, dimension, dimension)) / np.sqrt(dimension)
    F *= 0.9 / np.abs(np.linalg.eigvals(F)).max()
    y = rng.normal(size=(steps, dimension))
    y[rng.random(steps) < gaps] = np.nan
    return Case(F, q @ q.T + 0.1 * np.eye(dimension), H, r @ r.T + 0.5 * np.eye(dimension), y)


def ours(case: Case) -> Callable[[], Any]:
    start = gauss.state(np.zeros(len(case.F)), 1)
    chain = bl.hidden_markov(start, gauss.kernel(case.F, case.Q), gauss.kernel(case.H, case.R))

    def smooth() -> Any:
        path = chain.given(case.y)
        return path.smoothed.mean, path.smoothed.cov, path.log_evidence

    return smooth


def statsmodels(case: Case) -> Callable[[], Any]:
    """It is asked for the states' moments alone, and reuses converged covariances as it does by default."""
    from statsmodels.tsa.statespace import kalman_smoother

    n = len(case.F)
    smoother = kalman_smoother.KalmanSmoother(
        n, n, transition=case.F, selection=np.eye(n), state_cov=case.Q, design=case.H, obs_cov=case.R
    )
    smoother.bind(case.y)
    smoother.initialize_known(np.zeros(n), np.eye(n))
    smoother.set_smoother_output(kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV)

    def smooth() -> Any:
        result = smoother.smooth()
        return result.smoothed_state.T, np.moveaxis(result.smoothed_state_cov, 2, 0), result.llf_obs.sum()

    return smooth


def dynamax(case: Case) -> Callable[[], Any]:
    """It has no gaps, so a gap is a reading of 0 through a zero matrix, whose density is taken off again."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.linear_gaussian_ssm import inference

    n, seen = len(case.F), ~np.isnan(case.y[:, 0])
    H = case.H if seen.all() else case.H * seen[:, None, None]
    parameters = inference.make_lgssm_params(
        *map(jax.numpy.asarray, (np.zeros(n), np.eye(n), case.F, case.Q, H, case.R))
    )
    y, extra = jax.numpy.nan_to_num(case.y), (~seen).sum() * np.linalg.slogdet(2 * np.pi * case.R)[1] / 2
    smoother = jax.jit(inference.lgssm_smoother)

    def smooth() -> Any:
        result = jax.block_until_ready(smoother(parameters, y))
        return result.smoothed_means, result.smoothed_covariances, float(result.marginal_loglik) + extra

    return smooth


def _online(dimension: int, steps: int) -> Row:
    from filterpy.kalman import KalmanFilter

    case = random_case(dimension, steps, 0.0)
    start = gauss.state(np.zeros(dimension), 1)
    chain = bl.hidden_markov(start, gauss.kernel(case.F, case.Q), gauss.kernel(case.H, case.R))

    def mine() -> Any:
        online = chain.online()
        return [online.update(y).mean for y in case.y]

    def theirs() -> Any:
        peer, means = KalmanFilter(dimension, dimension), []
        peer.F, peer.Q, peer.H, peer.R = case[:4]
        for t, y in enumerate(case.y):
            if t:
                peer.predict()
            peer.update(y)
            means.append(peer.x[:, 0])
        return means

    name = f"dimension {dimension}, {steps} steps"
    return compare("online Kalman filter", name, mine, {"filterpy": theirs}, check, 2)


def check(answer: Any, theirs: Any) -> None:
    """The tolerance is the peers': dynamax adds 1e-9 to covariances, and statsmodels stops them early."""
    for mine, other in zip(answer, theirs):
        np.testing.assert_allclose(mine, other, rtol=1e-6, atol=1e-6)


def rows(quick: bool) -> Iterator[Row]:
    lengths = {2: 1000, 8: 1000} if quick else LENGTHS
    ours(random_case(2, 10_000, 0.1))()  # long enough to load the compiled sweeps
    for gaps, job in ((0.1, "Kalman smoothing, 10% gaps"), (0.0, "Kalman smoothing, no gaps")):
        for dimension, steps in lengths.items():
            case = random_case(dimension, steps if gaps else 2 * steps, gaps)
            peers = {"statsmodels": statsmodels(case), "dynamax": dynamax(case)}
            name = f"dimension {dimension}, {len(case.y)} steps"
            yield compare(job, name, ours(case), peers, check, 2 if gaps else 10)
    for dimension in (2,) if quick else (2, 16):
        yield _online(dimension, 1000)
