"""Most probable explanations, sampling and fitting, against the faster of pyAgrum and pgmpy."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas
import pyagrum
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.sampling import BayesianModelSampling

import bayeslens as bl
from bayeslens.formats.peers import to_pgmpy, to_pyagrum
from benchmarks import cases
from benchmarks.harness import Row, measure, reference
from benchmarks.isolated import isolated

NETWORKS = ("asia", "child", "alarm", "hepar2", "andes", "pigs")
SMALL = ("cancer", "survey", "sachs")
"""On larger networks pyAgrum's most probable explanation mostly fails, and pgmpy's runs out of memory."""
SAMPLES = 20_000
_PATIENCE = 15.0


def rows(quick: bool) -> Iterator[Row]:
    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=FutureWarning)
    bl.compile_now()
    for name in NETWORKS[:1] if quick else SMALL + NETWORKS:
        model = bl.read(reference() / "networks" / f"{name}.bif.gz")
        peers = to_pyagrum(model), to_pgmpy(model)
        for job in (_explanation, _sampling, _fitting) if name in NETWORKS else (_explanation,):
            yield job(name, model, *peers)


def _row(
    job: str,
    name: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Any],
    agree: Callable[..., bool],
    target: float,
) -> Row:
    """A peer that fails, hangs or gives a wrong answer does not count."""
    seconds, answer = measure(ours)
    results = {label: isolated(partial(measure, peer), _PATIENCE) for label, peer in peers.items()}
    times = {label: found[0] for label, found in results.items() if found and agree(answer, found[1])}
    label = min(times, key=times.__getitem__, default="none")
    return Row(job, name, seconds, label, times.get(label), target)


def _explanation(name: str, model: bl.Model, agrum: Any, pgmpy: Any) -> Row:
    (evidence,) = cases.patterns(model, 1, np.random.default_rng())

    def ours() -> dict[str, str]:
        model.cache["flat"].programs.clear()
        return model.given(evidence).most_probable()

    def with_agrum() -> dict[str, str]:
        engine = pyagrum.LazyPropagation(agrum)
        engine.setEvidence(evidence)
        return engine.mpe().todict(withLabels=True)

    def with_pgmpy() -> dict[str, str]:
        return VariableElimination(pgmpy).map_query(
            list(model.given(evidence)), evidence, show_progress=False
        )

    def agree(*answers: dict[str, str]) -> bool:
        mine, theirs = (model.given(answer | evidence).log_evidence for answer in answers)
        assert mine >= theirs - 1e-9
        return theirs >= mine - 1e-6

    model.given(evidence).marginals()
    peers = {"pyAgrum": with_agrum} | ({"pgmpy": with_pgmpy} if len(model.variables) <= 25 else {})
    return _row("most probable explanation", name, ours, peers, agree, 5)


def _sampling(name: str, model: bl.Model, agrum: Any, pgmpy: Any) -> Row:
    def with_agrum() -> pandas.DataFrame:
        generator = pyagrum.BNDatabaseGenerator(agrum)
        generator.drawSamples(SAMPLES)
        return generator.to_pandas()

    def agree(*frames: pandas.DataFrame) -> bool:
        variable = model.variables[-1]
        outcome, chance = max(model.given()[variable].items(), key=lambda item: item[1])
        assert abs((frames[0][variable] == outcome).mean() - chance) < 0.02
        return abs((frames[1][variable] == outcome).mean() - chance) < 0.02

    peers = {
        "pyAgrum": with_agrum,
        "pgmpy": lambda: BayesianModelSampling(pgmpy).forward_sample(SAMPLES, show_progress=False),
    }
    return _row(
        f"{SAMPLES:,} samples, as a frame",
        name,
        lambda: pandas.DataFrame(model.sample(SAMPLES)),
        peers,
        agree,
        5,
    )


def _fitting(name: str, model: bl.Model, agrum: Any, pgmpy: Any) -> Row:
    frame, variable = pandas.DataFrame(model.sample(SAMPLES, seed=0)), model.variables[-1]

    def with_agrum() -> Any:
        learner = pyagrum.BNLearner(frame, agrum)
        learner.useSmoothingPrior(1)
        return learner.learnParameters(agrum).cpt(variable).toarray()

    def with_pgmpy() -> Any:
        from pgmpy.estimators import BayesianEstimator

        network = DiscreteBayesianNetwork(pgmpy.edges)
        network.add_nodes_from(pgmpy.nodes)
        names = {v: list(model.space(v)) for v in model.variables}
        tables = BayesianEstimator(network, frame, state_names=names).get_parameters(prior_type="K2")
        return next(table.values for table in tables if table.variable == variable)

    def agree(fitted: bl.Model, table: Any) -> bool:
        np.testing.assert_allclose(
            np.sort(fitted.kernel(variable).matrix, None), np.sort(table, None), atol=1e-9
        )
        return True

    peers = {"pyAgrum": with_agrum, "pgmpy": with_pgmpy}
    return _row(f"fitting to {SAMPLES:,} rows", name, partial(model.fit, frame), peers, agree, 2)
