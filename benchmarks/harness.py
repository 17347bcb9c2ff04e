"""Side-by-side timing. Each suite is a module with ``rows(quick: bool)``, which yields Row or Growth."""

from __future__ import annotations

import gc
import math
import os
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

_TURNS = 3


class Row(NamedTuple):
    """One case of one job. ``target`` is the ratio aimed for; ``theirs`` is None if no peer finished."""

    job: str
    case: str
    ours: float
    peer: str
    theirs: float | None
    target: float

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours


class Growth(NamedTuple):
    """One job at its usual size and at ten times that. ``must`` is the growth that the work itself has."""

    job: str
    sizes: str
    seconds: tuple[float, float]
    peaks: tuple[int, int]
    must: tuple[float, float]
    """In time and in memory."""


def reference() -> Path:
    """The folder of published networks, which are others' data and are not in this repository."""
    folder = os.environ.get("BAYESLENS_REFERENCE")
    if not folder:
        raise SystemExit("Set BAYESLENS_REFERENCE to a folder that has networks/*.bif.gz.")
    return Path(folder)


def measure(job: Callable[[], Any], budget: float = 0.3) -> tuple[float, Any]:
    """The median seconds of the calls that fit in ``budget``, after one to warm up, and that one's answer."""
    answer = job()
    times: list[float] = []
    gc.collect()
    deadline = time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def compare(
    job: str,
    case: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    check: Callable[[Any, Any], None],
    target: float,
) -> Row:
    """Time us and each peer in turns, and keep each side's best turn, which other load has disturbed least.

    ``check(our answer, a peer's answer)`` raises if they disagree.
    """
    seconds, times = math.inf, dict.fromkeys(peers, math.inf)
    for _ in range(_TURNS):
        turn, answer = measure(ours, 0.15)
        seconds = min(seconds, turn)
        for name, peer in peers.items():
            turn, theirs = measure(peer, 0.15)
            times[name] = min(times[name], turn)
            check(answer, theirs)
        if min(times.values()) > 1:
            break
    fastest = min(times, key=times.__getitem__)
    return Row(job, case, seconds, fastest, times[fastest], target)
