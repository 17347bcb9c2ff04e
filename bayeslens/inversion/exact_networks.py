"""One marginal, or the evidence, in exact fractions: the plan's forward sweep alone, which fuses and sums.

It makes no inverses, so it divides only once. Each set of observed variables has its sweep, which is kept.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from string import ascii_letters
from typing import TYPE_CHECKING, Any, NamedTuple

import gmpy2
import numpy as np

from bayeslens.functors.finstoch.kernels import State
from bayeslens.functors.finstoch.outcomes import shape_of
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.reversal import Reversal, Solution

if TYPE_CHECKING:
    from bayeslens.inversion.model import Model

_MOST_OPERANDS, _MOST_CACHED_BOXES = 3, 25_000
_FEW = 12
"""With so few variables, a sweep for each is quicker than the generic driver for all."""


class _Sweep(NamedTuple):
    tables: list[Any]
    sliced: list[tuple[int, tuple[str, ...]]]
    """The tables that the evidence slices, with the variables that index their first axes."""
    fusions: list[tuple[str, list[int]]]
    """Arguments for ``einsum``. Each result is appended to the tables."""


def solve(model: Model, evidence: Evidence, targets: Sequence[str] | None) -> Solution | None:
    """As :func:`reversal.solve`, or None for the generic driver to answer."""
    targets = [v for v in model.variables if v not in evidence.values] if targets is None else targets
    if evidence.soft or not model.wiring.nodes or (len(targets) > 1 and len(model.variables) > _FEW):
        return None
    if len(targets) <= 1:
        return _solve(model, evidence, targets)
    each = [_solve(model, evidence, (variable,)) for variable in targets]
    return Solution(each[0].log_evidence, {v: state for one in each for v, state in one.marginals.items()})


def _solve(model: Model, evidence: Evidence, targets: Sequence[str]) -> Solution:
    sweeps, values = model.cache.setdefault("exact", {}), evidence.values
    if (sweep := sweeps.get(key := (*values, None, *targets))) is None:
        if len(sweeps) * len(model.variables) > _MOST_CACHED_BOXES:
            sweeps.clear()
        sweep = sweeps[key] = _sweep(model, evidence, targets)
    tables, positions = sweep.tables.copy(), model.positions
    for k, observed in sweep.sliced:
        tables[k] = tables[k][(*[positions[v][values[v]] for v in observed], ...)]
    for subscripts, operands in sweep.fusions:
        tables.append(np.einsum(subscripts, *[tables[k] for k in operands]))
        for k in operands:
            tables[k] = None
    total = gmpy2.mpq(sum(tables[-1].tolist()) if targets else tables[-1])
    if not total:
        return Solution(-math.inf, {})
    marginals = {v: State((), (model.spaces[v],), tables[-1][None] / total) for v in targets}
    return Solution(float(gmpy2.log(total)), marginals)


def _sweep(model: Model, evidence: Evidence, targets: Sequence[str]) -> _Sweep:
    order = Reversal(model, evidence, last=targets).plan.separators
    rank = {variable: k for k, variable in enumerate(order) if variable not in targets}
    sweep, axes = _Sweep([np.ones((), object)], [], []), [list[str]()]
    buckets: list[list[int]] = [[] for _ in range(len(rank))] + [[0]]

    def file(own: list[str]) -> None:
        buckets[min((rank.get(v, len(rank)) for v in own), default=len(rank))].append(len(axes))
        axes.append(own)

    for kernel, inputs, outputs in model.functor.factors(model.wiring.ancestry([*evidence.values, *targets])):
        wires = inputs + outputs
        ports = sorted(range(len(wires)), key=lambda port: wires[port] not in evidence.values)
        if observed := tuple(v for v in wires if v in evidence.values):
            sweep.sliced.append((len(axes), observed))
        sweep.tables.append(
            kernel.table.astype(object).reshape(shape_of(kernel.dom + kernel.cod)).transpose(ports)
        )
        file([v for v in wires if v not in evidence.values])
    for variable, bucket in zip([*rank, None], buckets):
        bucket.sort(key=lambda k: -len(axes[k]))
        while bucket:  # the smallest are fused first, and the variable is summed out in the last fusion
            operands, bucket[-_MOST_OPERANDS:] = bucket[-_MOST_OPERANDS:], []
            letters = dict(zip(dict.fromkeys(v for k in operands for v in axes[k]), ascii_letters))
            kept = [v for v in letters if bucket or v != variable]
            *given, result = (
                "".join(letters[v] for v in own) for own in (*(axes[k] for k in operands), kept)
            )
            sweep.fusions.append((f"{','.join(given)}->{result}", operands))
            if bucket or variable is None:
                bucket += [len(axes)] * bool(bucket)
                axes.append(kept)
            else:
                file(kept)
    return sweep
