"""Posteriors of a linear-Gaussian network, with a fifth of it observed, against pgmpy."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import bayeslens as bl
from bayeslens import gauss
from benchmarks.harness import Row, compare, reference

ROWS = 10_000
Regressions = dict[str, tuple[list[str], list[float], float, float]]
"""Each variable's parents, their weights, its intercept and its variance."""


def published(name: str) -> Regressions:
    tables = json.loads((reference() / "gaussian-networks" / f"{name}.json").read_text())["cpds"]
    return {
        variable: (
            table["parents"],
            [table["coefficients"][parent][0] for parent in table["parents"]],
            table["coefficients"]["(Intercept)"][0],
            table["variance"][0],
        )
        for variable, table in tables.items()
    }


def generated(size: int, reach: int | None = None) -> Regressions:
    """Each variable has three parents, among all those before it or among the last ``reach``."""
    rng, regressions = np.random.default_rng(size), {}
    for k in range(size):
        parents = [f"v{k - 1 - back}" for back in rng.permutation(min(k, reach or k))[:3]]
        regressions[f"v{k}"] = (
            parents,
            list(rng.normal(0, 0.5, len(parents))),
            rng.normal(),
            0.5 + rng.random(),
        )
    return regressions


def network(regressions: Regressions) -> bl.Model:
    return bl.network(
        {
            variable: (1, parents, gauss.kernel(weights, variance, intercept))
            for variable, (parents, weights, intercept, variance) in regressions.items()
        }
    )


def _jobs(name: str, regressions: Regressions) -> Iterator[Row]:
    """Neither side keeps anything from one pattern of evidence to the next, so one pattern serves."""
    import pandas as pd
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    model, theirs = network(regressions), LinearGaussianBayesianNetwork()
    theirs.add_nodes_from(regressions)
    for variable, (parents, weights, intercept, variance) in regressions.items():
        theirs.add_edges_from((parent, variable) for parent in parents)
        theirs.add_cpds(LinearGaussianCPD(variable, [intercept, *weights], variance**0.5, parents))
    draw, seen = model.sample(ROWS, seed=0), np.random.default_rng(0).permutation(list(regressions))
    evidence = {str(variable): float(draw[variable][0]) for variable in seen[: len(seen) // 5]}
    frame, table = pd.DataFrame([evidence]), pd.DataFrame({variable: draw[variable] for variable in evidence})

    def check(marginals: Any, answer: Any) -> None:
        """pgmpy rounds the joint state to 8 decimals."""
        names, means, cov = answer
        moments = [(marginals[name].mean[0], marginals[name].cov[0, 0]) for name in names]
        np.testing.assert_allclose(moments, np.column_stack([means[0], cov.diagonal()]), rtol=1e-5, atol=1e-5)

    peers = {"pgmpy": lambda: theirs.predict_probability(frame)}
    yield compare("Gaussian network", name, lambda: model.given(evidence).marginals(), peers, check, 10)
    hidden = theirs.predict_probability(frame)[0]

    def joint() -> Any:
        state = model.given(evidence).joint(hidden)
        return state.mean[None], state.cov

    def same_moments(moments: Any, answer: Any) -> None:
        for mine, other in zip(moments, answer[1:]):
            np.testing.assert_allclose(mine, other, rtol=1e-5, atol=1e-5)

    yield compare("Gaussian network, joint covariance", name, joint, peers, same_moments, 2)
    yield compare(
        f"Gaussian network, {ROWS:,} rows",
        name,
        lambda: model.given_rows(table, progress=False),
        {"pgmpy": lambda: theirs.predict_probability(table)},
        lambda result, answer: same_moments([np.hstack([result[v].mean for v in answer[0]])], answer),
        2,
    )


def rows(quick: bool) -> Iterator[Row]:
    for name in ("ecoli70", "magic-niab"):
        yield from _jobs(name, published(name))
    for size in (100,) if quick else (100, 300, 1000):
        yield from _jobs(f"{size} random variables", generated(size))
    if not quick:
        yield from _jobs("1000 variables in a band", generated(1000, 5))
