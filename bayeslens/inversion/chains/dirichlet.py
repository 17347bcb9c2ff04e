"""An unknown finite kernel with Dirichlet rows, whose Bayesian inverse is exact: add the counts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence, InvalidKernel
from bayeslens.functors.finstoch import entries, tables
from bayeslens.functors.finstoch.kernels import make
from bayeslens.functors.finstoch.outcomes import Outcomes, as_space, shape_of, space_of_keys
from bayeslens.functors.finstoch.tables import Table
from bayeslens.functors.protocols import Space
from bayeslens.limits import require_memory
from bayeslens.seam import Plottable
from bayeslens.seeds import sample_count, seeded

_STIRLING = 1e5


class Dirichlet(Plottable):
    """A state on the kernels ``dom → cod``: row ``x`` is Dirichlet with the parameters ``counts[x]``.

    The rows are independent. A count of zero says that the entry is zero.
    """

    def __init__(self, dom: Space, cod: Space, table: Table) -> None:
        self.dom, self.cod, self.table = dom, cod, table

    @property
    def counts(self) -> Any:
        """One row for each input."""
        return tables.export(self.table)

    @property
    def mean(self) -> Any:
        """The expected kernel, which is also the prediction of the next outcome from each input."""
        return make(self.dom, self.cod, tables.normalise(self.table))

    def updated(self, counts: Any) -> Dirichlet:
        """The posterior, once input ``x`` has led to output ``y`` ``counts[x, y]`` times."""
        return Dirichlet(self.dom, self.cod, tables.add(self.table, np.asarray(counts)))

    def log_evidence(self, counts: Any) -> float:
        """The log-probability of the outputs of one sequence with these counts, given its inputs."""
        prior, counts = tables.floats(self.table), np.asarray(counts)
        seen = counts > 0
        if not prior[seen].all():
            return -np.inf
        return _log_rising(prior[seen], counts[seen]) - _log_rising(prior.sum(1), counts.sum(1))

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The ends of each entry's equal-tailed credible interval, from its beta marginal."""
        from scipy.special import betainccinv, betaincinv

        if not 0 < level < 1:
            raise InvalidEvidence(
                f"The level of an interval lies between 0 and 1, as 0.95 does, not {level}."
            )
        own, tail = tables.floats(self.table), (1 - level) / 2
        rest = _sum_before(own) + _sum_before(own[:, ::-1])[:, ::-1]
        certain = (own == 0) | (rest == 0)
        low, high = (np.where(certain, own > 0, end(own, rest, tail)) for end in (betaincinv, betainccinv))
        return low, high

    def sample(self, count: int, seed: Any = None) -> Any:
        """Independent matrices, in an array of shape (count, inputs, outputs)."""
        count = sample_count(count)
        require_memory(16 * count * self.table.size, f"{count} matrices", "Draw them in batches.")
        rng = seeded(seed)
        return np.stack([rng.dirichlet(row, count) for row in tables.floats(self.table)], 1)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dirichlet):
            return NotImplemented
        return (self.dom, self.cod) == (other.dom, other.cod) and tables.equal(self.table, other.table)

    def __repr__(self) -> str:
        return f"Dirichlet rows with mean\n{self.mean}"


def dirichlet(counts: Any, dom: Any = None, cod: Any = None) -> Dirichlet:
    """A prior on kernels, from pseudo-counts laid out as the rows of ``finstoch.kernel`` are.

    >>> dirichlet([[1, 1], [1, 1]]).updated([[3, 0], [1, 1]]).mean
    0 ↦ 4/5|0⟩ + 1/5|1⟩
    1 ↦ 1/2|0⟩ + 1/2|1⟩
    """
    who, counts = "the Dirichlet prior", entries.by_label(counts)
    rows = list(counts.values()) if isinstance(counts, Mapping) else counts
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        named = space_of_keys({key: 0 for row in rows for key in row})
        shape = (len(rows), *shape_of(named))
    else:
        named, shape = None, entries.numbers(rows, who).shape
    if len(shape) < 2:
        raise InvalidKernel("A Dirichlet prior needs a row of counts for each input, as in [[1, 1], [1, 1]].")
    wires = tuple(map(Outcomes.of, shape))
    inputs = space_of_keys(counts) if isinstance(counts, Mapping) else wires[: -len(named or "1")]
    inputs = inputs if dom is None else as_space(dom)
    outputs = (named or wires[-1:]) if cod is None else as_space(cod)
    table = entries.matrix(counts, inputs, outputs, who)
    if not (some := tables.positive(table).any(1)).all():
        raise InvalidKernel(f"Row {some.argmin()} of {who} is all zeros. Give it a positive count.")
    return Dirichlet(inputs, outputs, table)


def _sum_before(rows: Any) -> Any:
    """The sum of the entries to the left of each. Taking an entry from the total would cancel."""
    return np.pad(rows[:, :-1].cumsum(1), ((0, 0), (1, 0)))


def _log_rising(starts: Any, lengths: Any) -> float:
    """``Σ log a (a + 1) ... (a + n - 1)``, by Stirling's series where two log-gammas would cancel."""
    from scipy.special import gammaln

    large = np.maximum(starts, _STIRLING)
    series = (large - 0.5) * np.log1p(lengths / large) + lengths * (np.log(large + lengths) - 1)
    series += (1 / (large + lengths) - 1 / large) / 12
    return float(np.where(starts > _STIRLING, series, gammaln(starts + lengths) - gammaln(starts)).sum())
