"""Running one suite, and the tables of results in Markdown."""

from __future__ import annotations

import platform
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, metadata

from bayeslens.inversion.chunks import CORES
from benchmarks.cases import GENERATED
from benchmarks.harness import Growth, Row

_SLACK = 1.6
"""Growth is marked if it is this much more than it must be. Leaving a cache accounts for less."""
_VERSIONS = [
    "numpy",
    "numba",
    "pyagrum",
    "pgmpy",
    "hmmlearn",
    "dynamax",
    "jax",
    "statsmodels",
    "qutip",
    "qiskit-aer",
    "efprob",
    "filterpy",
    "discopy",
]


def run(suite: str, quick: bool) -> list[Row | Growth]:
    found = []
    for row in import_module(f"benchmarks.{suite}").rows(quick):
        print(
            _grown(row) if isinstance(row, Growth) else f"{row.job} {_line(row)}", file=sys.stderr, flush=True
        )
        found.append(row)
    return found


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "no answer"
    unit, name = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]), (1e-9, "ns")
    )
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 3 else f"{ratio:.1f}×" if ratio < 10 else f"{ratio:,.0f}×"


def _line(row: Row) -> str:
    ratio = "" if row.ratio is None else _times(row.ratio) + " **short**" * (row.ratio < row.target)
    return (
        f"| {row.case} | {_time(row.ours)} | {_time(row.theirs)} | {row.peer} | {ratio} | {row.target:g}× |"
    )


def _grown(row: Growth) -> str:
    cells = []
    for (usual, large), must, show in zip((row.seconds, row.peaks), row.must, (_time, _bytes)):
        over = " **over**" * (large > _SLACK * must * usual)
        cells += [f"{show(usual)} → {show(large)}", _times(large / usual) + over, f"{must:,g}×"]
    return f"| {' | '.join([row.job, row.sizes, *cells])} |"


def _bytes(size: float) -> str:
    return f"{float(f'{size / 1e6:.2g}'):g} MB"


def page(results: list[Row | Growth]) -> Iterator[str]:
    if rows := [row for row in results if isinstance(row, Row)]:
        yield from _comparisons(rows)
    if growths := [row for row in results if isinstance(row, Growth)]:
        yield "\n## At ten times the size\n"
        yield "| Job | Size | Time | Grew | Must | Peak memory | Grew | Must |\n|---|---|" + "--:|" * 6
        yield from map(_grown, growths)


def _comparisons(rows: list[Row]) -> Iterator[str]:
    jobs, groups = defaultdict(list), defaultdict(list)
    for row in rows:
        jobs[row.job].append(row)
        if row.ratio is not None:
            groups[row.job + GENERATED * row.case.endswith(GENERATED)].append(row)
    versions = []
    for name in _VERSIONS:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    machine = f"{CORES} {platform.machine()} cores, Python {platform.python_version()}"
    yield f"\nMeasured on {machine}, {', '.join(versions)}.\n\n## Summary\n"
    yield "| Job | Cases | Least ratio | Geometric mean | Short of target |\n|---|--:|--:|--:|--:|"
    for job, group in groups.items():
        ratios, short = [row.ratio for row in group], sum(row.ratio < row.target for row in group)
        least, mean = _times(min(ratios)), _times(statistics.geometric_mean(ratios))
        yield f"| {job} | {len(group)} | {least} | {mean} | {short or ''} |"
    for job, group in jobs.items():
        yield f"\n## {job[0].upper()}{job[1:]}\n"
        yield "| Case | Ours | Peer | Fastest peer | Ratio | Target |\n|---|--:|--:|---|--:|--:|"
        yield from map(_line, group)
