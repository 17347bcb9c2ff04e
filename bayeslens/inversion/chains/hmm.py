"""The arrays that the compiled finite sweeps work on, and the choice between floats and log space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslens.functors.finstoch import tables
from bayeslens.inversion.chains import hmm_sweeps, hmm_wide, symbols
from bayeslens.inversion.chains.hmm_panels import pack, unrolling, vectors
from bayeslens.inversion.chains.hmm_pieces import Pieces
from bayeslens.inversion.chains.hmm_sweeps import BLOCK, FLOOR, LOOKAHEAD
from bayeslens.inversion.chains.marginals import stack
from bayeslens.inversion.chains.series import Series
from bayeslens.jit import compiled, lean
from bayeslens.limits import require_memory

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain

_COST_OF_A_STATE, _COST_OF_AN_EDGE = 400, 40
"""A rough cost of each in log space, as a number of entries of a dense product."""
shift_rows = compiled(**lean())(symbols.shift_rows)


class Numbers:
    """A chain's kernels as arrays, in each layout that a sweep wants. They are made once for each chain."""

    def __init__(self, chain: Chain) -> None:
        self._chain, self.size = chain, len(chain.start.cod[0])
        self.unrolled = unrolling(self.size)
        require_memory(72 * len(chain.transitions.arrows) * self.size**2, "The table of transitions")
        self.start, self.log_start = tables.floats(chain.start.table)[0].copy(), chain.start.log_probabilities
        self._table = stack([kernel.table for kernel in chain.transitions.arrows])
        self.log_matrices = np.ascontiguousarray(tables.logs(self._table))
        self.log_columns = self.log_matrices.transpose(0, 2, 1).copy()

    @cached_property
    def columns(self) -> Any:
        return tables.floats(self._table).transpose(0, 2, 1).copy()

    @cached_property
    def panels(self) -> Any:
        return pack(tables.floats(self._table))

    @cached_property
    def transposed(self) -> Any:
        return pack(self.columns)

    @cached_property
    def log_panels(self) -> Any:
        return pack(self.log_matrices)

    @cached_property
    def edges(self) -> tuple[hmm_wide.Edges, hmm_wide.Edges]:
        return hmm_wide.Edges.of(self.log_columns), hmm_wide.Edges.of(self.log_matrices)

    @cached_property
    def faint(self) -> float:
        """The least weight that every transition takes to at least the floor."""
        least = self.log_matrices.min(initial=0.0, where=self.log_matrices > -np.inf)
        return 2 * FLOOR * float(np.exp(min(-least, 600.0)))

    @cached_property
    def suits_floats(self) -> bool:
        """Whether the start is in their range, and a dense product is cheaper than following the edges."""
        edges = np.count_nonzero(self.log_matrices > -np.inf) / len(self.log_matrices)
        is_sparse = self.size**2 > _COST_OF_A_STATE * self.size + _COST_OF_AN_EDGE * edges
        return not is_sparse and bool(((self.start >= FLOOR) | (self.log_start == -np.inf)).all())

    @cached_property
    def emissions(self) -> tuple[Any, Any]:
        """Likelihoods and their logarithms: for each emission, a row for each symbol and one for a gap."""
        schedule = self._chain.emissions
        table = stack([k.table for k in schedule.arrows]) if schedule else np.eye(self.size)[None]

        def rows(numbers: Any, gap: float) -> Any:
            gaps = np.full((len(numbers), 1, self.size), gap)
            return np.concatenate([numbers.transpose(0, 2, 1), gaps], 1).reshape(-1, self.size).copy()

        return rows(tables.floats(table), 1.0), rows(tables.logs(table), 0.0)


class Sweeps:
    """Inference on any number of sequences at once. The results lie end to end, as ``bounds`` says."""

    is_impossible = False
    """Whether some sequence has been found to be."""

    def __init__(self, chain: Chain, sequences: Sequence[Series]) -> None:
        if "numbers" not in chain.cache:
            chain.cache["numbers"] = Numbers(chain)
        self.numbers: Numbers = chain.cache["numbers"]
        self.sequences, self.ends = sequences, [0, *accumulate([len(series.values) for series in sequences])]
        self.bounds, self._shape = np.array(self.ends), (self.ends[-1], self.numbers.size)
        self._log_evidence = np.zeros(len(sequences))
        self._pieces: Any = None
        self._has_logs = sequences[0].offsets is not None
        self._in_logs = False
        if self._has_logs:
            self._logs = _joined([series.values for series in sequences])
            self._codes = np.arange(self._shape[0], dtype=np.int32)
        else:
            self._logs, codes = self.numbers.emissions[1], [series.values for series in sequences]
            if chain.emissions and chain.emissions.varies:
                stride = len(chain.observed) + 1
                codes = [part + stride * np.arange(len(part), dtype=np.int32) for part in codes]
            self._codes = _joined(codes)

    def _empty(self) -> Any:
        steps, size = self._shape
        require_memory(
            24 * steps * size, f"{steps} steps of {size} states", "chain.online() keeps only the last step."
        )
        return np.empty(self._shape)

    @cached_property
    def filtered(self) -> Any:
        filtered, table = self._empty(), None if self._has_logs else self.numbers.emissions[0]
        if self.numbers.suits_floats:
            pieces = Pieces(self.numbers, table, self._logs, self._codes, self.bounds, filtered)
            if pieces.forward():
                self._pieces, self._log_evidence = pieces, pieces.log_evidence
                return filtered
            del pieces
        self._in_logs = True
        return _exponentiate(self.logs(False, filtered))

    @cached_property
    def smoothed(self) -> Any:
        _ = self.filtered
        if self._in_logs:
            return _exponentiate(self.logs(True))
        self._pieces.backward(smoothed := self._pieces.table if self._has_logs else self._empty())
        return smoothed

    @cached_property
    def log_evidence(self) -> list[float]:
        _ = self.filtered
        offsets = [series.offsets.sum() for series in self.sequences] if self._has_logs else 0.0
        return (self._log_evidence + offsets).tolist()

    def logs(self, smooth: bool, out: Any = None) -> Any:
        """The filtered or smoothed log-probabilities, with full precision however small they are."""
        numbers, scratch = self.numbers, np.empty((2, 2, self.numbers.size))
        out = self._empty() if out is None else out
        shared = self._logs, self._codes, self.bounds, scratch, out
        log_evidence = self._log_evidence if self._in_logs else np.zeros(len(self.sequences))
        position = hmm_wide.forward(numbers.log_start, numbers.edges[0], *shared, log_evidence)
        if position >= 0:
            self.is_impossible = True
            k = int(np.searchsorted(self.bounds, position, "right")) - 1
            raise self.sequences[k].impossible(position - int(self.bounds[k]))
        if smooth:
            hmm_wide.backward(numbers.edges[1], *shared)
        return out

    @cached_property
    def most_probable(self) -> Any:
        numbers, longest = self.numbers, max(map(len, self.sequences))
        panels, blocks = numbers.log_panels, longest // BLOCK + 2
        path = np.empty(self._shape[0], np.int64)
        if not hmm_sweeps.viterbi(
            *(numbers.log_start, panels, numbers.log_columns, self._logs, self._codes, self.bounds),
            *(vectors(min(longest, BLOCK + LOOKAHEAD) + 2, panels), np.empty((blocks, numbers.size))),
            *(np.empty(blocks, np.int64), np.zeros(numbers.size), path, numbers.unrolled),
        ):
            self.logs(False)  # which finds the step, and raises
        return path

    @cached_property
    def _filtered_logs(self) -> Any:
        return self.logs(False)

    def sample(self, k: int, count: int, rng: Any) -> Any:
        filtered, numbers = self.filtered, self.numbers
        priors = (self._filtered_logs if self._in_logs else filtered)[self.bounds[k] : self.bounds[k + 1]]
        columns = numbers.log_columns if self._in_logs else numbers.columns
        paths = np.empty((count, len(priors)), np.int64)
        hmm_sweeps.sample(
            priors, columns, self._in_logs, rng.random(paths.shape), np.empty(numbers.size), paths
        )
        return paths


def _joined(arrays: Sequence[Any]) -> Any:
    return np.ascontiguousarray(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays)


def _exponentiate(logs: Any) -> Any:
    with np.errstate(under="ignore"):
        return np.exp(logs, out=logs)
