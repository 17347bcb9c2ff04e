"""What a query can do without: boxes that feed nothing wanted, and outcomes that the evidence rules out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint64

from bayeslens.diagrams.elimination import Ints
from bayeslens.inversion.compiled.flat import HAS_ZEROS, HEADS, MEMBERS, TABLE, Flat
from bayeslens.inversion.compiled.program import ALWAYS
from bayeslens.jit import compiled, helper

FEEDS_TARGET, FEEDS_EVIDENCE = 1, 2
_MOST_PASSES = 8


@helper()
def prune(flat: Flat, seen: Ints, wanted: Ints, feeds: Ints, kept: Ints) -> None:
    """Mark what each variable and each factor feeds. A factor is ``kept`` unless that is nothing."""
    factors, members = flat.factors, flat.members
    for variable in range(len(seen)):
        feeds[variable] = FEEDS_EVIDENCE if seen[variable] else wanted[variable]
    for factor in range(len(factors) - 2, -1, -1):
        for member in range(factors[factor, HEADS], factors[factor + 1, MEMBERS]):
            kept[factor] = max(kept[factor], feeds[members[member, 0]])
        for member in range(factors[factor, MEMBERS], factors[factor + 1, MEMBERS]):
            feeds[members[member, 0]] = max(feeds[members[member, 0]], kept[factor])


@helper()
def _leader(groups: Ints, variable: int) -> int:
    while groups[variable] != variable:
        groups[variable] = groups[groups[variable]]
        variable = groups[variable]
    return variable


@helper()
def separate(flat: Flat, seen: Ints, wanted: Ints, feeds: Ints, kept: Ints, groups: Ints) -> None:
    """Drop the parts that the evidence cuts off from what is wanted, unless a zero might rule them out."""
    factors, members, needed = flat.factors, flat.members, len(seen)
    groups[needed] = needed
    for variable in range(needed):
        groups[variable] = needed if wanted[variable] or seen[variable] > ALWAYS else variable
    for joining in range(1, -1, -1):
        for factor in range(len(factors) - 1):
            leader = needed if factors[factor, HAS_ZEROS] else -1
            for member in range(factors[factor, MEMBERS], factors[factor + 1, MEMBERS]):
                if kept[factor] and seen[members[member, 0]] != ALWAYS:
                    other = _leader(groups, members[member, 0])
                    if leader >= 0:
                        groups[min(leader, other)] = max(leader, other)
                    leader = max(leader, other)
            kept[factor] *= joining or leader == needed
    for variable in range(needed):
        feeds[variable] *= _leader(groups, variable) == needed


@helper()
def _mark_possible(
    flat: Flat, factor: int, lengths: Ints, states: Ints, possible: Ints, digits: Ints
) -> None:
    """Flag each remaining outcome of the factor's variables that takes part in a positive entry."""
    members, first = flat.members, flat.first
    start, last = flat.factors[factor, MEMBERS], flat.factors[factor + 1, MEMBERS] - 1
    unmarked, at = 0, flat.factors[factor, TABLE]
    for member in range(start, last + 1):
        variable = members[member, 0]
        unmarked, digits[member] = unmarked + lengths[variable], first[variable]
        at += states[first[variable]] * members[member, 1] * (member < last)
        for k in range(first[variable], first[variable] + lengths[variable]):
            possible[k] = 0
    low, high = uint64(digits[last]), uint64(digits[last] + lengths[members[last, 0]])
    while unmarked:  # along the last variable, which is an output and so has a stride of 1
        some = 0
        for k in range(low, high):
            here = int(flat.tables[uint64(at + states[k])] > 0)
            unmarked, some = unmarked - (here & ~possible[k]), some | here
            possible[k] |= here
        for member in range(start, last if some else start):
            unmarked, possible[digits[member]] = unmarked - 1 + possible[digits[member]], 1
        for member in range(last - 1, start - 2, -1):
            if member < start:
                return
            variable, old = members[member, 0], digits[member]
            wraps = old + 1 == first[variable] + lengths[variable]
            digits[member] = first[variable] if wraps else old + 1
            at += (states[digits[member]] - states[old]) * members[member, 1]
            if not wraps:
                break


@compiled()
def narrow(arrays: Any, codes: Ints, seen: Ints, wanted: Ints, lengths: Ints, states: Ints) -> bool:
    """Arc consistency for one row of evidence, in place. False if the evidence is found impossible.

    Variable ``v`` keeps the outcomes ``states[first[v] : first[v] + lengths[v]]``.
    """
    flat = Flat(*arrays)
    factors, members, first = flat.factors, flat.members, flat.first
    kept = np.zeros(len(factors), np.int64)
    prune(flat, seen, wanted, np.zeros(len(lengths), np.int64), kept)
    changed, revised = np.zeros(len(lengths), np.int64), np.zeros(len(factors), np.int64)
    possible, digits, clock = np.zeros(len(states), np.int64), np.zeros(len(members), np.int64), 1
    for variable in range(len(lengths)):
        if codes[variable, 0] >= 0:
            lengths[variable], states[first[variable]], changed[variable] = 1, codes[variable, 0], clock
    for sweep in range(_MOST_PASSES):
        before = clock
        for step in range(len(factors) - 1):
            factor = step if sweep % 2 else len(factors) - 2 - step
            if not (kept[factor] and factors[factor, HAS_ZEROS]):
                continue
            is_stale = False
            for member in range(factors[factor, MEMBERS], factors[factor + 1, MEMBERS]):
                is_stale |= changed[members[member, 0]] > revised[factor]
            if not is_stale:
                continue
            clock = revised[factor] = clock + 1
            _mark_possible(flat, factor, lengths, states, possible, digits)
            for member in range(factors[factor, MEMBERS], factors[factor + 1, MEMBERS]):
                variable, left = members[member, 0], 0
                for k in range(first[variable], first[variable] + lengths[variable]):
                    states[first[variable] + left], left = states[k], left + possible[k]
                if left == 0:
                    return False
                if left < lengths[variable]:
                    lengths[variable], changed[variable] = left, clock
        if clock == before:
            break
    return True
