import json
import math
import tracemalloc
from fractions import Fraction
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import bayeslens as bl
from bayeslens.inversion import reversal
from bayeslens.inversion.compiled import engine, large
from bayeslens.inversion.compiled.flat import network_of
from bayeslens.inversion.evidence import check_evidence
from tests.random_models import brute_force, random_evidence, random_model, seeds, worlds

NETWORKS = [
    *("alarm", "andes", "asia", "barley", "cancer", "child", "diabetes", "hailfinder", "hepar2"),
    *("link", "mildew", "munin", "munin1", "munin2", "pathfinder", "pigs", "sachs", "survey"),
]
ENGINES = pytest.mark.parametrize("solver", [engine, reversal], ids=["compiled", "generic"])


def from_graph(graph, rng, outcomes=2):
    return bl.network(
        {
            str(v): (
                outcomes,
                [str(p) for p in graph.pred[v]],
                rng.dirichlet([1] * outcomes, outcomes ** len(graph.pred[v])),
            )
            for v in graph
        }
    )


def grid(side):
    return nx.DiGraph(list(nx.grid_2d_graph(side, side).edges))


@settings(max_examples=150)
@given(seeds)
def test_the_compiled_path_equals_brute_force(rng):
    model = varied_model(rng, inputs=int(rng.integers(2)))
    values = random_evidence(rng, model, 0.25)
    evidence = check_evidence(model, values)
    hidden = [v for v in model.variables if v not in values]
    total, joint = brute_force(model, values, hidden)
    log_evidence, marginals = engine.solve(model, evidence, None)
    mode = engine.mode(model, evidence)
    if not total:
        assert log_evidence == engine.solve(model, evidence, ()).log_evidence == -math.inf and mode is None
        return
    assert log_evidence == pytest.approx(math.log(total), abs=1e-12)
    assert float(joint[tuple(mode.values())]) == pytest.approx(float(max(joint.values())), rel=1e-12)
    assert list(marginals) == hidden
    for k, variable in enumerate(hidden):
        expected = [float(sum(p for key, p in joint.items() if key[k] == o)) for o in model.space(variable)]
        for found in (marginals, engine.solve(model, evidence, [variable]).marginals):
            np.testing.assert_allclose(found[variable].probabilities, expected, rtol=1e-12)


def varied_model(rng, **options):
    """A random model, for which the compiled path is steered down one of its branches."""
    model = random_model(rng, boxes=7, exact=False, **options)
    network = network_of(model)
    network.is_sparse, network.needs_logs = bool(rng.integers(2)), rng.random() < 0.3
    network.is_tiny &= rng.random() < 0.3
    return model


@settings(max_examples=200)
@given(seeds)
def test_likelihoods_joints_and_lone_marginals_equal_brute_force(rng):
    model = varied_model(rng, zeros=rng.choice([0, 0.05, 0.3]))
    values = random_evidence(rng, model, 0.25)
    hidden = [v for v in model.variables if v not in values]
    soft = {
        v: {outcome: 3 * rng.random() * (rng.random() < 0.9) for outcome in model.space(v)}
        for v in hidden
        if rng.random() < 0.25
    }
    evidence = check_evidence(model, values | {v: bl.likelihood(numbers) for v, numbers in soft.items()})
    weighed = [(w, float(p) * math.prod(soft[v][w[v]] for v in soft)) for w, p in worlds(model, values)]
    total, some = sum(p for _, p in weighed), rng.permutation(hidden)[:3].tolist()
    if not total:
        assert all(engine.solve(model, evidence, [v], alone=True).log_evidence == -math.inf for v in hidden)
        assert engine.mode(model, evidence) is None
        assert not some or engine.joint(model, evidence, some) is None
        return

    def expected(*variables):
        keys = product(*map(model.space, variables))
        return [sum(p for w, p in weighed if tuple(w[v] for v in variables) == key) / total for key in keys]

    log_evidence, marginals = engine.solve(model, evidence, None)
    assert log_evidence == pytest.approx(math.log(total), abs=1e-12)
    for v in hidden:
        for found in (marginals, engine.solve(model, evidence, [v], alone=True).marginals):
            np.testing.assert_allclose(found[v].probabilities, expected(v), rtol=1e-12)
    if some:
        np.testing.assert_allclose(engine.joint(model, evidence, some).table[0], expected(*some), rtol=1e-12)
    mode = engine.mode(model, evidence) | values
    assert next(p for w, p in weighed if w == mode) == pytest.approx(max(p for _, p in weighed), rel=1e-12)


def test_the_log_evidence_is_whole_after_a_marginal_that_needed_only_a_part():
    model = from_graph(nx.path_graph(40, nx.DiGraph), np.random.default_rng(0))
    bl.compile_now()
    posterior = model.given({"10": 0, "20": 1, "30": 0})
    generic = reversal.solve(model, posterior._evidence, ["15"])
    assert posterior["15"] == generic.marginals["15"]
    assert posterior.log_evidence == pytest.approx(generic.log_evidence, rel=1e-12)


def test_a_joint_state_keeps_entries_too_small_for_floats():
    bl.compile_now()
    joint = coins(501).given({f"flip{k}": "H" for k in range(500)}).joint("flip500", "coin")
    expected = np.log([[0.9, 0.1], [0.1, 0.9]]) + np.array([0, -500 * math.log(9)])
    np.testing.assert_allclose(joint.log_probabilities, expected, rtol=1e-12)


@given(seeds)
def test_jeffreys_update_by_ratios_equals_that_of_its_network(rng):
    model = varied_model(rng)
    bl.compile_now()
    before = model.given()[variable := str(rng.choice(model.variables))]
    weights = rng.random(len(before.outcomes)) * (before.probabilities > 0)
    posterior = model.given({variable: bl.jeffrey(weights / weights.sum())})
    nothing = check_evidence(posterior.model, {})
    assert dict(posterior.marginals()) == dict(reversal.solve(posterior.model, nothing, None).marginals)


@pytest.mark.parametrize(("side", "outcomes"), [(4, 12), (11, 2)])
def test_wide_networks_equal_the_generic_driver(side, outcomes, monkeypatch):
    monkeypatch.setattr(large, "LARGE", 256)
    model = from_graph(grid(side), np.random.default_rng(side), outcomes)
    evidence = check_evidence(model, {model.variables[-1]: 1})
    assert dict(engine.solve(model, evidence, None).marginals) == dict(
        reversal.solve(model, evidence, None).marginals
    )


def test_sinks_that_together_are_too_wide_are_answered_one_by_one():
    rng = np.random.default_rng(0)
    graph = nx.DiGraph((root, f"sink{k}") for k in range(300) for root in rng.choice(80, 4, replace=False))
    model, bl_evidence = from_graph(graph, rng), {"sink0": 0}
    evidence = check_evidence(model, bl_evidence)
    marginals = engine.solve(model, evidence, None).marginals
    for variable in ("sink7", "sink299", model.parents("sink0")[0]):
        assert marginals[variable] == reversal.solve(model, evidence, [variable]).marginals[variable]


@pytest.mark.parametrize("name", NETWORKS)
def test_reference_networks(name, reference):
    model = bl.read(reference / "networks" / f"{name}.bif.gz")
    bl.compile_now()
    for case in json.loads((reference / "network-answers" / f"{name}.json").read_text())["cases"]:
        tracemalloc.start()
        posterior = model.given(case["evidence"])
        marginals = posterior.marginals()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1e9
        assert posterior.log_evidence == pytest.approx(case["log_evidence"], abs=1e-9)
        for variable, expected in case["marginals"].items():
            assert dict(marginals[variable]) == pytest.approx(expected, abs=1e-9)
            assert dict(model.given(case["evidence"])[variable]) == pytest.approx(expected, abs=1e-9)
    best = posterior.most_probable() | case["evidence"]
    peak = model.given(best).log_evidence
    samples = posterior.sample(5, seed=0)
    assert all(
        model.given({v: x[k] for v, x in samples.items()}).log_evidence <= peak + 1e-9 for k in range(5)
    )
    if len(model.variables) < 250 and name != "munin1":  # the generic driver is slow on the rest
        generic = model.category.mode(
            reversal.factors(reversal.Reversal(model, posterior._evidence).network(True))
        )
        assert model.given(generic | case["evidence"]).log_evidence == pytest.approx(peak, abs=1e-9)


def coins(count):
    flips = {f"flip{k}": (["H", "T"], ["coin"], [[0.9, 0.1], [0.1, 0.9]]) for k in range(count)}
    return bl.network({"coin": (["a", "b"], [0.5, 0.5]), **flips})


@ENGINES
def test_thousands_of_observations_do_not_underflow(solver):
    model = coins(2001)
    values = {f"flip{k}": "HT"[k >= 1000] for k in range(2000)}
    log_evidence, marginals = solver.solve(model, check_evidence(model, values), None)
    assert log_evidence == pytest.approx(1000 * math.log(0.09), rel=1e-12)
    assert marginals["coin"].probabilities == pytest.approx([0.5, 0.5], abs=1e-10)


@ENGINES
def test_a_tiny_posterior_probability_stays_in_the_support(solver):
    model = coins(500)
    coin = solver.solve(model, check_evidence(model, {f"flip{k}": "H" for k in range(500)}), None).marginals[
        "coin"
    ]
    assert list(coin.support) == ["a", "b"]
    assert coin.log_probabilities[1] == pytest.approx(-500 * math.log(9), rel=1e-12)


@ENGINES
def test_an_entry_too_small_for_a_float_is_not_taken_for_a_zero(solver):
    model = coins(1000)
    values = {"coin": bl.likelihood([1e200, 1e-200])} | {f"flip{k}": "T" for k in range(1000)}
    log_evidence, marginals = solver.solve(model, check_evidence(model, values), None)
    assert marginals["coin"]["b"] == pytest.approx(1)
    assert log_evidence == pytest.approx(math.log(0.5e-200) + 1000 * math.log(0.9))


def test_a_conflict_is_found_among_thousands_of_observations_far_from_the_query():
    variables = {"x0": (2, [0.5, 0.5])} | {f"x{k}": (2, [f"x{k - 1}"], np.eye(2)) for k in range(1, 2000)}
    model = bl.network(variables | {"apart": (2, [0.5, 0.5])})
    values = {f"x{k}": int(k > 1500) for k in range(0, 2000, 2)}
    with pytest.raises(bl.ImpossibleEvidence) as caught:
        model.given(values)["apart"]
    assert sorted(caught.value.conflict.values()) == [0, 1]


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_ten_thousand_boxes_meet_no_recursion_limit(shape):
    X = bl.Ty("X")
    start, step = bl.Box("start", bl.Ty(), X), bl.Box("step", X, X)
    layer = step if shape == "chain" else bl.Copy(X) >> X @ (step >> bl.Discard(X))
    diagram = start
    for _ in range(10_000):
        diagram = diagram >> layer
    matrix = np.array([[0.9999, 0.0001], [0.0002, 0.9998]])
    model = bl.Model(diagram, bl.finstoch.Functor({X: 2}, {start: [0.5, 0.5], step: matrix}))
    column = np.linalg.matrix_power(matrix, 10_000 if shape == "chain" else 1)[:, 0]
    marginals = model.given(X10000=0).marginals()
    assert marginals["start"].probabilities == pytest.approx(column / column.sum(), abs=1e-10)


@pytest.mark.parametrize("number", [float, Fraction])
def test_a_job_too_large_is_refused_with_its_size_before_memory_is_taken(number):
    graph = grid(45)
    rows = {v: [[number(1) / 3, number(2) / 3]] * 2 ** len(graph.pred[v]) for v in graph}
    model = bl.network({str(v): (2, [str(p) for p in graph.pred[v]], rows[v]) for v in graph})
    with pytest.raises(bl.TooLarge, match=r"at least [\d.e+]+ GB.*approximate"):
        model.given({"(44, 44)": 0}).marginals()
