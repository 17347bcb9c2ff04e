"""Time every feature beside its fastest peer, check that the answers agree, and write the table for docs/."""

from __future__ import annotations

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bayeslens.files import atomic_write
from benchmarks import report

SUITES = [
    "networks",
    "learning",
    "loading",
    "exact",
    "hmm",
    "kalman",
    "gauss_networks",
    "quantum",
    "giry",
    "approximate",
    "rewriting",
    "drawing",
    "startup",
    "scaling",
]
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
MARK = "<!-- The rest of this page is written by `python -m benchmarks --write`. -->"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"some of {', '.join(SUITES)}; by default all"
    )
    parser.add_argument("--quick", action="store_true", help="only the smallest cases")
    parser.add_argument(
        "--write", action="store_true", help="put the table of a full run in docs/benchmarks.md"
    )
    arguments = parser.parse_args()
    if set(arguments.suites) - set(SUITES) or (arguments.write and (arguments.suites or arguments.quick)):
        parser.error(f"the suites are {', '.join(SUITES)}, and --write needs all of them in full")
    rows = []
    for suite in arguments.suites or SUITES:  # a process each, so that no peer's threads linger into the next
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows += process.submit(report.run, suite, arguments.quick).result()
    page = "\n".join(report.page(rows)) + "\n"
    print(page)
    if arguments.write:
        text = PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + page
        with atomic_write(PAGE) as file:
            file.write(text.encode())


if __name__ == "__main__":
    main()
