import json
import math
import pickle
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import bayeslens as bl
from bayeslens import finstoch
from bayeslens.inversion.chains import driver, hmm_pieces
from tests.inversion.chains.finite_chains import exact_rows, hmm, marginals, path_weights

COINS = [0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]]


def random_case(seed):
    """A time-varying chain with zeros, and a sequence with gaps that it can produce."""
    rng = np.random.default_rng(seed)
    size, symbols, length = rng.integers(1, 4), rng.integers(1, 4), rng.integers(2, 6)
    start = exact_rows(rng, 1, size)[0]
    transitions = [exact_rows(rng, size, size) for _ in range(length - 1)]
    emissions = [exact_rows(rng, size, symbols) for _ in range(length)]
    chain = bl.hidden_markov(
        finstoch.state(start), list(map(finstoch.kernel, transitions)), list(map(finstoch.kernel, emissions))
    )
    seen = [None if rng.random() < 0.2 else y for y in chain.simulate(length, seed).observations.tolist()]
    return chain, seen, lambda n: path_weights(start, transitions, emissions, seen[:n])


@pytest.mark.parametrize("seed", range(15))
def test_exact_chains_agree_with_enumeration(seed):
    chain, seen, weights = random_case(seed)
    path, whole, size = chain.given(seen), weights(len(seen)), len(chain.start.outcomes)
    assert (path.smoothed.probabilities == marginals(whole, size)).all()
    for t in range(len(seen)):
        assert (path.filtered.probabilities[t] == marginals(weights(t + 1), size)[t]).all()
    assert path.log_evidence == pytest.approx(math.log(sum(whole.values())), abs=1e-13)
    assert whole[tuple(path.most_probable())] == max(whole.values())


@pytest.mark.parametrize("seed", range(25))
def test_floats_agree_with_box_reversal_on_the_unrolled_diagram(seed, finite_tier):
    chain, seen, weights = random_case(seed)
    posterior = chain.trace(len(seen)).given({f"O{t}": y for t, y in enumerate(seen) if y is not None})
    path, whole = chain.to_floats().given(seen), weights(len(seen))
    assert all(path.smoothed[t] == posterior[f"S{t}"] for t in range(len(seen)))
    assert list(path.filtered) == list(chain.given(seen).filtered)
    assert path.log_evidence == pytest.approx(posterior.log_evidence, abs=1e-13)
    assert whole[tuple(path.most_probable())] == pytest.approx(max(whole.values()), rel=1e-12)


@pytest.mark.parametrize("name", ["casino", "umbrella_2", "umbrella_5"])
def test_published_cases(name, reference, finite_tier):
    case = json.loads((reference / "cases" / f"{name}.json").read_text())
    model, expected = case["model"], case["expected"]
    path = hmm(model["initial"], model["transition"], model["emission"]).given(case["data"]["observations"])
    assert_allclose(path.filtered.probabilities, expected["filtered"], rtol=1e-12)
    assert_allclose(path.smoothed.probabilities, expected["smoothed"], rtol=1e-12)
    assert path.log_evidence == pytest.approx(expected["loglik"], rel=1e-13)
    assert path.most_probable().tolist() == expected["viterbi_path"]


def log_sweeps(start, transition, logs):
    """Forward-backward and Viterbi's score, as textbooks write them in logarithms."""
    with np.errstate(divide="ignore"):
        start, transition = np.log(start), np.log(transition)
    alpha, beta, best = [start + logs[0]], [np.zeros(len(start))], start + logs[0]
    for row, later in zip(logs[1:], logs[:0:-1]):
        alpha.append(np.logaddexp.reduce(alpha[-1][:, None] + transition, 0) + row)
        beta.append(np.logaddexp.reduce(transition + later + beta[-1], 1))
        best = (best[:, None] + transition).max(0) + row
    evidence = logsumexp(alpha[-1])

    def score(path):
        return start[path[0]] + transition[path[:-1], path[1:]].sum() + logs[np.arange(len(path)), path].sum()

    return np.array(alpha) + beta[::-1] - evidence, evidence, best.max(), score


@pytest.mark.parametrize("size", [1, 2, 5, 9, 17, 33, 70, 130])
@pytest.mark.parametrize(("zeros", "spread"), [(0.0, 1), (0.0, 2000), (0.8, 1), (0.8, 150), (0.8, 2000)])
def test_sweeps_agree_with_logarithms_at_every_width_and_scale(size, zeros, spread, finite_sweeps):
    rng = np.random.default_rng([size, spread])
    start, *transition = exact_rows(rng, size + 1, size, zeros).astype(float)
    logs = rng.normal(-900, spread, (30, size))
    path = bl.markov_chain(finstoch.state(start), finstoch.kernel(np.array(transition))).given(
        log_likelihoods=logs
    )
    smoothed, evidence, best, score = log_sweeps(start, transition, logs)
    assert_allclose(path.smoothed.probabilities, np.exp(smoothed), rtol=1e-9, atol=1e-80)
    assert_allclose(path.smoothed.log_probabilities, smoothed, atol=1e-9)
    assert path.log_evidence == pytest.approx(evidence, rel=1e-13)
    assert score(path.most_probable()) == pytest.approx(best, rel=1e-13)


@pytest.fixture
def small_pieces(monkeypatch, finite_sweeps):
    for name, value in {"_WORTH_A_THREAD": 1, "_SHORTEST": 100, "_RUN_UP": 0.4}.items():
        monkeypatch.setattr(hmm_pieces, name, value)
    monkeypatch.setattr(hmm_pieces.chunks, "CORES", 4)


@pytest.mark.parametrize("size", [2, 11])
@pytest.mark.parametrize("leak", [0.0, 1e-100, 1e-9, 0.01, 0.7])
@pytest.mark.parametrize("spread", [0.1, 30, 300])
def test_a_sequence_in_pieces_is_right_however_slowly_the_chain_forgets(small_pieces, size, leak, spread):
    rng = np.random.default_rng(size)
    start, transition = rng.dirichlet([1] * size), (1 - leak) * np.eye(size) + leak / size
    logs, chain = (
        rng.normal(0, spread, (803, size)),
        bl.markov_chain(finstoch.state(start), finstoch.kernel(transition)),
    )
    smoothed, evidence, _, _ = log_sweeps(start, transition, logs)
    for path in (
        chain.given(log_likelihoods=logs),
        chain.given_many(log_likelihoods=[logs[:9], logs, logs[:500]])[1],
    ):
        assert_allclose(path.smoothed.probabilities, softmax(smoothed, 1), rtol=1e-9, atol=1e-80)
        assert path.log_evidence == pytest.approx(evidence, rel=1e-12)


@pytest.mark.parametrize("leak", [1e-4, 0.05, 0.7])
def test_pieces_agree_with_one_sweep_to_rounding(small_pieces, monkeypatch, leak):
    chain = hmm([0.2, 0.3, 0.5], (1 - leak) * np.eye(3) + leak / 3, [[0.6, 0.4], [0.5, 0.5], [0.0, 1.0]])
    seen = chain.simulate(1000, seed=0).observations
    path = chain.given(seen)
    found = path.filtered.probabilities, path.smoothed.probabilities, path.log_evidence
    assert len(path._sweeps._pieces._predicted) == 3
    monkeypatch.setattr(hmm_pieces.chunks, "CORES", 1)
    whole = chain.given(seen)
    for ours, expected in zip(
        found, (whole.filtered.probabilities, whole.smoothed.probabilities, whole.log_evidence)
    ):
        assert_allclose(ours, expected, rtol=1e-13)


def test_an_impossible_step_in_a_later_piece_is_named(small_pieces):
    chain = hmm([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], [[0.6, 0.4, 0.0], [0.5, 0.5, 0.0]])
    with pytest.raises(bl.ImpossibleEvidence, match="step 777"):
        _ = chain.given([0, 1] * 388 + [0, 2] + [1] * 200).smoothed


@pytest.mark.parametrize("length", [1023, 1024, 1025, 1088, 1089, 2048, 4500])
@pytest.mark.parametrize("leak", [0.0, 1e-9, 0.2])
def test_viterbi_is_exact_across_blocks_even_if_the_chain_never_forgets(length, leak):
    logs = np.random.default_rng(length).normal(0, 0.2, (length, 3))
    logs[-1, 2] += 50
    start, transition = np.ones(3) / 3, (1 - leak) * np.eye(3) + leak / 3
    chain = bl.markov_chain(finstoch.state(start), finstoch.kernel(transition))
    paths = chain.given_many(log_likelihoods=[logs[:700], logs])
    _, _, best, score = log_sweeps(start, transition, logs)
    assert score(paths[1].most_probable()) == pytest.approx(best, abs=1e-9)


def test_a_state_below_1e_minus_400_revives(finite_tier):
    path = hmm(*COINS).given([0] * 500 + [1] * 500)
    assert_allclose(path.smoothed.probabilities, 0.5, rtol=1e-11)
    assert path.filtered.log_probabilities[499, 1] == pytest.approx(-500 * math.log(9), rel=1e-13)
    assert len(path.filtered[499].support) == 2
    assert path.log_evidence == pytest.approx(500 * math.log(0.09), rel=1e-13)
    draws = path.sample(400, seed=0)
    assert (draws == draws[:, :1]).all() and 160 < draws[:, 0].sum() < 240


def test_precision_does_not_wear_away_over_a_deep_underflow():
    assert_allclose(hmm(*COINS).given(np.repeat([0, 1], 200_000)).smoothed.probabilities, 0.5, rtol=1e-9)


@pytest.mark.parametrize("tiny", ["1e-150", "1e-250", "1e-320", "1e-500"])
@pytest.mark.parametrize("place", ["start", "transition", "emission"])
def test_one_tiny_number_is_not_zero(tiny, place, finite_tier):
    numbers = {"start": [1, 0], "transition": [[1, 0], [0, 1]], "emission": [[1, 0], [0, 1]]}
    numbers[place] = [1, tiny] if place == "start" else [[1, tiny], [0, 1]]
    exact, seen = hmm(*numbers.values()), [None, 1, 1]
    path, truth = exact.to_floats().given(seen), exact.given(seen)
    assert list(path.smoothed) == list(truth.smoothed)
    assert path.log_evidence == pytest.approx(truth.log_evidence, rel=1e-13)
    assert path.most_probable()[-1] == truth.most_probable()[-1]


@pytest.mark.parametrize("seed", range(60))
def test_numbers_of_every_magnitude_agree_with_fractions(seed, finite_sweeps):
    rng = np.random.default_rng(seed)

    def rows(count):
        powers = rng.choice([0, 0, 0, 20, 60, 110, 190, 300][: 4 + seed % 5], (count, 3))
        weights = exact_rows(rng, count, 3) / 10 ** powers.astype(object)
        return weights / weights.sum(1, keepdims=True)

    exact = hmm(rows(1)[0], rows(3), rows(3))
    online, seen = exact.online(), []
    for guess in rng.integers(3, size=10).tolist():
        possible = list(exact.emission(0).push(online.prediction).support)
        seen.append(possible[guess % len(possible)])
        online.update(seen[-1])
    path, truth = exact.to_floats().given(seen), exact.given(seen)
    for ours, theirs in ((path.filtered, truth.filtered), (path.smoothed, truth.smoothed)):
        assert_allclose(ours.probabilities, theirs.probabilities.astype(float), rtol=1e-11, atol=1e-90)
        assert list(ours) == list(theirs)
    assert path.log_evidence == pytest.approx(truth.log_evidence, rel=1e-13, abs=1e-14)


def test_likelihoods_that_underflow_in_exp_still_count(finite_tier):
    chain = bl.markov_chain(finstoch.uniform(2), finstoch.kernel([[1, 0], [0, 1]]))
    path = chain.given(log_likelihoods=[[-1e4, -1.5e4], [np.nan, np.nan], [-5001.0, 0.0]])
    assert_allclose(path.smoothed.probabilities, [[1 / (1 + math.e), 1 / (1 + 1 / math.e)]] * 3, rtol=1e-11)
    assert path.log_evidence == pytest.approx(-1.5e4 + math.log((1 + 1 / math.e) / 2), rel=1e-14)


@pytest.mark.parametrize(
    "read",
    [lambda p: p.smoothed, lambda p: p.log_evidence, lambda p: p.most_probable(), lambda p: p.sample(1)],
)
def test_an_impossible_sequence_names_its_step(read, finite_tier):
    chain = hmm([0.5, 0.5], np.eye(2), [[0.5, 0.5, 0], [0, 0.5, 0.5]])
    with pytest.raises(bl.ImpossibleEvidence, match="2 cannot occur at step 3,") as caught:
        read(chain.given([1, 0, 1, 2, 1]))
    assert caught.value.conflict == {3: 2}
    with pytest.raises(bl.ImpossibleEvidence, match="step 1 of sequence 1"):
        read(chain.given_many([[1, 1], [2, 0]])[1])
    with pytest.raises(bl.ImpossibleEvidence, match="step 1"):
        read(chain.given(log_likelihoods=[[0, 0], [-np.inf, -np.inf]]))


def test_many_sequences_are_each_as_if_alone(finite_tier):
    chain, seen, _ = random_case(3)
    sequences = [seen, seen[:1], seen[:-1]]
    paths = chain.to_floats().given_many(sequences)
    for path, sequence in zip(paths, sequences, strict=True):
        assert list(path.smoothed) == list(chain.given(sequence).smoothed)
    assert paths.log_evidence == pytest.approx(sum(chain.given(s).log_evidence for s in sequences))


@pytest.mark.parametrize("padding", [0, 60])
def test_sample_paths_follow_the_joint_posterior(padding, finite_tier):
    rng = np.random.default_rng(1)
    start, transition, emission = exact_rows(rng, 1, 3)[0], exact_rows(rng, 3, 3), exact_rows(rng, 3, 2, 0)
    weights = path_weights(start, [transition] * 2, [emission] * 3, [0, 1, 1])
    draws = (
        hmm(start, transition, emission)
        .to_floats()
        .given([0, 1, 1] + [None] * padding)
        .sample(20_000, seed=0)
    )
    counts = Counter(map(tuple, draws[:, :3].tolist()))
    for path, weight in weights.items():
        expected = float(20_000 * weight / sum(weights.values()))
        assert abs(counts[path] - expected) <= 4.5 * expected**0.5


def test_a_seed_gives_the_same_paths_before_and_after_compiling(monkeypatch):
    from bayeslens.inversion.chains.finite import SWEEPS

    chain, drawn = hmm([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], COINS[2]), []
    for module in (None, SWEEPS.load()):
        monkeypatch.setattr(SWEEPS, "after", lambda seconds, module=module: module)
        drawn.append([chain.given([0, 1] * n).sample(5, seed=1).tolist() for n in (5, 50)])
    assert drawn[0] == drawn[1]


def test_simulation_has_the_frequencies_of_the_kernels():
    transition, emission = (
        np.array([[0.7, 0.3, 0], [0, 0.5, 0.5], [0.9, 0, 0.1]]),
        np.array([[0.2, 0.8], [1, 0], [0.5, 0.5]]),
    )
    states, seen, _ = hmm([0.0, 0, 1], transition, emission).simulate(60_000, seed=0)
    assert states[0] == 2
    for rows, outcomes in ((transition, states[1:]), (emission, seen[:-1])):
        counts = np.zeros(rows.shape)
        np.add.at(counts, (states[:-1], outcomes), 1)
        assert_allclose(counts / counts.sum(1, keepdims=True), rows, rtol=0.05)


def test_a_forecast_is_a_run_of_gaps(finite_tier):
    chain = hmm([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], COINS[2])
    path, longer = chain.given([0, 1, 1]), chain.given([0, 1, 1, None, None])
    assert list(path.forecast(2)) == list(longer.filtered[3:]) and path.prediction == longer.filtered[3]
    assert_allclose(
        path.forecast(2, emitted=True).probabilities, longer.filtered.probabilities[3:] @ COINS[2]
    )


def test_the_online_filter_matches_the_batch_and_survives_a_refusal():
    chain, seen = hmm([0.5, 0.5], np.eye(2), [[0.9, 0.1, 0], [0.1, 0.9, 0]]), [0] * 400 + [None] + [1] * 400
    online, path = chain.online(), chain.given(seen)
    assert [online.update(y) for y in seen] == list(path.filtered)
    with pytest.raises(bl.ImpossibleEvidence, match="step 801"):
        online.update(2)
    assert online.log_evidence == pytest.approx(path.log_evidence) and online.steps == 801
    assert online.update(log_likelihoods=[math.log(3), 0])[0] == pytest.approx(0.75)
    assert len(pickle.dumps(online)) < 3000


def test_an_exact_online_filter_goes_over_to_floats_before_its_fractions_grow_large(monkeypatch):
    monkeypatch.setattr("bayeslens.inversion.chains.online.MOST_EXACT_STEPS", 3)
    chain = hmm([1, 0], *[[["2/3", "1/3"], ["1/4", "3/4"]]] * 2)
    online = chain.online()
    states = [online.update(0) for _ in range(6)]
    assert states[2].is_exact and not states[-1].is_exact and states == list(chain.given([0] * 6).filtered)


def test_a_lens_can_stand_for_the_emission():
    emission, blind = finstoch.kernel(COINS[2]), finstoch.kernel([[0.6, 0.4], [0.3, 0.7]])
    start, transition = finstoch.state([0.2, 0.8]), finstoch.kernel([[0.7, 0.3], [0.4, 0.6]])
    exact = bl.hidden_markov(start, bl.invert(transition), bl.invert(emission)).given([0, None, 1])
    assert list(exact.smoothed) == list(
        bl.hidden_markov(start, transition, emission).given([0, None, 1]).smoothed
    )
    rough = bl.hidden_markov(start, transition, bl.Lens(emission, lambda prior: blind)).given([0, 1])
    assert_allclose(rough.filtered.probabilities, blind.matrix)


def test_smoothing_inverts_each_transition_at_its_filtered_prior():
    chain, seen, _ = random_case(3)
    path = chain.given(seen)
    inverse = bl.invert(chain.transitions.at(0)).backward(path.filtered[0])
    assert inverse(path.smoothed[1]) == path.smoothed[0] == driver.backward(chain, path.filtered)[0]


@pytest.mark.parametrize("length", [100_000, 1_000_000])
@pytest.mark.parametrize("job", ["symbols", "underflow", "logs", "viterbi"])
def test_peak_memory_is_within_three_times_the_result(job, length):
    chain = hmm(*COINS) if job == "underflow" else hmm([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], COINS[2])
    seen = np.repeat([0, 1], length // 2)
    data = {"log_likelihoods": np.log(COINS[2])[seen]} if job == "logs" else {"observations": seen}

    def run():
        path = chain.given(**data)
        return (
            [path.most_probable()]
            if job == "viterbi"
            else [path.smoothed.probabilities, path.filtered.probabilities]
        )

    run()
    tracemalloc.start()
    try:
        assert sum(array.nbytes for array in run()) * 3 > tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_first_example_loads_nothing_heavy():
    code = """
import sys, bayeslens as bl
from bayeslens import finstoch
k = finstoch.kernel([[0.7, 0.3], [0.3, 0.7]])
path = bl.hidden_markov(finstoch.uniform(2), k, k).given([0, 1] * 10)
path.smoothed, path.most_probable(), path.sample(2)
print(sorted({"numba", "discopy", "scipy", "pandas", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_an_impossible_sequence_does_not_hold_up_the_others(finite_tier):
    paths = hmm([0.5, 0.5], np.eye(2), np.eye(2)).given_many([[0, 0], [0, 1], [1] * 60])
    assert paths[0].log_evidence == pytest.approx(math.log(0.5))
    assert paths[0].most_probable().tolist() == [0, 0]
    assert paths[2].sample(1).all() and paths[2].smoothed.probabilities[:, 1].all()
    with pytest.raises(bl.ImpossibleEvidence, match="step 1 of sequence 1"):
        _ = paths[1].filtered
