"""The networks and evidence on which inference is timed: published ones, and freshly generated ones."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx
import numpy as np

import bayeslens as bl
from benchmarks.harness import reference

GENERATED = " (generated)"


def networks(quick: bool, rng: np.random.Generator) -> Iterator[tuple[str, bl.Model]]:
    for path in sorted((reference() / "networks").glob("*.bif.gz")):
        name = path.name.partition(".")[0]
        if not quick or name in ("asia", "alarm"):
            yield name, bl.read(path)
    if quick:
        return
    sparse = nx.DiGraph((p, v) for v in range(1, 300) for p in rng.integers(max(0, v - 12), v, 2).tolist())
    for name, graph, outcomes in (
        ("grid 14×14", nx.DiGraph(list(nx.grid_2d_graph(14, 14).edges)), 2),
        ("chain 2000", nx.path_graph(2000, nx.DiGraph), 4),
        ("star 1000", nx.DiGraph((0, leaf) for leaf in range(1, 1001)), 3),
        ("grid 3×8, 24 outcomes", nx.DiGraph(list(nx.grid_2d_graph(3, 8).edges)), 24),
        ("chain 30, 200 outcomes", nx.path_graph(30, nx.DiGraph), 200),
        ("random 300", sparse, 3),
    ):
        yield name + GENERATED, random_tables(graph, outcomes, rng)


def random_tables(graph: nx.DiGraph, outcomes: int, rng: np.random.Generator) -> bl.Model:
    name, names = {node: f"v{k}" for k, node in enumerate(graph)}, [f"s{k}" for k in range(outcomes)]
    variables = {}
    for node, parents in graph.pred.items():
        table = rng.dirichlet([1] * outcomes, outcomes ** len(parents))
        variables[name[node]] = names, [name[parent] for parent in parents], table
    return bl.network(variables)


def patterns(
    model: bl.Model, count: int, rng: np.random.Generator, leaves: bool = False
) -> list[dict[str, str]]:
    """Evidence sampled from the model: on all the leaves, or each time on another fifth of the variables."""
    samples, size = model.sample(count, rng), max(1, round(len(model.variables) / 5))
    chosen = (
        model.wiring.outputs if leaves else rng.choice(model.variables, size, False).tolist()
        for _ in range(count)
    )
    return [{variable: samples[variable][k] for variable in variables} for k, variables in enumerate(chosen)]
