"""Each job at its usual size and at ten times that. Peak memory is what ``tracemalloc`` sees in one call.

As in ``timeit``, the garbage collector is off: a full pass costs as much as all else that the process holds.
"""

from __future__ import annotations

import gc
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import reduce
from operator import rshift
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas
from scipy import stats

import bayeslens as bl
from bayeslens import finstoch, gauss, giry, quantum
from bayeslens.cli import main
from benchmarks import cases, gauss_networks, kalman
from benchmarks.harness import Growth, measure, reference

Job = Callable[[], Any]
_JOBS: list[tuple[str, str, int, tuple[float, float], Callable[[int, Path], Job]]] = []
_RNG = np.random.default_rng(0)
X = bl.Ty("X")
START, STEP, JOIN = bl.Box("p", bl.Ty(), X), bl.Box("f", X, X), bl.Box("h", X @ X, X)
TABLES = {START: [0.3, 0.7], STEP: [[0.9, 0.1], [0.2, 0.8]], JOIN: [[0.9, 0.1], [0.2, 0.8]] * 2}


def job(name: str, usual: int, unit: str, time: float = 10, memory: float = 10) -> Callable[[Any], Any]:
    """Registers a function that prepares the job, from a size and a folder."""
    return lambda prepare: _JOBS.append((name, unit, usual, (time, memory), prepare))


def _cost(run: Job) -> tuple[float, int]:
    gc.disable()
    seconds, _ = measure(run)
    gc.enable()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def rows(quick: bool) -> Iterator[Growth]:
    bl.compile_now()
    for name, unit, usual, must, prepare in _JOBS[:2] if quick else _JOBS:
        with tempfile.TemporaryDirectory() as folder:
            prepare(10 * usual, Path(folder))()  # so that both sizes find the same compiled code loaded
            runs = (prepare(size, Path(folder)) for size in (usual, 10 * usual))
            seconds, peaks = zip(*map(_cost, runs))
        yield Growth(name, f"{usual:,} {unit}", seconds, peaks, must)


def _band(size: int) -> nx.DiGraph:
    """Two parents each, among the last six, so that the treewidth does not grow."""
    return nx.DiGraph((p, v) for v in range(1, size) for p in _RNG.integers(max(0, v - 6), v, 2).tolist())


def _banded(size: int) -> bl.Model:
    return cases.random_tables(_band(size), 3, _RNG)


def _alarm() -> bl.Model:
    return bl.read(reference() / "networks" / "alarm.bif.gz")


def _query(model: bl.Model, ask: Callable[[Any], Any], leaves: bool = False) -> Job:
    (evidence,) = cases.patterns(model, 1, _RNG, leaves)

    def run() -> Any:
        if "flat" in model.cache:
            model.cache["flat"].programs.clear()
        return ask(model.given(evidence))

    return run


def _ladder(boxes: int) -> Any:
    return reduce(rshift, [bl.Copy(X) >> STEP @ X >> JOIN] * (boxes // 2), START)


def _hmm() -> Any:
    start, move, emit = (_RNG.dirichlet([1] * 8, size) for size in (None, 8, 8))
    return bl.hidden_markov(finstoch.state(start), finstoch.kernel(move), finstoch.kernel(emit))


@job("all marginals", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    return _query(_banded(size), lambda posterior: dict(posterior.marginals()))


@job("all marginals of a star, leaves observed", 1000, "leaves")
def _(size: int, folder: Path) -> Job:
    star = cases.random_tables(nx.DiGraph((0, leaf + 1) for leaf in range(size)), 3, _RNG)
    return _query(star, lambda posterior: posterior.marginals(), leaves=True)


@job("all marginals of a chain", 30, "outcomes", 100, 100)
def _(size: int, folder: Path) -> Job:
    return _query(cases.random_tables(nx.path_graph(50, nx.DiGraph), size, _RNG), lambda p: p.marginals())


@job("one marginal", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    return _query(_banded(size), lambda posterior: posterior[posterior.variables[size // 2]])


@job("most probable explanation", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    return _query(_banded(size), lambda posterior: posterior.most_probable())


@job("100 posterior samples", 300, "variables")
def _(size: int, folder: Path) -> Job:
    return _query(_banded(size), lambda posterior: posterior.sample(100))


@job("a sampled posterior on alarm", 20_000, "samples")
def _(size: int, folder: Path) -> Job:
    return _query(_alarm(), lambda posterior: posterior.approximate(size).marginals())


@job("building a network, and its first query", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    graph = _band(size)
    return lambda: cases.random_tables(graph, 3, _RNG).given().marginals()


@job("rows of evidence on alarm", 10_000, "rows")
def _(size: int, folder: Path) -> Job:
    model = _alarm()
    frame = pandas.DataFrame(model.sample(size, 0))[list(model.variables[::5])]
    return lambda: model.given_rows(frame, progress=False)


@job("`query --rows` on alarm", 3000, "rows")
def _(size: int, folder: Path) -> Job:
    (model := _alarm()).write(folder / "alarm.bif")
    pandas.DataFrame(model.sample(size, 0))[list(model.variables[::5])].to_csv(folder / "in.csv", index=False)
    words = ["query", folder / "alarm.bif", "--rows", folder / "in.csv", "-o", folder / "out.csv"]
    return lambda: main([str(word) for word in words])


@job("`query --rows`, 100 rows under capitalised headers", 300, "variables")
def _(size: int, folder: Path) -> Job:
    (model := _banded(size)).write(folder / "model.bif")
    frame = pandas.DataFrame(model.sample(100, 0))[list(model.variables[::2])]
    frame.rename(columns=str.upper).to_csv(folder / "in.csv", index=False)
    words = ["query", folder / "model.bif", "--rows", folder / "in.csv", "-o", folder / "out.csv"]
    return lambda: main([str(word) for word in words])


@job("sampling alarm", 20_000, "samples")
def _(size: int, folder: Path) -> Job:
    model = _alarm()
    return lambda: model.sample(size)


@job("fitting alarm", 20_000, "rows")
def _(size: int, folder: Path) -> Job:
    frame = pandas.DataFrame((model := _alarm()).sample(size, 0))
    return lambda: model.fit(frame)


@job("loading BIF", 1000, "tables")
def _(size: int, folder: Path) -> Job:
    _banded(size).write(folder / "model.bif")
    return lambda: bl.read(folder / "model.bif")


@job("writing BIF", 1000, "tables")
def _(size: int, folder: Path) -> Job:
    model = _banded(size)
    return lambda: model.write(folder / "model.bif")


@job("exact fractions on a chain, whose digits grow too", 100, "variables", 100)
def _(size: int, folder: Path) -> Job:
    steps = {f"x{k}": (2, [f"x{k - 1}"], [["9/10", "1/10"], ["2/7", "5/7"]]) for k in range(1, size)}
    model = bl.network({"x0": (2, ["1/3", "2/3"])} | steps)
    return lambda: (model.cache.clear(), model.given({f"x{size - 1}": 0})["x0"])


@job("HMM smoothing, 8 states", 100_000, "steps")
def _(size: int, folder: Path) -> Job:
    chain, seen = _hmm(), _RNG.integers(8, size=size)
    return lambda: chain.given(seen).smoothed


@job("HMM smoothing, runs of 100", 1000, "runs")
def _(size: int, folder: Path) -> Job:
    chain, runs = _hmm(), list(_RNG.integers(8, size=(size, 100)))
    return lambda: [path.smoothed for path in chain.given_many(runs)]


@job("Viterbi, 8 states", 100_000, "steps")
def _(size: int, folder: Path) -> Job:
    chain, seen = _hmm(), _RNG.integers(8, size=size)
    return lambda: chain.given(seen).most_probable()


@job("Kalman smoothing with gaps, dimension 4", 20_000, "steps")
def _(size: int, folder: Path) -> Job:
    return kalman.ours(kalman.random_case(4, size, 0.1))


@job("Kalman smoothing with gaps, 300 steps", 10, "dimensions", 1000, 100)
def _(size: int, folder: Path) -> Job:
    return kalman.ours(kalman.random_case(size, 300, 0.1))


def _gaussian(regressions: Any) -> Job:
    model, evidence = gauss_networks.network(regressions), dict.fromkeys(list(regressions)[::5], 0.5)
    return lambda: model.given(evidence).marginals()


@job("a Gaussian network in a band", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    return _gaussian(gauss_networks.generated(size, 5))


@job("a Gaussian network whose width grows", 100, "variables", 1000, 100)
def _(size: int, folder: Path) -> Job:
    return _gaussian(gauss_networks.generated(size))


@job("the Petz map", 16, "dimensions", 1000, 100)
def _(size: int, folder: Path) -> Job:
    operators = np.linalg.qr(_RNG.normal(size=(4 * size, 2 * size)).view(complex))[0]
    lens, prior = bl.invert(quantum.kernel(operators.reshape(4, size, size))), np.cov(operators.T)
    seen = quantum.state(np.eye(size) / size)
    return lambda: lens.backward(quantum.state(prior / prior.trace()))(seen).matrix


@job("a noisy circuit on 8 qubits", 4, "layers")
def _(size: int, folder: Path) -> Job:
    Q = bl.Ty("Q")
    zero, turn, cx = bl.Box("0", bl.Ty(), Q), bl.Box("turn", Q, Q), bl.Box("CX", Q @ Q, Q @ Q)
    noisy = quantum.gates.ry(1) >> quantum.noise.depolarising(0.02)
    functor = quantum.Functor({Q: 2}, {zero: [1, 0], turn: noisy, cx: quantum.gates.CX})
    layer = reduce(rshift, (Q**k @ cx @ Q ** (6 - k) for k in range(7)), bl.Id().tensor(*[turn] * 8))
    diagram = reduce(rshift, [layer] * size, bl.Id().tensor(*[zero] * 8))
    return lambda: functor(diagram).matrix


@job("a continuous posterior", 50, "updates")
def _(size: int, folder: Path) -> Job:
    found = giry.predicate(lambda x: 0.9 * np.exp(-((x - 50) ** 2) / 1500))
    return lambda: reduce(giry.State.condition, [found] * size, giry.state(stats.uniform(0, 100))).mean


@job("the unscented filter", 100, "steps")
def _(size: int, folder: Path) -> Job:
    lens = bl.approximate.unscented(bl.approximate.nonlinear(np.sin, 0.1))
    chain, seen = bl.hidden_markov(gauss.state(0, 1), lens, lens), _RNG.normal(size=size)
    return lambda: chain.given(seen).filtered.mean


@job("building a diagram with `>>`, and evaluating it", 300, "boxes")
def _(size: int, folder: Path) -> Job:
    return lambda: finstoch.Functor({X: 2}, TABLES)(_ladder(size))


@job("inverting a diagram layer by layer", 300, "boxes")
def _(size: int, folder: Path) -> Job:
    functor, prior = finstoch.Functor({X: 2}, TABLES), finstoch.state([0.3, 0.7])
    return lambda: bl.invert(reduce(rshift, [STEP] * size), functor).backward(prior)(0)


@job("the normal form", 1000, "boxes")
def _(size: int, folder: Path) -> Job:
    return lambda: bl.normalise(_ladder(size))


@job("rewriting by a rule", 300, "boxes")
def _(size: int, folder: Path) -> Job:
    fold = bl.Rule(bl.Copy(X) >> STEP @ X >> JOIN, bl.Id(X))
    return lambda: bl.rewrite(_ladder(size), fold).result


@job("`do` and d-separation", 1000, "variables")
def _(size: int, folder: Path) -> Job:
    model = _banded(size)
    return lambda: model.do(v5=model.space("v5").names[0]).d_separated("v0", model.variables[-1])


@job("drawing as SVG", 40, "boxes")
def _(size: int, folder: Path) -> Job:
    model = _banded(size)
    return lambda: bl.draw(model, folder / "picture.svg")
