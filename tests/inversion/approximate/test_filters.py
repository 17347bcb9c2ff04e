"""Approximate filters are the generic filter with approximate lenses."""

from contextlib import suppress

import numpy as np
import pytest

import bayeslens as bl
from bayeslens import finstoch, gauss
from bayeslens.inversion import approximate

approx = pytest.approx
MOTION, SENSOR = np.diag([0.01, 0.01, 0.02, 0.001]), np.diag([0.25, 1e-3])


def turn(x):
    """A vehicle at (x, y), with a speed and a heading that drifts left."""
    return np.array([x[0] + x[2] * np.cos(x[3]), x[1] + x[2] * np.sin(x[3]), x[2], x[3] + 0.02])


def radar(x):
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])


@pytest.mark.parametrize("points", [(1.0, 2.0, 0.0), (0.1, 2.0, -1.0), (1.0, 0.0, 1.0)])
def test_the_unscented_filter_and_smoother_agree_with_filterpy(points):
    kalman = pytest.importorskip("filterpy.kalman")
    rng, x, readings = np.random.default_rng(0), np.array([20.0, 5, 1, 0.3]), []
    for _ in range(40):
        x = rng.multivariate_normal(turn(x), MOTION)
        readings.append(rng.multivariate_normal(radar(x), SENSOR))
    start = gauss.state([19, 6, 0.8, 0.2], np.diag([4, 4, 0.3, 0.1]) + 0.05)
    transition = approximate.unscented(approximate.nonlinear(turn, MOTION), *points)
    emission = approximate.unscented(approximate.nonlinear(radar, SENSOR, inputs=4), *points)
    path = bl.hidden_markov(transition.push(start), transition, emission).given(readings)

    sigma_points = kalman.MerweScaledSigmaPoints(4, *points)
    peer = kalman.UnscentedKalmanFilter(4, 2, 1.0, radar, lambda x, dt: turn(x), sigma_points)
    peer.x, peer.P, peer.Q, peer.R = start.mean, start.cov, MOTION, SENSOR
    means, covs, log_evidence = [], [], 0.0
    for reading in readings:
        peer.predict()
        peer.sigmas_f = sigma_points.sigma_points(peer.x, peer.P)  # some releases keep the stale points
        peer.update(reading)
        means.append(peer.x.copy())
        covs.append(peer.P.copy())
        log_evidence += peer.log_likelihood
    smoothed = peer.rts_smoother(np.array(means), np.array(covs))
    for ours, (mean, cov, *_) in ((path.filtered, (means, covs)), (path.smoothed, smoothed)):
        assert ours.mean == approx(np.array(mean), abs=1e-9) and ours.cov == approx(np.array(cov), abs=1e-9)
    assert path.log_evidence == approx(log_evidence, abs=1e-8)


def linear_chain(variance=2.0):
    start = gauss.state([0, 1], variance)
    transition, emission = gauss.kernel([[1, 0.5], [0, 0.8]], [0.2, 0.3]), gauss.kernel([1, 0], 0.7)
    readings = [0.3, 1.1, None, 1.4, 2.9, 2.2, 3.5, None, 3.1, 4.0]
    return start, transition, emission, readings


@pytest.mark.parametrize("variance", [2.0, 1e12, 0.0])
@pytest.mark.parametrize("make", [approximate.unscented, approximate.laplace])
def test_on_a_linear_chain_gaussian_approximations_are_kalmans_filter(make, variance):
    start, transition, emission, readings = linear_chain(variance)
    exact = bl.hidden_markov(start, transition, emission).given(readings)
    path = bl.hidden_markov(start, make(transition), make(emission)).given(readings)
    for ours, theirs in ((path.filtered, exact.filtered), (path.smoothed, exact.smoothed)):
        assert ours.mean == approx(theirs.mean, rel=1e-6, abs=1e-6)
        assert ours.cov == approx(theirs.cov, rel=1e-6, abs=1e-6)
    assert path.log_evidence == approx(exact.log_evidence, abs=1e-6)


def test_the_particle_filter_and_smoother_approach_kalmans():
    start, transition, emission, readings = linear_chain()
    exact = bl.hidden_markov(start, transition, emission).given(readings)

    def particles(count):
        lenses = (approximate.importance(kernel, count, seed=0) for kernel in (transition, emission))
        return bl.hidden_markov(start, *lenses).given(readings)

    path = particles(100_000)
    assert path.filtered.mean == approx(exact.filtered.mean, abs=0.025)
    assert path.filtered.cov == approx(exact.filtered.cov, abs=0.04)
    assert path.log_evidence == approx(exact.log_evidence, abs=0.04)
    assert min(state.effective_sample_size for state in path.filtered) > 20_000
    assert particles(2000).smoothed.mean == approx(exact.smoothed.mean, abs=0.15)


def test_the_particle_filters_estimate_of_the_evidence_is_unbiased():
    start, transition, emission, readings = linear_chain()
    exact, ratios = bl.hidden_markov(start, transition, emission).given(readings[:5]).log_evidence, []
    for seed in range(200):
        lenses = (approximate.importance(kernel, 30, seed) for kernel in (transition, emission))
        ratios.append(np.exp(bl.hidden_markov(start, *lenses).given(readings[:5]).log_evidence - exact))
    assert abs(np.mean(ratios) - 1) < 3 * np.std(ratios) / np.sqrt(200) < 0.2


def test_the_finite_particle_filter_approaches_the_forward_algorithm():
    start, transition = finstoch.state([0.5, 0.5]), finstoch.kernel([[0.7, 0.3], [0.3, 0.7]])
    emission, seen = finstoch.kernel([[0.9, 0.1], [0.2, 0.8]]), [0, 0, 1, 0, 0]
    exact = bl.hidden_markov(start, transition, emission).given(seen)
    path = bl.hidden_markov(start, transition, approximate.importance(emission, 10**6)).given(seen)
    assert path.filtered.probabilities == approx(exact.filtered.probabilities, abs=2e-3)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(
    "matrix", [[[0.5, 0.4], [0.4, 0.5]], [[0.9, 0.3], [0.2, 0.5]], [[0.7, 0.1], [0.3, 0.2]]]
)
def test_smoothing_a_noiseless_contraction_is_right_or_refused(matrix, level):
    parts = gauss.state([level] * 2, 1), gauss.kernel(matrix, 0, offset=[level] * 2), gauss.kernel([1, 0], 1)
    exact, answered = bl.hidden_markov(*parts), []
    chain = bl.hidden_markov(parts[0], *map(approximate.unscented, parts[1:]))
    for length in (3, 6, 10, 15, 20, 40):
        with suppress(bl.Unreliable):
            ours, expected = (model.given(np.full(length, level)).smoothed for model in (chain, exact))
            assert ours.mean == approx(expected.mean, abs=1e-6) and ours.cov == approx(expected.cov, abs=1e-6)
            answered.append(length)
    assert answered[:2] == [3, 6]
