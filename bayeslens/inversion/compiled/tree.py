"""The two sweeps, written out as pairwise contractions.

The forward sweep fuses the tables that mention a variable, two at a time, and sums it out. That makes
a tree of *nodes*, with the tables as leaves. The reverse sweep gives each node the rest of the network
as seen from it, its *context*; a node times its context is the posterior on its variables. That is the
box's Bayesian inverse applied to the posterior before it, with the division cancelled.

A node has a scope, and a value and a context that are tensors on parts of that scope. Boxes that feed
no evidence sum to one, so the value of a node made only of them, once summed, is never computed.
"""

from __future__ import annotations

from typing import NamedTuple

from bayeslens.diagrams.elimination import Ints
from bayeslens.inversion.compiled.draft import NODES, UNSET, Draft, add_axis, emit, new_tensor, product, union
from bayeslens.inversion.compiled.program import (
    AXES,
    COUNT,
    EVIDENCE,
    INDICATE,
    LOAD,
    MARGINAL,
    ONE,
    RANK,
    SIZE,
)
from bayeslens.jit import helper

COLUMNS = 10
SCOPE, VALUE, CONTEXT, FIRST, SECOND, SOURCE, OPEN_HEADS, NEXT, PRICE, NEEDED = range(COLUMNS)
"""The columns of a node. ``FIRST`` and ``SECOND`` are its children, and ``SOURCE`` is a leaf's factor, or
``~variable`` for an indicator. ``OPEN_HEADS`` counts the outputs not yet summed, or is near ``NEVER_ONE``.
``NEXT`` links a bucket, and ``PRICE`` is the cost of giving a leaf its context."""
NEVER_ONE = -(2**40)
_WINDOW = 8  # how many partners to consider for the smallest node of a bucket


class Tree(NamedTuple):
    """Node 0 is the empty product, and also ends a list."""

    nodes: Ints
    mentions: Ints
    """For each axis, how many of the nodes that wait to be fused have it."""
    buckets: Ints
    """For each axis to be summed, a list of the waiting nodes in which it comes first; then the roots."""
    queue: Ints
    homes: Ints
    """For each axis, the node at which its marginal is read."""


@helper(forceinline=True)
def new_node(draft: Draft, nodes: Ints, scope: int, first: int, second: int, heads: int) -> int:
    node = draft.used[NODES]
    draft.used[NODES] += 1
    row = nodes[node]
    row[SCOPE], row[FIRST], row[SECOND], row[OPEN_HEADS] = scope, first, second, heads
    row[VALUE], row[CONTEXT], row[PRICE], row[NEEDED] = ONE if heads == 0 else UNSET, ONE, 0, 0
    return node


@helper()
def add_leaf(draft: Draft, tree: Tree, scope: int, source: int, heads: int) -> None:
    node = new_node(draft, tree.nodes, scope, UNSET, UNSET, heads)
    tree.nodes[node, SOURCE] = source
    _mention(draft.tensors[scope], tree.mentions, 1)
    _file(draft.tensors[scope], tree, node)


@helper(forceinline=True)
def _file(scope: Ints, tree: Tree, node: int) -> None:
    bucket = min(scope[AXES], len(tree.buckets) - 1) if scope[RANK] else len(tree.buckets) - 1
    tree.nodes[node, NEXT], tree.buckets[bucket] = tree.buckets[bucket], node


@helper(forceinline=True)
def _mention(scope: Ints, mentions: Ints, change: int) -> None:
    for column in range(AXES, AXES + scope[RANK]):
        mentions[scope[column]] += change


@helper(forceinline=True)
def _value(draft: Draft, node: Ints) -> int:
    """A leaf is loaded when it is first needed, so that it is still in the cache when it is read."""
    if node[VALUE] == UNSET:
        source, scope = node[SOURCE], node[SCOPE]
        emit(
            draft,
            LOAD if source >= 0 else INDICATE,
            scope,
            ONE,
            max(source, ~source),
            draft.tensors[scope, SIZE],
        )
        node[VALUE] = scope
    return node[VALUE]


@helper()
def _fuse(draft: Draft, nodes: Ints, mentions: Ints, a: int, b: int) -> int:
    """The node for the product of two, summed over every variable that no other node mentions."""
    tensors, scope, heads = draft.tensors, new_tensor(draft), nodes[a, OPEN_HEADS] + nodes[b, OPEN_HEADS]
    for child in (a, b):
        _mention(tensors[nodes[child, SCOPE]], mentions, -1)
    cost = union(tensors, draft.axes, nodes[a, SCOPE], nodes[b, SCOPE], mentions, 1, scope)
    _mention(tensors[scope], mentions, 1)
    for child in (a, b):
        own = tensors[nodes[child, SCOPE]]
        for column in range(AXES, AXES + own[RANK]):
            if mentions[own[column]] == 0:
                mentions[own[column]], heads = UNSET, heads - 1
        if nodes[child, FIRST] == UNSET:
            nodes[child, PRICE] = cost
    node = new_node(draft, nodes, scope, a, b, max(heads, NEVER_ONE))
    if heads != 0:
        nodes[node, VALUE] = product(draft, _value(draft, nodes[a]), _value(draft, nodes[b]), scope)
    return node


@helper(forceinline=True)
def _size(draft: Draft, tree: Tree, node: int) -> int:
    return draft.tensors[tree.nodes[node, SCOPE], SIZE]


@helper()
def _line_up(draft: Draft, tree: Tree, axis: int) -> int:
    """Queue a bucket by size, and return its length. Shell sort is enough, even for a star."""
    queue, count, node = tree.queue, 0, tree.buckets[axis]
    while node:
        queue[count], count, node = node, count + 1, tree.nodes[node, NEXT]
    if count == 1:
        queue[1], count = 0, 2
    gap = count
    while gap > 1:
        gap = (gap + 2) // 3
        for i in range(gap, count):
            node, j = queue[i], i
            while j >= gap and _size(draft, tree, queue[j - gap]) > _size(draft, tree, node):
                queue[j], j = queue[j - gap], j - gap
            queue[j] = node
    return count


@helper()
def forward(draft: Draft, tree: Tree) -> None:
    """Empty each bucket: its smallest node is fused with the partner that makes the smallest product."""
    nodes, queue, summed, unsummed = tree.nodes, tree.queue, len(tree.buckets) - 1, new_tensor(draft)
    for axis in range(summed, len(draft.axes)):
        tree.mentions[axis] = -NEVER_ONE
        add_axis(draft, unsummed, axis)
    for axis in range(summed):
        count = _line_up(draft, tree, axis)
        for i in range(count - 1):
            partner, least, stop = i + 1, 2**62, min(count, i + 1 + _WINDOW)
            for j in range(i + 1, stop if count > i + 2 else 0):
                scopes = nodes[queue[i], SCOPE], nodes[queue[j], SCOPE]
                size = union(draft.tensors, draft.axes, scopes[0], scopes[1], queue, 0, UNSET)
                if size < least:
                    partner, least = j, size
            node = _fuse(draft, nodes, tree.mentions, queue[i], queue[partner])
            while partner + 1 < stop and _size(draft, tree, queue[partner + 1]) < _size(draft, tree, node):
                queue[partner], partner = queue[partner + 1], partner + 1
            queue[partner] = node
        if count:
            _file(draft.tensors[nodes[queue[count - 1], SCOPE]], tree, queue[count - 1])
    evidence, node = ONE, tree.buckets[summed]
    while node:
        evidence, node = product(draft, evidence, _value(draft, nodes[node]), unsummed), nodes[node, NEXT]
    emit(draft, EVIDENCE, ONE, evidence, 0, 0)


@helper()
def want_marginals(draft: Draft, tree: Tree, wanted: Ints) -> None:
    """Choose, for each wanted axis, the node at which its marginal costs least."""
    nodes, homes, prices = tree.nodes, tree.homes, tree.queue
    for node in range(1, draft.used[NODES]):
        scope = draft.tensors[nodes[node, SCOPE]]
        price = nodes[node, PRICE] + scope[SIZE]
        for column in range(AXES, AXES + scope[RANK]):
            axis = scope[column]
            if (
                axis < len(draft.axes) - 1
                and wanted[draft.axes[axis, 1]]
                and (not homes[axis] or price <= prices[axis])
            ):
                homes[axis], prices[axis] = node, price
    for axis in range(len(draft.axes)):
        nodes[homes[axis], NEEDED] = homes[axis] > 0


@helper()
def reverse(draft: Draft, tree: Tree, counting: bool) -> None:
    """Hand contexts down to the nodes that need them. Read off the marginals, or the counts."""
    nodes = tree.nodes
    for number in range(1, draft.used[NODES]):
        node = nodes[number]
        if node[FIRST] != UNSET:
            node[NEEDED] |= nodes[node[FIRST], NEEDED] | nodes[node[SECOND], NEEDED]
        elif counting and node[SOURCE] >= 0:
            node[NEEDED] = 1
    for number in range(draft.used[NODES] - 1, 0, -1):
        node = nodes[number]
        if not node[NEEDED]:
            continue
        scope = draft.tensors[node[SCOPE]]
        for column in range(AXES, AXES + scope[RANK]):
            if tree.homes[scope[column]] == number:
                value, alone = _value(draft, node), new_tensor(draft)
                add_axis(draft, alone, scope[column])
                marginal = product(draft, value, node[CONTEXT], alone)
                emit(draft, MARGINAL, ONE, marginal, draft.axes[scope[column], 1], 0)
        if node[FIRST] == UNSET and counting:
            emit(draft, COUNT, ONE, product(draft, node[VALUE], node[CONTEXT], node[SCOPE]), node[SOURCE], 0)
        for side in range(2 if node[FIRST] != UNSET else 0):
            child, sibling = nodes[node[FIRST + side]], nodes[node[SECOND - side]]
            if child[NEEDED]:
                child[CONTEXT] = product(draft, node[CONTEXT], _value(draft, sibling), child[SCOPE])
