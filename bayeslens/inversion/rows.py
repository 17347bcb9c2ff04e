"""A posterior for each row of a table of evidence."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeslens import inversion
from bayeslens.diagrams.wiring import fresh
from bayeslens.errors import UnknownVariable, listing
from bayeslens.functors import finstoch
from bayeslens.inversion import engines
from bayeslens.inversion.compiled.flat import network_of
from bayeslens.inversion.compiled.program import MARGINALS
from bayeslens.inversion.evidence import Evidence
from bayeslens.inversion.observations import Observations, cells_of, gaps, require_inputs
from bayeslens.inversion.tiers import BATCHES, NETWORKS
from bayeslens.limits import require_memory

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from bayeslens.inversion.model import Model

_SECONDS_PER_BOX = 5e-4  # for one row on the generic driver
_SECONDS_PER_ENTRY = 1e-8  # of the result, for Gaussian rows that are answered together


class FiniteColumn(NamedTuple):
    """One variable's posterior in every row: ``probabilities[row, outcome]``, or ``column[outcome][row]``."""

    outcomes: finstoch.Outcomes
    probabilities: Any

    def __getitem__(self, outcome: Any) -> Any:  # type: ignore[override]
        return self.probabilities[:, self.outcomes.index(outcome)]

    def parts(self, variable: str) -> dict[str, Any]:
        return {f"{variable}={outcome}": self[outcome] for outcome in self.outcomes}


class GaussianColumn(NamedTuple):
    """One variable's posterior in every row: ``mean[row]`` and ``cov[row]``."""

    mean: Any
    cov: Any

    def parts(self, variable: str) -> dict[str, Any]:
        names = (
            [variable] if self.mean.shape[1] == 1 else [f"{variable}[{k}]" for k in range(self.mean.shape[1])]
        )
        moments = {"mean": self.mean, "sd": np.sqrt(self.cov.diagonal(0, 1, 2))}
        return {f"{name} {kind}": moments[kind][:, k] for k, name in enumerate(names) for kind in moments}


class RowPosteriors(Mapping[str, Any]):
    """The marginals for each row of evidence, as arrays with one row for each.

    A row of probability zero has NaN there and ``-inf`` in ``log_evidence``. ``impossible`` lists them.
    """

    def __init__(self, model: Model, observations: Observations, targets: Sequence[str], table: Any) -> None:
        self.model, self.observations, self._table = model, observations, table
        table.flags.writeable = False
        ends = np.cumsum([_width(model.space(variable)) for variable in targets]).tolist()
        self._slots = {variable: slice(*span) for variable, *span in zip(targets, [0, *ends], ends)}

    @property
    def log_evidence(self) -> Any:
        return self._table[-1]

    @property
    def impossible(self) -> list[int]:
        """The numbers of the impossible rows, counted from 0."""
        return np.flatnonzero(self.log_evidence == -math.inf).tolist()

    def row(self, number: int) -> Any:
        """One row as a Posterior. If it is impossible, reading it names the conflict."""
        return self.model.given(row_values(self.model, self.observations.columns, number))

    def __getitem__(self, key: Any) -> Any:
        variable = self.model.wiring.resolve(key)
        wire = self.model.space(variable)
        if variable in self._slots:
            entries = self._table[self._slots[variable]].T
        elif self.observations.is_complete(variable):
            column = self.observations.columns[variable]
            certain = (
                np.eye(len(wire))[column] if column.ndim == 1 else np.pad(column, ((0, 0), (0, wire**2)))
            )
            entries = np.where(self.log_evidence[:, None] > -math.inf, certain, math.nan)
        else:
            raise UnknownVariable(f"{variable!r} was not asked for. Add it to variables=[...].")
        if isinstance(wire, finstoch.Outcomes):
            return FiniteColumn(wire, entries)
        return GaussianColumn(entries[:, :wire], entries[:, wire:].reshape(-1, wire, wire))

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def to_dict(self) -> dict[str, Any]:
        """Flat columns, such as ``"lung=yes"``, and then ``"log_evidence"``. A name in use is primed."""
        parts = [part for variable in self for part in self[variable].parts(variable).items()]
        taken, columns = set(self.observations.others), {}
        for name, column in (*parts, ("log_evidence", self.log_evidence)):
            taken.add(name := fresh(name, taken))
            columns[name] = column
        return columns

    def _carried(self) -> dict[Any, Any]:
        return {
            header: cells_of(self.observations.sheet.columns[header]) for header in self.observations.others
        }

    def to_pandas(self) -> Any:
        """The table's columns that were not evidence, then those of :meth:`to_dict`, on the same index."""
        return import_module("pandas").DataFrame(
            self._carried() | self.to_dict(), self.observations.sheet.index
        )

    def to_polars(self) -> Any:
        return import_module("polars").DataFrame(
            {str(k): v for k, v in self._carried().items()} | self.to_dict()
        )

    def __repr__(self) -> str:
        impossible = f", {len(self.impossible)} of them impossible" if self.impossible else ""
        return f"<posteriors for {len(self.log_evidence)} rows{impossible}: {listing(self)}>"


class _AlikePosteriors(RowPosteriors):
    """Gaussian rows with no gaps, which share their covariances."""

    def __init__(self, model: Model, observations: Observations, log_evidence: Any, moments: Any) -> None:
        super().__init__(model, observations, (), log_evidence[None])
        self._moments = moments

    def __getitem__(self, key: Any) -> Any:
        if (moments := self._moments.get(self.model.wiring.resolve(key))) is None:
            return super().__getitem__(key)
        means, cov = moments[0].T, moments[1]
        return GaussianColumn(
            np.broadcast_to(means, means.shape), np.broadcast_to(cov, (len(means), *cov.shape))
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._moments)

    def __len__(self) -> int:
        return len(self._moments)


def table_height(model: Model, targets: Sequence[str]) -> int:
    """The numbers in the result for one row."""
    return 1 + sum(_width(model.space(variable)) for variable in targets)


def _width(wire: Any) -> int:
    return len(wire) if isinstance(wire, finstoch.Outcomes) else wire + wire**2


def row_values(model: Model, columns: Mapping[str, Any], row: int) -> dict[str, Any]:
    cells = ((v, column[row]) for v, column in columns.items() if not gaps(column[row : row + 1 or None])[0])
    return {v: cell if np.ndim(cell) else model.space(v).names[cell] for v, cell in cells}


def targets_for(model: Model, observations: Observations, variables: Sequence[Any] | None) -> list[str]:
    """The variables to report, in the model's order: by default, all that some row leaves unobserved."""
    require_inputs(model.wiring, observations)
    if variables is None:
        return [variable for variable in model.variables if not observations.is_complete(variable)]
    named = {model.wiring.resolve(v) for v in ([variables] if isinstance(variables, str) else variables)}
    return [variable for variable in model.variables if variable in named]


def result_chunks(
    model: Model,
    observations: Observations,
    targets: Sequence[str],
    executor: Executor | None,
    progress: bool | None,
) -> Iterator[tuple[slice, Any]]:
    """For consecutive rows, a table with a column for each: the targets' marginals, then the log evidence."""
    rows, entries = observations.sheet.length, table_height(model, targets)
    seconds = _SECONDS_PER_BOX * max(1, len(model.wiring.nodes))
    is_finite = isinstance(model.functor, finstoch.Functor) and model.wiring.nodes
    if not (rows and is_finite and NETWORKS.after(seconds * rows)):
        job = partial(_one_by_one, model, observations.columns, targets)
        if rows and model.category.name == "Gauss" and _alike(model, observations.columns, targets, [0]):
            job, entries = partial(_by_pattern, *job.args), max(entries, sum(model.spaces.values()))
            is_whole = not observations.has_gaps
            seconds = _SECONDS_PER_ENTRY * entries * (1 if is_whole else 100)
        yield from inversion.chunks.in_chunks(job, np.arange(rows), seconds, entries, executor, progress)
        return
    batch, cells = plan_rows(model, observations, targets, MARGINALS)
    for chunk, (table, _) in inversion.chunks.in_chunks(
        batch.solve, cells, batch.seconds, entries, executor, progress
    ):
        yield chunk, table


def plan_rows(model: Model, observations: Observations, targets: Sequence[str], goal: int) -> tuple[Any, Any]:
    """A compiled batch for a finite model, and the cells that it takes."""
    network = network_of(model)
    numbers = np.array([network.numbers[variable] for variable in observations.columns], np.int64)
    cells = np.array([*observations.columns.values()], np.int32).reshape(
        len(numbers), observations.sheet.length
    )
    return BATCHES.load().plan_batch(network, numbers, cells, network.flags(targets), goal), cells


def _one_by_one(model: Model, columns: Mapping[str, Any], targets: Sequence[str], rows: Any) -> Any:
    table = np.full((table_height(model, targets), len(rows)), math.nan)
    for k, row in enumerate(rows):
        values = row_values(model, columns, row)
        hidden = [variable for variable in targets if variable not in values]
        table[-1, k], marginals = engines.solve(model, Evidence(values, {}, {}), hidden)
        if table[-1, k] > -math.inf and targets:
            states = (
                model.category.point((model.space(v),), values[v]) if v in values else marginals[v]
                for v in targets
            )
            table[:-1, k] = np.concatenate([_entries(state) for state in states])
    return table


def _by_pattern(model: Model, columns: Mapping[str, Any], targets: Sequence[str], rows: Any) -> Any:
    """In Gauss, rows with the same gaps have the same covariances, and means that are linear in the cells."""
    table = np.empty((table_height(model, targets), len(rows)))
    missing = np.packbits(
        [np.zeros(len(rows), bool), *(gaps(column[rows]) for column in columns.values())], 0
    )
    order = np.lexsort(missing)
    for group in np.split(order, 1 + np.flatnonzero(np.diff(missing[:, order]).any(0))):
        if (found := _alike(model, columns, targets, rows[group])) is None:
            table[:, group] = _one_by_one(model, columns, targets, rows[group])
            continue
        (table[-1, group], moments), top = found, 0
        if len(group) == 1 and moments:
            table[:-1, group[0]] = np.concatenate([part for both in moments.values() for part in both], None)
            continue
        for means, cov in moments.values():
            middle, bottom = top + len(means), top + len(means) + cov.size
            table[top:middle, group], table[middle:bottom, group], top = means, cov.reshape(-1, 1), bottom
    return table


def _alike(model: Model, columns: Mapping[str, Any], targets: Sequence[str], rows: Any) -> Any:
    readings = {v: column[rows] for v, column in columns.items() if not math.isnan(column[rows[0], 0])}
    return inversion.gauss_networks.rows_at_once(model, readings, targets, len(rows))


def _entries(state: Any) -> Any:
    return state.probabilities if isinstance(state, finstoch.State) else np.append(state.mean, state.cov)


def given_rows(
    model: Model,
    observations: Observations,
    variables: Sequence[Any] | None,
    executor: Executor | None,
    progress: bool | None,
) -> RowPosteriors:
    targets, rows = targets_for(model, observations, variables), observations.sheet.length
    entries = table_height(model, targets)
    require_memory(8 * rows * entries, f"The result for {rows} rows", "Ask for fewer, with variables=[...].")
    is_whole = model.category.name == "Gauss" and not observations.has_gaps
    is_lean = is_whole and sum(model.spaces.values()) <= 2 * entries  # it finds every mean, asked for or not
    if rows and is_lean and not (executor or progress):
        found = inversion.gauss_networks.rows_at_once(model, observations.columns, targets, rows)
        if found is not None:
            return _AlikePosteriors(model, observations, *found)
    table = np.empty((entries, rows))
    for chunk, part in result_chunks(model, observations, targets, executor, progress):
        table[:, chunk] = part
    result = RowPosteriors(model, observations, targets, table)
    if result.impossible:
        message = (
            f"These rows, counted from 0, are impossible and have NaN results: {listing(result.impossible)}."
        )
        warnings.warn(f"{message} Read .row(number).log_evidence to see why.", stacklevel=3)
    return result
