import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayeslens as bl
from bayeslens import gauss
from bayeslens.inversion import gauss_networks, reversal
from bayeslens.inversion.evidence import check_evidence
from bayeslens.inversion.gauss_networks import layout
from tests.functors.gauss.exact import Network, error

SEEDS = st.integers(0, 2**32)


def observed(seed, **options):
    rng = np.random.default_rng(seed)
    network = Network(rng, **options)
    return network, [name for name in network.rows if rng.random() < 0.4]


def worst(network, seen, solution):
    mean, cov, log_evidence = network.posterior(seen)
    errors = [network.error(state, [name], mean, cov) for name, state in solution.marginals.items()]
    return max([*errors, abs(solution.log_evidence - log_evidence)])


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"size": 10}, 1e-10),
        ({"size": 10, "singular": 0.9}, 1e-10),
        ({"size": 25, "reach": 2, "widest": 2}, 1e-10),
        ({"size": 7, "vague": 10**12}, 1e-7),
    ],
)
def test_box_reversal_agrees_with_exact_fractions_in_any_units(options, tolerance):
    for seed in range(25):
        network, seen = observed(seed, **options)
        evidence = check_evidence(network.model, network.evidence(seen))
        assert worst(network, seen, reversal.solve(network.model, evidence, None)) < tolerance


@pytest.mark.parametrize("options", [{"singular": 0}, {"singular": 0.6}, {"singular": 0, "widest": 1}])
def test_the_fast_path_is_exact_whenever_it_answers(options):
    answered = 0
    for seed in range(25):
        network, seen = observed(seed, size=8, **options)
        evidence = check_evidence(network.model, network.evidence(seen))
        hidden = [name for name in network.model.variables if name not in seen]
        for targets in (None, hidden[-1:], hidden[:2], ()):
            if solution := gauss_networks.solve(network.model, evidence, targets):
                answered += 1
                assert list(solution.marginals) == list(hidden if targets is None else targets)
                assert worst(network, seen, solution) < 1e-11
    assert answered > 50


@pytest.fixture
def only_sparse(monkeypatch):
    layout.SPARSE.load()
    monkeypatch.setattr(layout, "_LEAST_SPARSE", 0)
    monkeypatch.setattr(layout, "_MOST_DENSE", 0)


@pytest.mark.parametrize(
    ("options", "least"),
    [({"size": 8}, 20), ({"size": 25, "reach": 2, "widest": 2}, 20), ({"size": 7, "vague": 10**12}, 5)],
)
def test_the_sparse_path_is_exact_whenever_it_answers(only_sparse, options, least):
    answered = 0
    for seed in range(25):
        network, seen = observed(seed, singular=0, **options)
        evidence = check_evidence(network.model, network.evidence(seen))
        if solution := gauss_networks.solve(network.model, evidence, None):
            answered += 1
            assert worst(network, seen, solution) < 1e-10
    assert answered >= least


def test_a_long_network_equals_the_kalman_smoother():
    move, emit = gauss.kernel([[0.9, 0.3], [-0.2, 0.8]], [1, 0.1]), gauss.kernel([1, 2], 0.5, offset=3)
    chain = bl.hidden_markov(gauss.state([5, 0], 100), move, emit)
    readings = chain.simulate(2000, seed=0).observations[:, 0]
    readings[::3] = np.nan
    path, model = chain.given(readings), chain.trace(2000)
    posterior = model.given({f"O{t}": y for t, y in enumerate(readings) if t % 3})
    states = [posterior.marginals()[f"S{t}"] for t in range(2000)]
    assert isinstance(posterior.marginals(), gauss_networks.queries.Marginals)
    assert posterior.log_evidence == pytest.approx(path.log_evidence, rel=1e-12)
    assert np.array([state.mean for state in states]) == pytest.approx(path.smoothed.mean, abs=1e-11)
    assert np.array([state.cov for state in states]) == pytest.approx(path.smoothed.cov, abs=1e-11)


def test_a_joint_state_of_many_variables_is_the_exact_posterior():
    network, seen = observed(3, size=45, reach=3, widest=2, singular=0)
    (mean, cov, _), posterior = network.posterior(seen), network.model.given(network.evidence(seen))
    assert sum(posterior.joint(posterior.variables).cod) > 32
    assert network.error(posterior.joint(posterior.variables), posterior.variables, mean, cov) < 1e-10


@pytest.mark.parametrize("engine", ["dense", "sparse"])
@pytest.mark.parametrize("singular", [0, 0.3])
@pytest.mark.parametrize("present", [0.8, 1], ids=["gaps", "whole"])
def test_rows_equal_box_reversal(request, engine, singular, present):
    if engine == "sparse":
        request.getfixturevalue("only_sparse")
    for seed in range(6):
        network, seen = observed(seed, size=8, singular=singular)
        model, rng = network.model, np.random.default_rng(seed)
        draws = model.sample(12, rng)
        rows = [{v: draws[v][k].tolist() for v in seen if rng.random() < present} for k in range(12)]
        if not any(rows):
            continue
        result = model.given_rows(rows, model.variables)
        for k, row in enumerate(rows):
            log_evidence, marginals = reversal.solve(model, check_evidence(model, row), None)
            assert result.log_evidence[k] == pytest.approx(log_evidence, abs=1e-8)
            for v in model.variables:
                expected = marginals[v] if v in marginals else gauss.state(row[v], 0)
                assert gauss.state(result[v].mean[k], root=expected.root) == expected
                scale = np.outer(expected.std, expected.std)
                assert (np.abs(result[v].cov[k] - expected.cov) <= 1e-9 * scale).all()


def test_the_fast_path_declines_a_vague_prior():
    model = bl.network({"x": (1, gauss.state(0, 1e12)), "y": (1, ["x"], gauss.kernel(1, 1e-6))})
    assert gauss_networks.solve(model, check_evidence(model, {"y": 1.0}), None) is None
    assert model.given(y=1.0)["x"] == gauss.state(1, 1e-6)


@pytest.mark.parametrize(
    ("move", "emit"),
    [
        (gauss.kernel([[0.5, 1], [0, 0]], root=[[1], [0.6]]), gauss.kernel([1, 0], 0)),
        (gauss.kernel([[0.7, 0.2], [0.3, 0.6]], 0), gauss.kernel([1, 0], 1)),
        (gauss.kernel([[0.1, 3.1], [0.1, 0.1]], root=[[1], [0.9]]), gauss.kernel(np.eye(2), 0)),
    ],
)
def test_long_noiseless_chains_do_not_magnify_rounding(move, emit):
    start = gauss.state([0, 0], 1)
    boxes = {"x0": (2, start)} | {f"x{t}": (2, [f"x{t - 1}"], move) for t in range(1, 80)}
    model = bl.network(boxes | {f"y{t}": (sum(emit.cod), [f"x{t}"], emit) for t in range(80)})
    draw = model.given().sample(1, seed=0)
    values = {f"y{t}": draw[f"y{t}"][0] for t in range(80)}
    path, posterior = bl.hidden_markov(start, move, emit).given([*values.values()]), model.given(values)
    states = [posterior.marginals()[f"x{t}"] for t in range(80)]
    assert posterior.log_evidence == pytest.approx(path.log_evidence, abs=1e-9)
    assert np.array([state.mean for state in states]) == pytest.approx(path.smoothed.mean, abs=1e-9)
    assert np.array([state.cov for state in states]) == pytest.approx(path.smoothed.cov, abs=1e-9)
    modes = [posterior.most_probable()]
    if sum(emit.cod) == 1:
        log_evidence, marginals = reversal.solve(model, check_evidence(model, values), None)
        assert log_evidence == pytest.approx(path.log_evidence, abs=1e-9)
        assert marginals["x40"].cov == pytest.approx(path.smoothed.cov[40], abs=1e-9)
        modes += [posterior.model.given().most_probable(), {v: state.mean for v, state in marginals.items()}]
    else:  # every reading but the first is redundant, and neither order of reversal is stable
        with pytest.raises(bl.Unreliable, match="noiseless"):
            _ = posterior.model
    for mode in modes:
        assert np.array([mode[f"x{t}"] for t in range(80)]) == pytest.approx(path.smoothed.mean, abs=1e-9)
    assert posterior.joint("x40").mean == pytest.approx(path.smoothed.mean[40], abs=1e-9)
    assert model.given().marginals()["x0"] == start


@pytest.mark.parametrize("solve", [reversal.solve, gauss_networks.solve])
@pytest.mark.parametrize("name", ["ecoli70", "magic_niab"])
def test_published_networks_give_the_reference_answers(reference, name, solve):
    case = json.loads((reference / "cases" / f"{name}.json").read_text())
    model = bl.network(
        {
            v: (1, list(e["parents"]), gauss.kernel([*e["parents"].values()], e["variance"], e["intercept"]))
            for v, e in case["model"].items()
        }
    )
    for values, expected in zip(case["data"]["evidence"], case["expected"]):
        log_evidence, marginals = solve(model, check_evidence(model, values), None)
        states = [marginals[variable] for variable in expected["variables"]]
        assert log_evidence == pytest.approx(expected["loglik"], abs=1e-10)
        assert [state.mean[0] for state in states] == pytest.approx(expected["mean"], abs=1e-10)
        assert [state.cov[0, 0] for state in states] == pytest.approx(expected["variance"], rel=1e-10)
        joint = model.given(values).joint(*expected["variables"][:5])
        assert joint.cov == pytest.approx(np.array(expected["cov_first5"]), abs=1e-10)


@given(SEEDS)
def test_the_joint_the_mode_and_the_posterior_model_are_the_exact_posterior(seed):
    network, seen = observed(seed, size=5)
    (mean, cov, _), posterior = network.posterior(seen), network.model.given(network.evidence(seen))
    names = list(posterior.variables) or ["v0"]
    joint = posterior.joint(*names)
    assert network.error(joint, names, mean, cov) < 1e-10
    if posterior.variables:
        assert network.error(posterior.model.given().joint(*names), names, mean, cov) < 1e-10
        mode = np.hstack([posterior.most_probable()[name] for name in names])
        assert network.error(gauss.state(mode, root=joint.root), names, mean, cov) < 1e-10


def test_every_step_of_a_singular_derivation_preserves_the_meaning():
    for seed in range(8):
        network, seen = observed(seed, size=4)
        assert network.model.given(network.evidence(seen)).steps.check()


@pytest.fixture
def gauges():
    return bl.network(
        {
            "x": (1, gauss.state(1, 4)),
            "noisy": (1, ["x"], gauss.kernel(1, 4)),
            "exact": (1, ["x"], gauss.kernel(1, 0)),
            "double": (1, ["x"], gauss.kernel(2, 0, offset=1)),
        }
    )


def test_a_redundant_reading_adds_nothing_and_a_contrary_one_is_named(gauges):
    assert gauges.given(double=7, exact=3).log_evidence == pytest.approx(stats.norm.logpdf(3, 1, 2))
    with pytest.raises(bl.ImpossibleEvidence) as refusal:
        gauges.given(noisy=0, exact=3, double=7.000001)["x"]
    assert set(refusal.value.conflict) == {"exact", "double"}


def test_pearls_and_jeffreys_updates_have_their_closed_forms(gauges):
    pearl = gauges.given(noisy=bl.likelihood((5, 8)))
    assert pearl["x"] == gauss.state(2, 3)
    assert gauges.given(noisy=bl.likelihood((5, 8)), double=7, exact=3)["noisy"] == gauss.state(11 / 3, 8 / 3)
    assert pearl.log_evidence == pytest.approx(stats.norm.logpdf(5, 1, 4))
    assert gauges.given(noisy=bl.jeffrey(gauss.state(5, 8)))["x"] == gauss.state(3, 4)


def test_posterior_samples_have_the_posteriors_moments(gauges):
    samples = gauges.given(noisy=5).sample(40_000, seed=0)
    both = np.array([samples["x"], samples["double"]])
    assert error(both.mean(1), np.cov(both), np.array([3, 7]), np.array([[2, 4], [4, 8]])) < 0.03
    assert (samples["noisy"] == 5).all()


@pytest.mark.parametrize("value", ["high", [1, 2], math.nan, math.inf, None])
def test_a_misshapen_observation_names_its_variable(gauges, value):
    with pytest.raises(bl.InvalidEvidence, match="'noisy'"):
        gauges.given(noisy=value)


def test_a_value_too_far_out_for_floats_is_not_called_impossible(gauges):
    with pytest.raises(bl.TooLarge, match="standard deviations"):
        gauges.given(noisy=1e200)["x"]


def test_a_long_chain_contracts_with_a_narrow_root():
    step = gauss.kernel(1, 2)
    chain = {"x0": (1, gauss.state(0, 2))} | {f"x{k}": (1, [f"x{k - 1}"], step) for k in range(1, 1000)}
    model = bl.network(chain)
    end = model.functor(model.wiring)
    assert end == gauss.state(0, 2000)
    assert end.root.shape[1] <= 2


@pytest.mark.parametrize("level", [6.4e6, 1e12])
@pytest.mark.parametrize("surprise", [1, 1e9])
def test_the_sparse_path_keeps_its_accuracy_far_from_zero(only_sparse, level, surprise):
    walk = {f"x{k}": (1, [f"x{k - 1}"], gauss.kernel(1, 1e-4)) for k in range(1, 300)}
    model = bl.network({"x0": (1, gauss.state(level, 1)), **walk, "y": (1, ["x299"], gauss.kernel(1, 1))})
    posterior, variance = model.given(y=level + surprise), 2 + 299e-4
    assert posterior.log_evidence == pytest.approx(stats.norm.logpdf(surprise, 0, variance**0.5), rel=1e-12)
    assert posterior["x0"].mean[0] == pytest.approx(level + surprise / variance, rel=1e-13)


def test_rows_share_no_memory_with_their_table(gauges):
    readings = np.array([1.0, 5.0])
    result = gauges.given_rows({"noisy": readings}, ["noisy", "x"])
    readings[:] = 0
    assert result["noisy"].mean.tolist() == [[1], [5]]
    assert result.row(1)["x"] == gauss.state(3, 2)


def test_a_slope_between_distant_units_is_not_taken_for_zero():
    u = 1e78
    model = bl.network(
        {
            "a": (1, gauss.state(0, u**2)),
            "b": (1, ["a"], gauss.kernel(u**-2, u**-2)),
            "c": (1, ["b"], gauss.kernel(u**2, u**2)),
            "d": (1, ["a", "b", "c"], gauss.kernel([1 / u, u, 1 / u], 1)),
        }
    )
    assert model.given().joint("d") == gauss.state(0, 15)
