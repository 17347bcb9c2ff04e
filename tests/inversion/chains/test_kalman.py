import copy
import json
import tracemalloc

import numpy as np
import pytest
from gmpy2 import mpq

import bayeslens as bl
from bayeslens import gauss
from bayeslens.inversion.chains import kalman
from tests.functors.gauss.exact import error, exactly
from tests.inversion.chains.state_spaces import StateSpace


@pytest.fixture(params=["interpreted", "compiled"])
def tier(request, monkeypatch):
    module = kalman.TIER.load() if request.param == "compiled" else None
    monkeypatch.setattr(kalman.TIER, "after", lambda seconds: module)


@pytest.fixture
def compiled():
    kalman.TIER.load()


def worst(model):
    return max(model.errors(kalman.sweep(*model.arguments()), model.moments()))


def fixed(transition, noise, emission, blur, steps, start=1, **options):
    """A model from its matrices and roots, which starts at zero."""
    n, rng = len(transition), np.random.default_rng(0)
    parts = (
        [(exactly(matrix), exactly(np.zeros(len(matrix))), exactly(root))]
        for matrix, root in ((transition, noise), (emission, blur))
    )
    model = StateSpace(rng, (exactly(np.zeros(n)), exactly(np.eye(n))), *parts, steps, **options)
    model.start = model.start[0], model.start[1] * mpq(start)
    return model


@pytest.mark.parametrize(
    "name", ["nile", "nile_missing", "nile_tiny_units", "ssm_diffuse", "ssm_scales", "ssm_singular"]
)
def test_the_reference_series_give_their_moments(reference, tier, name):
    case = json.loads((reference / "cases" / f"{name}.json").read_text())
    numbers, expected = case["model"], {key: np.array(value) for key, value in case["expected"].items()}
    kernels = (gauss.kernel(numbers[matrix], numbers[cov]) for matrix, cov in ("FQ", "HR"))
    values = np.array([row or [None] for row in case["data"]["y"]], float)
    sweep = kalman.sweep(gauss.state(numbers["m0"], numbers["P0"]), *kernels, values)
    assert sweep.log_evidence == pytest.approx(expected["loglik"], abs=1e-10)
    assert error(*sweep[1:3], expected["filtered_mean"], expected["filtered_cov"]) < 1e-10
    assert error(*sweep[3:5], expected["smoothed_mean"], expected["smoothed_cov"]) < 1e-10


@pytest.mark.parametrize(
    "options",
    [{"kinds": 2}, {"singular": 0.7}, {"singular": 0.7, "kinds": 3, "vague": 10**6}, {"vague": 10**6}],
)
def test_random_models_agree_with_450_digits_in_any_units(tier, options):
    for seed in range(45):
        rng = np.random.default_rng(seed)
        n, m = rng.integers(1, 5, 2)
        assert worst(StateSpace.random(rng, n, m, 8, spread=8, gaps=0.1, holes=0.2, **options)) < 1e-8


@pytest.mark.parametrize(("n", "m"), [(8, 9), (9, 1), (2, 17), (17, 8)])
@pytest.mark.parametrize("singular", [0, 0.7])
def test_rows_of_several_vectors_agree_too(compiled, n, m, singular):
    assert worst(StateSpace.random(np.random.default_rng(n), n, m, 4, singular, spread=8, holes=0.2)) < 1e-8


@pytest.mark.parametrize(("n", "m"), [(5, 7), (12, 13), (23, 3), (6, 30), (41, 27)])
@pytest.mark.parametrize("sources", [1, 0.4], ids=["full noise", "singular noise"])
def test_panels_of_reflections_agree_with_single_ones_in_any_units(compiled, n, m, sources):
    rng = np.random.default_rng(n)
    units, readings = 10.0 ** rng.uniform(-6, 6, (n, 1)), 10.0 ** rng.uniform(-6, 6, (m, 1))
    matrix = rng.normal(size=(n, n)) / n**0.5 * (rng.random((n, 1)) < 0.8)
    move = gauss.kernel(units * matrix / units.T, root=units * rng.normal(size=(n, int(sources * n))))
    emit = gauss.kernel(readings * rng.normal(size=(m, n)) / units.T, readings[:, 0] ** 2)
    values = np.where(rng.random((12, m)) < 0.3, np.nan, rng.normal(size=(12, m)) * readings.T)
    series = kalman.Series(gauss.state(np.zeros(n), root=np.diagflat(units)), [move], [emit], values)
    ours, expected = kalman.TIER.load().sweep(series, True), kalman.INTERPRETED["sweep"](series, True)
    assert ours.log_evidence == pytest.approx(expected.log_evidence, rel=1e-12)
    assert error(*ours[1:3], *expected[1:3]) < 1e-10
    assert error(*ours[3:5], *expected[3:5]) < 1e-10


def test_a_moving_average_seen_without_noise_is_smoothed_stably(tier):
    """The usual smoother's gain here is 1/0.6, which magnifies rounding at each step back."""
    assert worst(fixed([[0.5, 1], [0, 0]], [[1], [0.6]], [[1, 0]], [[0]], 150)) < 1e-9


def test_a_contraction_without_noise_is_smoothed_stably(tier):
    assert worst(fixed([[0.7, 0.2], [0.3, 0.6]], [[0], [0]], [[1, 0]], [[1]], 150)) < 1e-9


def test_redundant_readings_keep_rounding_from_growing(tier):
    """Either coordinate alone would make an unstable filter."""
    assert worst(fixed([[0.1, 0.7], [-0.7, 0.1]], [[1], [0.3]], np.eye(2), np.zeros((2, 1)), 150)) < 1e-9
    assert worst(fixed([[0.1, 3.1], [0.1, 0.1]], [[1], [0.9]], np.eye(2), np.zeros((2, 1)), 150)) < 1e-9


def test_a_vague_direction_that_is_never_seen_does_not_spoil_what_is_seen(tier):
    """That direction itself can move by the roundoff times 1e6 / 0.01 at each of the 40 steps."""
    model = fixed(np.eye(2), 0.01 * np.eye(2), [[1, 0.3]], [[0.01]], 40, start=10**6)
    sweep, moments = kalman.sweep(*model.arguments()), model.moments()
    assert sweep.log_evidence == pytest.approx(moments[0], abs=1e-11)
    assert sweep.smoothed_mean @ [1, 0.3] == pytest.approx(moments[3] @ [1, 0.3], abs=1e-13)
    assert max(model.errors(sweep, moments)) < 40 * 1e8 * np.finfo(float).eps


@pytest.mark.parametrize("noise", [1, 0.05])
def test_reusing_converged_covariances_costs_no_accuracy(compiled, noise):
    model = fixed([[0.9, 0.3], [-0.2, 0.8]], noise * np.eye(2), [[1, 0.5]], [[1]], 900, spread=8)
    model.observations[[400, 401, 880]] = np.nan
    assert worst(model) < 1e-11
    start, *kernels, values = model.arguments()
    series = kalman.Series(start, *([kernel] for kernel in kernels), values)
    assert kalman.TIER.load()._filter(series, True).fresh.mean() < 0.6


def test_slow_growth_and_cycles_are_not_taken_for_convergence(compiled):
    nothing, look = np.full((200_000, 1), np.nan), gauss.kernel(1, 1)
    walk = kalman.sweep(gauss.state(0, 1e12), gauss.kernel(1, 0.1), look, nothing, smooth=False)
    assert walk.filtered_cov[-1, 0, 0] == pytest.approx(1e12 + 0.1 * 199_999, rel=1e-10)
    swap = gauss.kernel([[0, 1], [1, 0]], 0)
    cycle = kalman.sweep(gauss.state([0, 0], [1, 4]), swap, gauss.kernel([1, 0], 1), nothing[:500])
    assert cycle.smoothed_cov[:, 0, 0] == pytest.approx([1, 4] * 250)


@pytest.mark.parametrize("options", [{}, {"singular": 0.7}, {"vague": 10**6}])
def test_the_compiled_online_filter_agrees_with_450_digits(compiled, options):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        n, m = rng.integers(1, 7, 2)
        model = StateSpace.random(rng, n, m, 8, spread=8, gaps=0.1, holes=0.2, **options)
        (start, move, emit, values), (log_evidence, means, covs, *_) = model.arguments(), model.moments()
        online = bl.hidden_markov(start, move, emit).online()
        states = [online.update(row) for row in values[:4]]
        online = copy.deepcopy(online)
        states += [online.update(row) for row in values[4:]]
        assert online.log_evidence == pytest.approx(log_evidence, abs=1e-8)
        assert (
            error(np.array([s.mean for s in states]), np.array([s.cov for s in states]), means, covs) < 1e-8
        )


def test_filtering_alone_and_one_step_at_a_time_give_the_same_states(tier):
    start, move, emit, values = StateSpace.random(np.random.default_rng(1), 3, 2, 9, holes=0.3).arguments()
    whole, alone = kalman.sweep(start, move, emit, values), kalman.sweep(start, move, emit, values, False)
    assert alone.smoothed_mean is None
    assert error(*alone[1:3], *whole[1:3]) < 1e-13
    for row in values:
        last = kalman.sweep(start, move, emit, row[None], smooth=False).last
        start = last >> move
    assert last == whole.last == gauss.state(whole.filtered_mean[-1], whole.filtered_cov[-1])


def test_smoothing_and_sampling_agree_with_box_reversal_on_the_unrolled_diagram(tier):
    start, move, emit, values = StateSpace.random(np.random.default_rng(3), 2, 1, 4).arguments()
    boxes = {"x0": (2, start)} | {f"x{t}": (2, [f"x{t - 1}"], move) for t in (1, 2, 3)}
    boxes |= {f"y{t}": (1, [f"x{t}"], emit) for t in range(4)}
    posterior = bl.network(boxes).given({f"y{t}": values[t] for t in range(4)})
    sweep, joint = kalman.sweep(start, move, emit, values), posterior.joint("x0", "x1", "x2", "x3")
    assert sweep.log_evidence == pytest.approx(posterior.log_evidence)
    assert sweep.smoothed_mean.ravel() == pytest.approx(joint.mean)
    paths = kalman.sample(start, move, emit, values, 40_000, np.random.default_rng(0)).reshape(-1, 8)
    assert error(paths.mean(0), np.cov(paths.T), joint.mean, joint.cov) < 0.03


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_an_observation_off_the_support_names_its_step(tier, unit):
    line = unit * (0.1 + 0.3 * np.arange(60.0))[:, None]
    model = gauss.state([0, 0], unit**2), gauss.kernel([[1, 1], [0, 1]], 0), gauss.kernel([1, 0], 0)
    assert kalman.sweep(*model, line).smoothed_mean[0] / unit == pytest.approx([0.1, 0.3], abs=1e-14)
    line[41] += 1e-6 * unit
    with pytest.raises(bl.ImpossibleEvidence, match="step 41"):
        kalman.sweep(*model, line)


def test_overflow_and_wrong_shapes_are_refused(tier):
    start, step = gauss.state(1, 1), gauss.kernel(1, 1)
    for last in (np.nan, 1.0):
        with pytest.raises(bl.TooLarge, match="explosive"):
            kalman.sweep(start, gauss.kernel(1e10, 1), step, [*[[np.nan]] * 40, [last]])
    with pytest.raises(bl.TypeMismatch, match="emission at step 1"):
        kalman.sweep(start, step, [step, gauss.kernel([1, 1], 1)], np.zeros((2, 1)))
    with pytest.raises(bl.InvalidEvidence, match="step 1"):
        kalman.sweep(start, step, step, [[0], [np.inf]])


@pytest.mark.parametrize("n", [1, 5])
def test_peak_memory_is_within_twice_the_arrays_returned(compiled, n):
    values = np.random.default_rng(0).normal(size=(100_000, n))
    values[::7] = np.nan
    model = gauss.state(np.zeros(n), 1), gauss.kernel(0.9 * np.eye(n), 1), gauss.kernel(np.eye(n), 1)
    kalman.sweep(*model, values[:2])
    tracemalloc.start()
    sweep, (_, peak) = kalman.sweep(*model, values), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * sum(array.nbytes for array in sweep[1:5])


def test_the_online_filter_refuses_to_overflow_and_can_go_on(tier):
    online = bl.hidden_markov(gauss.state(1, 1), gauss.kernel(10, 1), gauss.kernel(1, 1)).online()
    with pytest.raises(bl.TooLarge, match="explosive"):
        for _ in range(500):
            online.update(None)
    assert online.update(1.0).cov == pytest.approx(1)
