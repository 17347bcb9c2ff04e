"""What users hand over that is not quite what a call expects."""

import math
import pickle

import numpy as np
import pytest

import bayeslens as bl
from bayeslens import finstoch, gauss, quantum

pandas = pytest.importorskip("pandas")
ASIA = bl.examples.asia()


def test_the_labels_of_pandas_objects_are_outcomes():
    report = pandas.Series({"no": 0.2, "yes": 0.8})
    assert ASIA.given(xray=bl.likelihood(report))["lung"]["yes"] == pytest.approx(0.162826, abs=1e-6)
    assert ASIA.given(xray=bl.jeffrey(report))["lung"]["yes"] == pytest.approx(0.391216, abs=1e-6)
    assert ASIA.do(smoke=report).given()["smoke"]["yes"] == pytest.approx(0.8)
    assert finstoch.state(pandas.Series({1: 0.2, 0: 0.8}))[0] == finstoch.predicate(report)["yes"] == 0.8
    frame = pandas.DataFrame({"-": [0.95, 0.1], "+": [0.05, 0.9]}, index=["well", "ill"])
    assert finstoch.kernel(frame)("ill")["+"] == bl.dirichlet(frame).mean("ill")["+"] == 0.9
    D, T = bl.Ty("D"), bl.Ty("T")
    box, spaces = bl.Box("test", D, T), {D: ["ill", "well"], T: ["+", "-"]}
    for category in (finstoch, quantum):
        assert category.Functor(spaces, {box: frame})(box) == category.Functor(
            spaces, {box: [[0.9, 0.1], [0.05, 0.95]]}
        )(box)
    chain = bl.markov_chain(
        finstoch.uniform(["yes", "no"]), finstoch.kernel(np.eye(2), ["yes", "no"], ["yes", "no"])
    )
    assert chain.online().update(log_likelihoods=np.log(report))["yes"] == pytest.approx(0.8)
    with pytest.raises(bl.InvalidEvidence, match=r"bl\.likelihood"):
        ASIA.given(xray=report)


def test_a_named_dirichlet_prior_is_matched_by_name():
    counts = bl.dirichlet({"no": {"no": 1, "yes": 1}, "yes": {"no": 1, "yes": 97}})
    fitted = ASIA.fit({variable: ["no"] for variable in ASIA.variables}, {"tub": counts})
    assert fitted.kernel("tub")("yes")["yes"] == pytest.approx(97 / 98)


def test_an_inverse_keeps_its_support_in_rows_and_after_surgery():
    inverse = ASIA.inverse("either", "lung")
    with pytest.warns(UserWarning, match="impossible"):
        rows = inverse.given_rows({"either": ["no", "yes"], "lung": ["yes", "yes"]})
    assert rows.log_evidence.tolist() == pytest.approx([-math.inf, math.log(0.055)])
    with pytest.raises(bl.ImpossibleEvidence):
        inverse.do(smoke="yes").given(either="no", lung="yes")["tub"]


def test_dates_are_no_gaussian_readings():
    dates, noise = pandas.Series(pandas.date_range("2020", periods=2)), gauss.kernel(1, 1)
    with pytest.raises(bl.InvalidEvidence, match="dates"):
        bl.hidden_markov(gauss.state(0, 1), noise, noise).given(dates)
    with pytest.raises(bl.InvalidEvidence, match="dates"):
        bl.network({"x": (1, gauss.state(0, 1))}).given_rows({"x": dates})


def test_columns_of_one_name_are_both_kept():
    model = bl.network({"a=b": (["c", "d"], [0.3, 0.7]), "a": (["b=c", "e"], [0.5, 0.5])})
    columns = model.given_rows([{}]).to_dict()
    assert (columns["a=b=c"], columns["a=b=c′"]) == ([0.3], [0.5])


def test_a_posterior_pickles_after_its_steps_were_read():
    posterior = ASIA.given(xray="yes")
    assert len(posterior.steps) and dict(pickle.loads(pickle.dumps(posterior))) == dict(posterior)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: bl.forward(ASIA.kernel("asia"), ASIA.kernel("tub"), finstoch.predicate([1, 0])),
            "in that order",
        ),
        (lambda: ASIA.kernel("asia") >> ASIA.diagram, "Apply the functor"),
        (lambda: ASIA.given(xray=None), "leave it out"),
        (lambda: ASIA.given_rows({"xray": [bl.likelihood([1, 2])]}), "Row 0: 'xray' has no outcome"),
        (lambda: ASIA.functor(ASIA.given(xray="yes").steps[0].before), r"step\.functor"),
        (lambda: bl.network({"q": (2, quantum.state(np.eye(2) / 2))}).given_rows([{}]), "FinStoch and Gauss"),
    ],
)
def test_a_mistake_gets_its_remedy(mistake, message):
    with pytest.raises(bl.BayeslensError, match=message):
        mistake()


def test_editing_an_answer_does_not_change_the_next():
    posterior = bl.examples.die().given(report="even")
    posterior.marginals().clear()
    assert posterior["roll"] == posterior.marginals()["roll"] != finstoch.uniform([1, 2, 3, 4, 5, 6])
    with pytest.raises(ValueError, match="read-only"):
        ASIA.given_rows({"xray": ["yes"]})["lung"].probabilities[:] = 0


def test_laplace_keeps_to_the_domain_and_refuses_what_rounding_would_spoil():
    lens = bl.approximate.laplace(bl.approximate.nonlinear(np.log, 0.01))
    (mode,) = lens.backward(gauss.state(1, 0.25))(-2.0).mean
    assert (1 - mode) / 0.25 == pytest.approx((math.log(mode) + 2) / 0.01 / mode, rel=1e-3)
    line = bl.approximate.laplace(bl.approximate.nonlinear(lambda x: 2 * x, 1))
    assert line.backward(gauss.state(1e7, 1))(2e7 + 1).cov[0, 0] == pytest.approx(0.2, rel=1e-4)
    with pytest.raises(bl.Unreliable, match="offset"):
        line.backward(gauss.state(1e12, 1))(2e12 + 1)


@pytest.mark.parametrize("seed", [-1, 0.5, "abc"])
def test_a_bad_seed_is_named_wherever_one_is_taken(seed):
    chain = bl.hidden_markov(bl.gauss.state(0, 1), bl.gauss.kernel(1, 1), bl.gauss.kernel(1, 1))
    for draw in (bl.examples.asia().sample, chain.start.sample, chain.simulate, chain.given([1.0]).sample):
        with pytest.raises(bl.InvalidEvidence, match="seed must be a whole number"):
            draw(3, seed)
