"""Fitting finite tables: the Dirichlet's conjugate inverse, on counts that are seen or expected."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import Generator
from bayeslens.diagrams.wiring import Node, Wiring
from bayeslens.errors import ImpossibleEvidence, InvalidEvidence, InvalidKernel
from bayeslens.functors.finstoch import entries, tables
from bayeslens.functors.finstoch.kernels import require_table
from bayeslens.functors.finstoch.outcomes import elements, size_of
from bayeslens.functors.functor import Functor
from bayeslens.inversion.chains.dirichlet import Dirichlet
from bayeslens.inversion.chunks import in_chunks
from bayeslens.inversion.compiled.flat import TABLE, network_of
from bayeslens.inversion.compiled.program import COUNTS
from bayeslens.inversion.model import Model
from bayeslens.inversion.observations import MISSING, Observations, Sheet, cells_of, is_blank, speller
from bayeslens.inversion.rows import plan_rows
from bayeslens.seeds import seeded

Counts = dict[Generator, Any]


def spaces_from(wiring: Wiring, sheet: Sheet, known: Mapping[str, Any]) -> dict[str, Any]:
    """The outcomes of each colour that has none yet: its categories, or its distinct cells in order."""
    found: dict[str, dict[Any, None]] = {}
    variable_for = speller(wiring.colours)
    for header, column in sheet.columns.items():
        variable = header if header in wiring.colours else variable_for(header)
        if variable is not None and wiring.colours[variable] not in known:
            found.setdefault(wiring.colours[variable], {}).update(dict.fromkeys(_outcomes(variable, column)))
    for colour in wiring.colours.values():
        if colour not in known and not found.get(colour):
            raise InvalidEvidence(
                f"The data has no values for {colour!r}. If it is hidden, give its outcomes with "
                f"spaces={{{colour!r}: [...]}}."
            )
    return {**known, **{colour: list(outcomes) for colour, outcomes in found.items()}}


def _outcomes(variable: str, column: Any) -> list[Any]:
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    if hasattr(categories, "__len__"):
        return cells_of(categories)
    distinct = set(cells_of(column.dropna().unique() if hasattr(column, "dropna") else column))
    distinct = {cell.strip() if isinstance(cell, str) else cell for cell in distinct if cell == cell} - {
        None,
        "",
    }
    if any(isinstance(cell, float) and not cell.is_integer() for cell in distinct):
        raise InvalidEvidence(
            f"{variable!r} has fractional values. Use category=gauss, or list its outcomes in spaces=."
        )
    if markers := sorted(cell for cell in distinct if isinstance(cell, str) and is_blank(cell)):
        message = (
            f"{markers[0]!r} is taken as an outcome of {variable!r}. If it marks a gap, list the outcomes"
        )
        warnings.warn(f"{message} in spaces=.", stacklevel=4)
    distinct = {int(cell) if isinstance(cell, float) else cell for cell in distinct}
    return sorted(
        distinct, key=lambda cell: (isinstance(cell, str), cell if isinstance(cell, int) else str(cell))
    )


def rounds(
    wiring: Wiring,
    blank: Functor,
    observations: Observations,
    prior: Any,
    exact: bool,
    start: Functor | None,
    seed: Any,
) -> Iterator[tuple[dict[Generator, Any], dict[Generator, Dirichlet], float]]:
    """The tables, their posteriors, and how far the tables moved: once for complete data, else each round."""
    priors = _priors(wiring, blank, prior, exact)
    seen: Counts = dict.fromkeys(priors, 0)
    for node in wiring.nodes:
        seen[node.box] = seen[node.box] + _count(node, priors[node.box], blank, observations)
    if all(map(observations.is_complete, wiring.colours)):
        posteriors = {box: priors[box].updated(seen[box]) for box in priors}
        yield {box: posterior.mean for box, posterior in posteriors.items()}, posteriors, 0.0
        return
    if exact:
        raise InvalidEvidence("Cells are missing, so the fit is by EM, which is not exact. Drop exact=True.")
    rng = seeded(seed)
    kernels = {box: _first_guess(box, priors[box], seen[box], start, rng) for box in priors}
    yield kernels, priors, math.inf
    for counts in _expected_counts(Model(wiring, blank.updated(kernels=kernels)), observations, kernels):
        posteriors, before = {box: priors[box].updated(counts[box]) for box in priors}, dict(kernels)
        kernels.update({box: posterior.mean for box, posterior in posteriors.items()})
        yield (
            kernels,
            posteriors,
            max(np.abs(kernels[box].matrix - before[box].matrix).max() for box in priors),
        )


def _priors(wiring: Wiring, blank: Functor, prior: Any, exact: bool) -> dict[Generator, Dirichlet]:
    given = {}
    if isinstance(prior, Mapping):
        given = {
            wiring.nodes[wiring.producer[wiring.resolve(key)]].box: counts for key, counts in prior.items()
        }
    priors = {}
    for box in wiring.signature.generators:
        dom, cod, who = blank.space(box.dom), blank.space(box.cod), f"the prior of {box.name!r}"
        require_table(size_of(dom + cod))
        counts = given.get(box, 1) if isinstance(prior, Mapping) else prior
        if isinstance(counts, Dirichlet):
            rows = zip(elements(counts.dom), counts.counts) if dom else [((), counts.counts[0])]
            named = {x: dict(zip(elements(counts.cod), row)) for x, row in rows}
            is_named = not all(wire.is_default for wire in counts.dom + counts.cod)
            counts = (named if dom else named[()]) if is_named else counts.counts
        counts = entries.by_label(counts)
        if isinstance(counts, Mapping | list | tuple | np.ndarray):
            table = entries.matrix(
                counts.ravel() if not dom and hasattr(counts, "ravel") else counts, dom, cod, who
            )
        else:
            table = entries.matrix([counts], (), (), who)
        if table.max() > 1e100:
            raise InvalidKernel(f"The counts in {who} must be below 1e100.")
        if exact and not tables.is_exact(table):
            raise InvalidKernel(f"An exact fit needs {who} in integers or fractions, such as '1/2'.")
        table = table if exact else tables.floats(table)
        priors[box] = Dirichlet(dom, cod, np.broadcast_to(table, (size_of(dom), size_of(cod))))
    return priors


def _count(node: Node, prior: Dirichlet, blank: Functor, observations: Observations) -> Any:
    """The counts over the rows in which all of a box's wires are observed."""
    columns: list[Any] = [observations.columns.get(variable) for variable in node.inputs + node.outputs]
    if any(column is None for column in columns):
        return np.zeros(prior.table.shape, np.int64)
    position, whole = np.zeros(observations.sheet.length, np.intp), True
    for column, wire in zip(columns, blank.space(node.box.dom + node.box.cod)):
        position, whole = position * len(wire) + column, whole & (column != MISSING)
    return np.bincount(position if np.all(whole) else position[whole], minlength=prior.table.size).reshape(
        prior.table.shape
    )


def _first_guess(box: Generator, prior: Dirichlet, seen: Any, start: Functor | None, rng: Any) -> Any:
    """Positive, since EM never leaves a zero; and lopsided if hidden, since it never leaves a tie."""
    if not seen.any():
        known = start.kernels.get(box) if start else None
        seen = 100 * rng.dirichlet([2] * seen.shape[1], len(seen))
        if known is not None and (known.dom, known.cod) == (prior.dom, prior.cod):
            seen = 100 * tables.floats(known.table) + seen / 10
    return prior.updated(seen + 0.5).mean


def _expected_counts(
    model: Model, observations: Observations, kernels: Mapping[Generator, Any]
) -> Iterator[Counts]:
    """The E step, again and again, under whatever ``kernels`` then holds. The plan is made once."""
    network = network_of(model)
    batch, cells = plan_rows(model, observations, model.variables, COUNTS)
    boxes = [node.box for node in model.wiring.nodes if node.outputs]
    while True:
        network.refill([kernels[box] for box in boxes])
        total = np.zeros(len(network.flat.tables))
        for chunk, (table, part) in in_chunks(batch.solve, cells, batch.seconds, 1, progress=False):
            total += part
            if table[-1].min() == -math.inf:
                raise ImpossibleEvidence(
                    f"{observations.sheet.place(chunk.start + table[-1].argmin())} cannot occur."
                )
        counts: Counts = {box: np.zeros(kernel.table.shape) for box, kernel in kernels.items()}
        for box, part in zip(boxes, np.split(total, network.flat.factors[1:-1, TABLE])):
            counts[box] += part.reshape(counts[box].shape)
        yield counts
