"""When compiled code is worth loading, and when a plan is too large to run.

Numba takes most of a second to load, and longer the first time, when it compiles. A student's first
example must not pay that. So small jobs run interpreted until a large one, or many small ones, have
loaded the compiled code. From then on it serves them all.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from bayeslens.limits import require_memory

HOPELESS = 1e15
"""Planning stops once the cliques have this many entries."""
_PATIENCE = 0.4
"""The seconds of interpreted work, by estimate, that justify loading compiled code."""


class Tier:
    """A module of compiled code, which loads once the interpreted work has used up our patience."""

    def __init__(self, module: str) -> None:
        self._module, self._spent = module, 0.0
        self.loaded: Any = None

    def load(self) -> Any:
        self.loaded = self.loaded or import_module(self._module)
        return self.loaded

    def after(self, seconds: float) -> Any:
        """The module, if it should serve a job that would take ``seconds`` interpreted. Otherwise None."""
        self._spent += seconds
        return self.load() if self._spent > _PATIENCE else self.loaded


NETWORKS = Tier("bayeslens.inversion.compiled.engine")
BATCHES = Tier("bayeslens.inversion.compiled.batch")
SWEEPS = Tier("bayeslens.inversion.chains.hmm")
PLANNER = Tier("bayeslens.inversion.compiled.planner")


def require_plan(entries: float, bytes_per_entry: float) -> None:
    require_memory(
        entries * bytes_per_entry,
        f"Exact inference, with tables of {entries:.3g} entries,",
        "Ask for fewer variables at once, or observe more. "
        "For an estimate with standard errors, use model.given(...).approximate().",
    )
