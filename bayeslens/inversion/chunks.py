"""Running a job over rows in chunks, on all cores or on the user's executor, in bounded memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_ENTRIES = 2**21
"""In the result of one chunk."""
_SECONDS_HERE, _SECONDS_AWAY = 0.05, 1.0
"""How long a chunk should take on a thread of ours, and on an executor, to which the job must travel."""
_WORTH_A_THREAD, _WORTH_A_BAR = 2e-3, 2.0
_MOST_IN_FLIGHT = 64


def side_by_side(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results of jobs that release the GIL. The first runs on this thread, and each other on its own."""
    if len(jobs) == 1:
        return [jobs[0]()]
    with ThreadPoolExecutor(len(jobs) - 1) as pool:
        others = [pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(future.result() for future in others)]


def in_chunks(
    job: Callable[[Any], Any],
    cells: Any,
    seconds: float,
    entries: int,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Iterator[tuple[slice, Any]]:
    """``job`` on consecutive chunks of ``cells``, whose last axis runs over rows, in order.

    ``seconds`` and ``entries`` estimate the time and the size of the result for one row. By default a
    progress bar appears once a job has run for two seconds.
    """
    rows = cells.shape[-1]
    workers = CORES if executor or rows * seconds > _WORTH_A_THREAD else 1
    size = min(
        (_SECONDS_AWAY if executor else _SECONDS_HERE) / seconds, _MOST_ENTRIES / entries, -(-rows // workers)
    )
    chunks = [slice(start, start + max(1, int(size))) for start in range(0, rows, max(1, int(size)))]
    with ExitStack() as stack:
        bar = None
        if progress or (progress is None and rows * seconds > _WORTH_A_BAR / 20):
            from tqdm import tqdm

            bar = stack.enter_context(tqdm(total=rows, unit=" rows", delay=0 if progress else _WORTH_A_BAR))
        if executor is None and workers == 1:
            results: Iterator[Any] = (job(cells[..., chunk]) for chunk in chunks)
        else:
            ahead = _MOST_IN_FLIGHT if executor else 2 * workers
            pool = executor or stack.enter_context(ThreadPoolExecutor(workers))
            results = _in_order(pool, job, (cells[..., chunk] for chunk in chunks), ahead, stack)
        for chunk, result in zip(chunks, results):
            yield chunk, result
            if bar is not None:
                bar.update(min(chunk.stop, rows) - chunk.start)


def _in_order(
    pool: Executor, job: Callable[[Any], Any], arguments: Iterator[Any], ahead: int, stack: ExitStack
) -> Iterator[Any]:
    """``pool.map``, but with at most ``ahead`` results held at a time."""
    pending: deque[Future[Any]] = deque()
    stack.callback(lambda: [future.cancel() for future in pending])
    for argument in arguments:
        pending.append(pool.submit(job, argument))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
