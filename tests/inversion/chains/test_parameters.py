import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslens as bl
from bayeslens import finstoch, giry
from bayeslens.inversion.chains.dirichlet import dirichlet
from tests.inversion.chains.finite_chains import exact_rows, marginals, path_weights

STICKY, FAIR = [["9/10", "1/10"], ["1/5", "4/5"]], [["1/2", "1/2"]] * 2
START, PRIOR = finstoch.uniform(2), finstoch.state(["3/10", "7/10"])
WIRED = [[STICKY[s], FAIR[s]] for s in range(2)]
CHAIN = bl.markov_chain(START, finstoch.kernel(WIRED), parameter=PRIOR)


@pytest.mark.parametrize(
    "transition",
    [
        finstoch.kernel(WIRED),
        finstoch.kernel([row for rows in WIRED for row in rows]),
        [finstoch.kernel(WIRED)] * 3,
        {0: finstoch.kernel(STICKY), 1: finstoch.kernel(FAIR)},
        lambda theta: [STICKY, FAIR][theta],
    ],
)
def test_the_prior_counts_once(transition):
    chain = bl.markov_chain(START, transition, parameter=PRIOR)
    assert chain.given([0, 0, 1, 1]).parameter[0] == Fraction(216, 1091)
    assert chain.to_floats().given([0, 0, 1, 1]).parameter[0] == pytest.approx(216 / 1091, rel=1e-14)


def test_the_trace_is_figure_2_and_its_inverse_is_the_posterior():
    trace = CHAIN.trace(4)
    assert (trace.wiring.dom, trace.wiring.cod) == (("Θ",), ("S",) * 4)
    assert [node.box.name for node in trace.wiring.nodes] == ["s", "t", "t", "t"]
    assert bl.invert(trace).backward(PRIOR)((0, 0, 1, 1))[0] == Fraction(216, 1091)
    assert CHAIN.trace(1).wiring.dom == ("Θ",)


@pytest.mark.parametrize("floats", [False, True])
def test_history_and_prediction(floats):
    path = (CHAIN.to_floats() if floats else CHAIN).given([0, 0, 1, 1])
    assert list(path.history) == [CHAIN.given([0, 0, 1, 1][:n]).parameter for n in range(1, 5)]
    assert path.prediction[1] == pytest.approx((216 * 0.8 + 875 * 0.5) / 1091)
    assert path.log_evidence == pytest.approx(math.log(0.5 * (0.3 * 0.072 + 0.7 * 0.125)))


def test_a_parameter_revives_after_a_hundred_thousand_steps():
    chain = bl.markov_chain(START, lambda p: [[p, 1 - p]] * 2, parameter=finstoch.uniform([0.75, 0.25]))
    path = chain.given(np.repeat([0, 1], [50_001, 50_000]))
    assert path.parameter[0.25] == pytest.approx(0.5, rel=1e-9)
    assert path.history.log_probabilities[50_000, 1] == pytest.approx(-50_000 * math.log(3))
    assert_allclose(path.history.probabilities[-1], 0.5, rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("floats", [False, True])
def test_hidden_states_with_a_finite_parameter_agree_with_enumeration(seed, floats, finite_tier):
    rng = np.random.default_rng(seed)
    prior, starts = exact_rows(rng, 1, 3, 0)[0], exact_rows(rng, 3, 2)
    transitions, emissions = ([exact_rows(rng, 2, 2, zeros) for _ in range(3)] for zeros in (0.3, 0))
    parts = (dict(enumerate(part)) for part in (starts, transitions, emissions))
    chain = bl.hidden_markov(*parts, parameter=finstoch.state(prior))
    sequences = [[0, None, 1, 1], [1, 0], [1]]
    weights = [
        [path_weights(s, [t] * 3, [e] * 4, seen) for s, t, e in zip(starts, transitions, emissions)]
        for seen in sequences
    ]
    likelihoods = np.array([[sum(w.values()) for w in row] for row in weights])
    posterior = prior * likelihoods.prod(0)
    paths = (chain.to_floats() if floats else chain).given_many(sequences)
    assert paths.parameter == paths.history[-1] == finstoch.state(posterior / posterior.sum())
    assert paths.log_evidence == pytest.approx(math.log(posterior.sum()))
    for path, row, own in zip(paths, weights, likelihoods, strict=True):
        joint = {key: [w[key] * p for w, p in zip(row, posterior / own)] for key in row[0]}
        assert list(path.smoothed) == list(
            map(finstoch.state, marginals({k: sum(v) for k, v in joint.items()}, 2))
        )
        assert max(joint[tuple(path.most_probable())]) == pytest.approx(max(map(max, joint.values())))
        assert path.parameter == paths.parameter
    path, longer = chain.given([0, 1]), chain.given([0, 1, None, None])
    assert list(path.forecast(2)) == list(longer.smoothed[2:]) and path.prediction == longer.filtered[2]
    online = chain.online()
    assert [online.update(y) for y in (0, 1)] == list(path.filtered) and online.parameter == path.parameter
    assert_allclose(
        path.sample(4000, seed=0).mean(0), path.smoothed.probabilities[:, 1].astype(float), atol=0.04
    )


def test_a_fine_grid_gives_one_posterior_by_the_joint_chain_and_by_a_pass_for_each_value(finite_sweeps):
    grid = finstoch.uniform(np.linspace(0, 1, 301))
    chain = bl.hidden_markov(
        START, lambda p: [[p, 1 - p], [1 - p, p]], finstoch.kernel(STICKY), parameter=grid
    )
    path = chain.given(chain.at(grid.outcomes[250]).simulate(200, seed=0).observations)
    assert path.history[-1] == path.parameter


def test_gaps_and_log_likelihoods_work_with_a_parameter(finite_tier):
    expected = CHAIN.trace(3, closed=True).given(S0=0, S2=1)["Θ"]
    assert CHAIN.given([0, None, 1]).parameter == expected
    path = CHAIN.given(log_likelihoods=[[0, -np.inf], [0, 0], [-np.inf, 0]])
    assert path.parameter == path.history[-1] == expected


@pytest.mark.parametrize(
    "chain",
    [
        bl.markov_chain(START, {0: [[1, 0], [0, 1]], 1: [[1, 0], [1, 0]]}, parameter=PRIOR),
        bl.markov_chain(START, {0: np.eye(2), 1: [[1, 0], [1, 0]]}, parameter=PRIOR),
        bl.markov_chain(START, parameter=dirichlet([[1, 0], [1, 1]])),
        bl.markov_chain(START, lambda p: [[1, 0], [p, 1 - p]], parameter=giry.state(stats.uniform())),
    ],
)
def test_a_move_that_no_parameter_allows_names_its_step(chain):
    with pytest.raises(bl.ImpossibleEvidence, match="1 cannot occur at step 2 of sequence 1"):
        _ = chain.given_many([[1, 1], [0, 0, 1, 1]]).parameter
    online = chain.online()
    online.update(0)
    with pytest.raises(bl.ImpossibleEvidence, match="step 1"):
        online.update(1)
    online.update(0)
    assert online.log_evidence == pytest.approx(math.log(0.5))


@pytest.mark.parametrize(
    "transition",
    [
        lambda p: [[p, 1 - p], [1 - p, p]],
        giry.kernel(lambda s, p: {s: p, 1 - s: 1 - p}, dom=[[0, 1], (0, 1)], cod=[0, 1]),
    ],
)
def test_a_continuous_parameter_has_the_conjugate_posterior(transition):
    chain = bl.markov_chain(START, transition, parameter=giry.state(stats.beta(2, 3)))
    seen = np.cumsum(np.random.default_rng(0).random(5000) < 0.3) % 2
    stays = int((seen[1:] == seen[:-1]).sum())
    path, beta = chain.given(seen), stats.beta(2 + stays, 3 + 4999 - stays)
    assert (path.parameter.mean, path.parameter.std) == pytest.approx((beta.mean(), beta.std()), rel=1e-7)
    assert path.prediction[seen[-1]] == pytest.approx(beta.mean(), rel=1e-7)
    assert path.history[0].mean == pytest.approx(0.4)
    log_beta = math.lgamma(2 + stays) + math.lgamma(5002 - stays) - math.lgamma(5004)
    assert path.log_evidence == pytest.approx(math.log(0.5 * 12) + log_beta, rel=1e-10)


def test_a_continuous_parameter_works_with_hidden_states(finite_sweeps):
    noisy = finstoch.kernel([[0.9, 0.1], [0.1, 0.9]])
    chain = bl.hidden_markov(
        START, lambda p: [[p, 1 - p], [1 - p, p]], noisy, parameter=giry.state(stats.uniform())
    )
    # The likelihood of two equal symbols is in proportion to 0.82 p + 0.18 (1 - p).
    assert chain.given([0, 0]).parameter.mean == pytest.approx((0.82 / 3 + 0.18 / 6) / 0.5)
    with pytest.raises(bl.Unsupported, match="Fix Θ"):
        _ = chain.given([0, 0]).smoothed


@pytest.mark.parametrize("count", [-1, 2.5, "3"])
def test_dirichlet_rows_refuse_a_bad_number_of_samples(count):
    with pytest.raises(bl.InvalidEvidence, match="must be a whole number"):
        dirichlet([[1, 1], [1, 1]]).sample(count)


def test_dirichlet_rows_add_the_counts_and_match_polyas_urn():
    prior = dirichlet({"b": {"b": 1, "a": 2}, "a": {"b": 1, "a": "1/2"}})
    chain = bl.markov_chain(finstoch.uniform(["a", "b"]), parameter=prior)
    paths = chain.given_many(["aab", "bab"])
    assert paths.parameter.counts.tolist() == [[Fraction(3, 2), 3], [3, 1]]
    assert paths.log_evidence == pytest.approx(math.log(1 / 4 * (1 / 3) * (1 / 2.5) * (2 / 3) * (2 / 3.5)))
    assert paths[0].prediction["a"] == Fraction(3, 4) and paths.history[0] == chain.prior
    online = chain.online()
    for state in "aab":
        online.update(state)
    assert online.parameter == chain.given("aab").parameter and online.prediction["a"] == Fraction(2, 3)
    assert chain.simulate(5, seed=0).parameter.shape == (2, 2)
    with pytest.raises(bl.InvalidEvidence, match="step 1 is not seen"):
        chain.given(["a", None, "b"])


def test_credible_intervals_are_those_of_the_beta_marginals():
    low, high = dirichlet([[2, 3, 5], [0, 4, 0]]).interval(0.9)
    assert_allclose([low[0], high[0]], stats.beta([2, 3, 5], [8, 7, 5]).interval(0.9))
    assert low[1].tolist() == high[1].tolist() == [0, 1, 0]


@pytest.mark.parametrize("strength", [1e-3, 2e5, 1e15])
def test_dirichlet_evidence_is_precise_at_any_strength(strength):
    expected = sum(math.log((strength + k) / (4 * strength + k)) for k in range(7))
    assert dirichlet([[strength, 3 * strength]]).log_evidence([[7, 0]]) == pytest.approx(expected, rel=1e-9)


def test_a_list_of_kernels_is_not_mistaken_for_one_for_each_parameter():
    with pytest.raises(bl.TypeMismatch, match="each step, not for each θ"):
        bl.markov_chain(START, [finstoch.kernel(STICKY), finstoch.kernel(FAIR)], parameter=PRIOR)
    with pytest.raises(bl.TypeMismatch, match="θ alone"):
        bl.markov_chain(START, lambda s, theta: FAIR[s], parameter=PRIOR)
    with pytest.raises(bl.TypeMismatch, match="parameter="):
        bl.markov_chain(START, finstoch.kernel(WIRED))
