"""Exact inference on finite networks, against the best of pyAgrum's engines and thread counts.

Each side answers the same list of queries, and the time is the mean for one. Our cache of plans is
emptied before every query, so planning is always included (a tiny network has one plan for all evidence).
Both sides end with an array for each marginal. pyAgrum's tables are filled from our floats.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas
import pyagrum

import bayeslens as bl
from bayeslens.formats.peers import to_pyagrum
from benchmarks import cases
from benchmarks.harness import Row
from benchmarks.isolated import isolated

Query = tuple[dict[str, Any], list[Any]]
"""Evidence, in which a list is a likelihood; and targets, of which a tuple is a joint state."""
ROWS = 10_000
_ALSO_ASKED = ("asia", "alarm", "hepar2", "andes", "pigs")
_PATIENCE = 25.0
"""The seconds that pyAgrum gets for one query."""


def rows(quick: bool) -> Iterator[Row]:
    bl.compile_now()
    rng = np.random.default_rng()
    for name, model in cases.networks(quick, rng):
        peer, count = (
            to_pyagrum(model),
            20 if len(model.variables) < 100 and name not in ("barley", "mildew") else 4,
        )
        fifths, leaves = (
            cases.patterns(model, count, rng),
            cases.patterns(model, count // 4, rng, leaves=True),
        )

        def hidden(evidence: dict[str, str], model: bl.Model = model) -> list[str]:
            return [variable for variable in model.variables if variable not in evidence]

        for job, queries, target in (
            ("all marginals, 20% observed", [(e, hidden(e)) for e in fifths], 5),
            ("all marginals, leaves observed", [(e, hidden(e)) for e in leaves], 5),
            ("one marginal", [(e, [str(rng.choice(hidden(e)))]) for e in fifths], 2),
        ):
            yield _row(job, name, model, peer, queries, target)
        if name in _ALSO_ASKED:
            yield from _other_queries(name, model, peer, fifths, rng)
        yield _table(name, model, peer, list(fifths[0]), 4 * count, rng)


def _other_queries(name: str, model: bl.Model, peer: Any, fifths: Sequence[Any], rng: Any) -> Iterator[Row]:
    """Likelihoods in place of half of the observations; and the joint state of two variables."""
    softened, pairs = [], []
    for evidence in fifths:
        hidden = [variable for variable in model.variables if variable not in evidence]
        soft = {v: rng.uniform(0.1, 1, len(model.space(v))).tolist() for v in list(evidence)[::2]}
        softened.append((evidence | soft, hidden + list(soft)))
        pairs.append((evidence, [tuple(rng.choice(hidden, 2, replace=False).tolist())]))
    for job, queries in (("all marginals, given likelihoods", softened), ("joint state of two", pairs)):
        yield _row(job, name, model, peer, queries, 2)


def _row(job: str, name: str, model: bl.Model, peer: Any, queries: Sequence[Query], target: float) -> Row:
    """We have a turn before pyAgrum and one after, as it has one for each of its two best configurations."""
    seconds, answers = _ours(model, queries)
    theirs = _theirs(peer, queries, answers)
    return Row(job, name, min(seconds, _ours(model, queries)[0]), *theirs, target)


def _ours(model: bl.Model, queries: Sequence[Query]) -> tuple[float, list[Any]]:
    queries = [
        ({v: bl.likelihood(x) if type(x) is list else x for v, x in evidence.items()}, targets)
        for evidence, targets in queries
    ]
    model.given(queries[0][0]).log_evidence  # noqa: B018  (which lays the model out)
    plans, times = model.cache["flat"].programs, []
    while len(times) < 2 or sum(times) < 0.1:
        answers, start = [], time.perf_counter()
        for evidence, targets in queries:
            plans.clear()
            posterior = model.given(evidence)
            if type(targets[0]) is tuple:
                answers.append([posterior.joint(*targets[0]).probabilities.ravel()])
                continue
            marginals = posterior.marginals() if len(targets) > 1 else posterior
            answers.append([marginals[variable].probabilities for variable in targets])
        times.append(time.perf_counter() - start)
    return float(np.median(times)) / len(queries), [np.concatenate(answer) for answer in answers]


def _table(name: str, model: bl.Model, peer: Any, columns: list[str], tried: int, rng: Any) -> Row:
    """We answer all the rows, from a frame. pyAgrum answers the first few on an engine that is warm."""
    samples = model.sample(ROWS, rng)
    frame = pandas.DataFrame({variable: samples[variable] for variable in columns})
    result, times = model.given_rows(frame[:200], progress=False), []
    while sum(times) < 0.3:
        start = time.perf_counter()
        result = model.given_rows(frame, progress=False)
        times.append(time.perf_counter() - start)
    queries = [(evidence, list(result)) for evidence in frame[:tried].to_dict("records")]
    answers = np.hstack([result[variable].probabilities[:tried] for variable in result])
    return Row(
        "10,000 rows, per row", name, float(np.median(times)) / ROWS, *_theirs(peer, queries, answers), 8
    )


def _theirs(network: Any, queries: Sequence[Query], ours: Sequence[Any]) -> tuple[str, float | None]:
    """Try every configuration on the first queries, and time the two best on all of them."""
    engines = [pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference]
    engines += [pyagrum.VariableElimination] * (len(queries[0][1]) == 1)
    pilot: dict[str, tuple[float, Callable[..., Any]]] = {}
    few, best = queries[: 1 + len(queries) // 10], math.inf
    for engine, threads, reuse in product(engines, (1, 2), (True, False)):
        if (pilot and best == math.inf) or (best > 1 and pilot and not reuse):
            continue  # where one query takes seconds, making the engine anew cannot matter
        run = partial(_run, network, engine, threads, reuse)
        found = isolated(partial(run, few), min(_PATIENCE, 0.5 + 4 * best * len(few)))
        seconds = found[0] if found else math.inf
        pilot[
            f"pyAgrum {engine.__name__}, {threads} thread{'s' * (threads > 1)}" + ", anew" * (not reuse)
        ] = seconds, run
        best = min(best, seconds)
    timed = {}
    for label, (seconds, run) in sorted(pilot.items(), key=lambda item: item[1][0])[: 2 if best < 0.3 else 1]:
        if seconds < math.inf and (found := isolated(partial(run, queries), 2 * _PATIENCE)):
            timed[label], answers = found
            for mine, theirs in zip(ours, answers, strict=True):
                np.testing.assert_allclose(mine, theirs, atol=1e-9)
    label = min(timed, key=timed.__getitem__, default="pyAgrum")
    return label, timed.get(label)


def _run(
    network: Any, make: Any, threads: int, reuse: bool, queries: Sequence[Query]
) -> tuple[float, list[Any]]:
    pyagrum.setNumberOfThreads(threads)
    engine, times = make(network), []
    while sum(times) < 0.1:
        answers, elapsed = [], 0.0
        for evidence, targets in queries:
            start = time.perf_counter()
            engine = engine if reuse else make(network)
            if is_joint := type(targets[0]) is tuple:
                engine.eraseAllTargets()
                engine.addJointTarget(set(targets[0]))
            elif len(targets) == 1:
                engine.setTargets(set(targets))
            if reuse and engine.nbrEvidence() == len(evidence) and all(map(engine.hasEvidence, evidence)):
                engine.updateEvidence(evidence)
            else:
                engine.setEvidence(evidence)
            engine.makeInference()
            if is_joint:
                joint = engine.jointPosterior(set(targets[0])).reorganize(list(targets[0][::-1]))
                posteriors = [joint.toarray().ravel()]
            else:
                posteriors = [engine.posterior(variable).toarray() for variable in targets]
            elapsed += time.perf_counter() - start
            answers.append(np.concatenate(posteriors))
        times.append(elapsed)
    return float(np.median(times)) / len(queries), answers
