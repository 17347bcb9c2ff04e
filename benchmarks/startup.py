"""From a cold process: the import and the command line, against pyAgrum; and the one-off compilation."""

from __future__ import annotations

import compileall
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import bayeslens as bl
from benchmarks import cases
from benchmarks.harness import Row, compare, reference

_PEER = """
import json, sys, pyagrum
network = pyagrum.loadBN(sys.argv[1])
engine = pyagrum.LazyPropagation(network)
engine.setEvidence(dict(word.split("=", 1) for word in sys.argv[2:]))
engine.makeInference()
print(json.dumps({name: engine.posterior(name).tolist() for name in network.names()}))
"""
_FIRST_USES = {
    "networks": "bl.network({f'x{k}': (3, [f'x{k - 1}'] if k else [], np.eye(3) if k else np.ones(3) / 3)"
    " for k in range(1000)}).given(x9=0).marginals()",
    "hidden Markov models": "bl.hidden_markov(bl.finstoch.state([0.5, 0.5]),"
    " *[bl.finstoch.kernel([[0.9, 0.1], [0.2, 0.8]])] * 2).given([0] * 10**4).smoothed",
    "Kalman smoothing": "bl.hidden_markov(bl.gauss.state(0, 1), *[bl.gauss.kernel(1, 1)] * 2)"
    ".given(np.ones(10**4)).smoothed",
    "long Gaussian networks": "bl.hidden_markov(bl.gauss.state(0, 1), *[bl.gauss.kernel(1, 1)] * 2)"
    ".trace(2000).given(O9=0.0).marginals()",
}


def _first_use(job: str) -> float:
    """The seconds that a job takes in a process that finds no compiled code."""
    with tempfile.TemporaryDirectory() as cache:
        program, start = f"import bayeslens as bl, numpy as np; {job}", time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", program], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
        return time.perf_counter() - start


def _python(*words: str) -> str:
    return subprocess.run([sys.executable, *words], check=True, capture_output=True, text=True).stdout


def _check(ours: str, theirs: str) -> None:
    """pyAgrum reads a BIF file's numbers in single precision."""
    found = json.loads(theirs)
    for variable, marginal in json.loads(ours)["marginals"].items():
        np.testing.assert_allclose(list(marginal.values()), found[variable], atol=1e-5)


def rows(quick: bool) -> Iterator[Row]:
    compileall.compile_dir(Path(bl.__file__).parent, quiet=2)  # as pip does
    ours, peer = (
        partial(_python, "-c", "import bayeslens; bayeslens.Model"),
        partial(_python, "-c", "import pyagrum"),
    )
    yield compare("import", "", ours, {"pyAgrum": peer}, lambda *_: None, 2)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("asia",) if quick else ("asia", "alarm", "andes", "munin"):
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress((reference() / "networks" / f"{name}.bif.gz").read_bytes()))
            (evidence,) = cases.patterns(bl.read(path), 1, np.random.default_rng(0))
            words = [str(path), *(f"{variable}={value}" for variable, value in evidence.items())]
            ours, peer = (
                partial(_python, "-m", "bayeslens", "query", "--json", *words),
                partial(_python, "-c", _PEER, *words),
            )
            yield compare("query command, from a cold start", name, ours, {"pyAgrum script": peer}, _check, 2)
    example = "bl.examples.asia().given(xray='yes', dysp='yes')['lung']"
    yield Row("first answer on a fresh install", "asia", _first_use(example), "a budget of 3 s", 3.0, 1)
    for feature, job in () if quick else _FIRST_USES.items():
        yield Row(
            "first large job, compilation included", feature, _first_use(job), "a budget of 10 s", 10.0, 1
        )
