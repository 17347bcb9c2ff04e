"""Compiled sweeps along finite chains, in rescaled floats.

Sequences lie end to end: sequence ``k`` is at the positions ``bounds[k]:bounds[k + 1]``, and the
likelihood of each state at position ``t`` is the row ``likelihoods[codes[t]]``. Transitions come as a
stack, with one matrix for each step or one for all. Nothing here allocates, so nothing counts references.
With a few states, ``unrolled`` has one entry for each, and the sweeps are compiled for just that number.
"""

from __future__ import annotations

import math
from typing import Any

from numba import uint64

from bayeslens.inversion.chains.hmm_panels import best_source, max_sum, nearby, sum_product
from bayeslens.jit import REORDER, compiled, inner, lean

FLOOR = 1e-200
"""Underflow errs by under 1e-323, which is nothing beside a predicted weight of at least this."""
BLOCK, LOOKAHEAD = 1024, 64
_RESCALE = 2.0**-100
"""Weights that sum to less are divided by this. It is done in a loop, which no compiler makes branchless."""


@inner(inline="always")
def at_step(stack: Any, step: int) -> Any:
    return stack[uint64(min(step, len(stack) - 1))]


@inner(forceinline=True, **lean())
def _lost(
    before: Any, weights: Any, after: Any, log_likelihood: Any, log_matrix: Any, faint: float, size: int
) -> bool:
    """Whether a state that can occur leads to one whose predicted weight is under the floor."""
    for i in range(size):
        if weights[i] < faint and before[i] > 0 and log_likelihood[i] > -math.inf:
            for j in range(size):
                if after[j] < FLOOR and log_matrix[i, j] > -math.inf:
                    return True
    return False


@compiled(fastmath=REORDER, **lean())
def forward(
    start: Any,
    panels: Any,
    log_matrices: Any,
    faint: float,
    likelihoods: Any,
    log_likelihoods: Any,
    codes: Any,
    bounds: Any,
    scratch: Any,
    filtered: Any,
    log_evidence: Any,
    unrolled: Any,
) -> bool:
    """``filtered[t] ∝ (filtered[t - 1] A) ∘ likelihood[t]``. Returns False if floats will not do.

    Each predicted weight is kept either truly zero or above the floor, and so is right to rounding. Only a
    weight under ``faint`` can break that. The weights are rescaled now and then, not at every step, so that
    no step waits for a division.
    """
    size, weights = len(unrolled) or len(start), nearby(scratch[2], unrolled)
    before, after = nearby(scratch[0], unrolled), nearby(scratch[1], unrolled)
    for k in range(len(bounds) - 1):
        rescalings, total = 0, 1.0
        for i in range(size):
            after[i] = start[i]
        first, length = bounds[k], bounds[k + 1] - bounds[k]
        for step in range(length):
            code, out, total = uint64(codes[uint64(first + step)]), filtered[uint64(first + step)], 0.0
            likelihood = likelihoods[code]
            for i in range(size):
                before[i] = prior = after[i]
                weights[i] = weight = prior * likelihood[i]
                total += weight
            if total < FLOOR:
                return False
            sum_product(weights, at_step(panels, step), after, unrolled)
            share, low = 1 / total, 0
            for i in range(size):
                out[i] = weights[i] * share
                low += after[i] < FLOOR
            if step == length - 1:
                break
            if low and _lost(
                before, weights, after, log_likelihoods[code], at_step(log_matrices, step), faint, size
            ):
                return False
            while total < _RESCALE:
                rescalings, total = rescalings + 1, total / _RESCALE
                for i in range(size):
                    after[i] /= _RESCALE
        log_evidence[k] = rescalings * math.log(_RESCALE) + math.log(total)
    return True


@compiled(fastmath=REORDER, **lean())
def backward(
    last: Any,
    transposed: Any,
    likelihoods: Any,
    codes: Any,
    bounds: Any,
    filtered: Any,
    scratch: Any,
    smoothed: Any,
    unrolled: Any,
) -> None:
    """Apply each transition's inverse at its filtered prior, from the last to the first.

    That is ``smoothed[t] ∝ filtered[t] ∘ pulled``, where ``pulled = A ratio`` and ``ratio`` is the next
    smoothed state over the next predicted one, and is ``last`` at a sequence's end. If ``codes[t]`` is ``t``,
    it can overwrite the likelihoods.
    """
    size = len(unrolled) or filtered.shape[1]
    pulled, ratio = nearby(scratch[0], unrolled), nearby(scratch[1], unrolled)
    for k in range(len(bounds) - 1):
        first = bounds[k]
        for i in range(size):
            pulled[i] = last[i]
        for t in range(bounds[k + 1] - 1, first - 1, -1):
            at = uint64(t)
            prior, likelihood, out, total = filtered[at], likelihoods[uint64(codes[at])], smoothed[at], 0.0
            for i in range(size):
                total += prior[i] * pulled[i]
            while 0 < total < _RESCALE:
                total /= _RESCALE
                for i in range(size):
                    pulled[i] /= _RESCALE
            share = 1 / total
            for i in range(size):
                weight = likelihood[i] * pulled[i]
                ratio[i] = weight if prior[i] > 0 else 0.0
            for i in range(size):
                out[i] = prior[i] * pulled[i] * share
            if t > first:
                sum_product(ratio, at_step(transposed, t - first - 1), pulled, unrolled)


@inner(forceinline=True, **lean())
def _best(scores: Any, extra: Any, unrolled: Any) -> int:
    best, top = 0, scores[0] + extra[0]
    for i in range(1, len(unrolled) or len(extra)):
        score = scores[i] + extra[i]
        best, top = (i, score) if score > top else (best, top)
    return best


@inner(**lean())
def _score(
    entry: Any,
    panels: Any,
    log_likelihoods: Any,
    codes: Any,
    step: int,
    scores: Any,
    onward: Any,
    unrolled: Any,
) -> None:
    """``scores[t, j]`` is the log-weight of the best path to ``j``. ``onward`` is the next block's entry.

    The last two rows of ``scores`` are scratch.
    """
    size, top = len(unrolled) or log_likelihoods.shape[1], -math.inf
    ahead, here = nearby(scores[-1], unrolled), nearby(scores[-2], unrolled)
    for i in range(size):
        top = max(top, entry[i])
    for i in range(size):
        ahead[i] = entry[i] - top
    for t in range(len(codes)):
        row, likelihood = scores[t], log_likelihoods[uint64(codes[t])]
        for i in range(size):
            here[i] = ahead[i] + likelihood[i]
        for i in range(size):
            row[i] = here[i]
        max_sum(here, at_step(panels, step + t), ahead, unrolled)
        if t == BLOCK - 1:
            for i in range(size):
                onward[i] = ahead[i]


@inner(**lean())
def _retrace(scores: Any, panels: Any, columns: Any, step: int, path: Any, unrolled: Any) -> None:
    """Fill in the best path that leads to ``path[-1]``."""
    state = path[-1]
    for t in range(len(path) - 2, -1, -1):
        if len(unrolled) > 2:
            state = best_source(scores[uint64(t)], at_step(panels, step + t), state, unrolled)
        else:
            state = _best(scores[uint64(t)], at_step(columns, step + t)[uint64(state)], unrolled)
        path[uint64(t)] = state


@compiled(**lean())
def viterbi(
    log_start: Any,
    panels: Any,
    columns: Any,
    log_likelihoods: Any,
    codes: Any,
    bounds: Any,
    scores: Any,
    entries: Any,
    guesses: Any,
    zeros: Any,
    path: Any,
    unrolled: Any,
) -> bool:
    """The most probable path, with no table of back-pointers. Returns False if no path can occur.

    Only one block of scores is kept, and the scores on entry to each block. A block is retraced at once,
    from the best state a little past its end. That guesses the state in which the next block starts. A
    second pass, from the last block to the first, redoes each block whose guess was wrong.
    """
    for k in range(len(bounds) - 1):
        seen, states = codes[bounds[k] : bounds[k + 1]], path[bounds[k] : bounds[k + 1]]
        blocks = (len(seen) + BLOCK - 1) // BLOCK
        for i in range(len(log_start)):
            entries[0, i] = log_start[i]
        for block in range(blocks):
            step = block * BLOCK
            stop = min(len(seen), step + BLOCK + LOOKAHEAD)
            _score(
                entries[block],
                panels,
                log_likelihoods,
                seen[step:stop],
                step,
                scores,
                entries[block + 1],
                unrolled,
            )
            states[stop - 1] = last = _best(scores[stop - 1 - step], zeros, unrolled)
            if scores[stop - 1 - step, last] == -math.inf:
                return False
            _retrace(scores, panels, columns, step, states[step:stop], unrolled)
            guesses[block] = states[min(step + BLOCK, stop - 1)]
        for block in range(blocks - 2, -1, -1):
            step, stop = block * BLOCK, (block + 1) * BLOCK
            if states[stop] != guesses[block]:
                _score(
                    entries[block],
                    panels,
                    log_likelihoods,
                    seen[step:stop],
                    step,
                    scores,
                    entries[-1],
                    unrolled,
                )
                _retrace(scores, panels, columns, step, states[step : stop + 1], unrolled)
    return True


@compiled(**lean())
def sample(filtered: Any, columns: Any, in_logs: bool, uniform: Any, weights: Any, paths: Any) -> None:
    """Draw the last state, then each earlier one from the transition's inverse at its filtered prior."""
    length, size = filtered.shape
    for n in range(len(paths)):
        state = 0
        for t in range(length - 1, -1, -1):
            prior, column, is_last = filtered[t], at_step(columns, t)[state], t == length - 1
            top, total = -math.inf, 0.0
            if in_logs:
                for i in range(size):
                    weights[i] = prior[i] + (0.0 if is_last else column[i])
                    top = max(top, weights[i])
            for i in range(size):
                total += math.exp(weights[i] - top) if in_logs else prior[i] * (1.0 if is_last else column[i])
                weights[i] = total
            target, state = uniform[n, t] * total, 0
            for i in range(size - 1):
                state += weights[i] <= target
            paths[n, t] = state
