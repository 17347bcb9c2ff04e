"""Networks of tables: their kernel by contraction, their mode, and samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bayeslens.diagrams.elimination import plan
from bayeslens.functors.finstoch import tables
from bayeslens.functors.finstoch.kernels import make, require_table
from bayeslens.functors.finstoch.outcomes import shape_of
from bayeslens.functors.finstoch.tables import Table
from bayeslens.functors.protocols import Factor, spaces_of
from bayeslens.limits import require_memory

_HOPELESS = 1e15
_SMALL = 512


class _Tensor(NamedTuple):
    """A table with one axis for each of some distinct variables."""

    table: Table
    axes: tuple[str, ...]

    def along(self, axes: Sequence[str]) -> Table:
        """The table with its axes in this order, and of length one where it has no such variable."""
        if self.axes == axes:
            return self.table
        lengths = dict(zip(self.axes, self.table.shape))
        table = self.table.transpose([self.axes.index(axis) for axis in axes if axis in lengths])
        return table.reshape([lengths.get(axis, 1) for axis in axes])

    def times(self, other: _Tensor) -> _Tensor:
        axes = tuple(dict.fromkeys(self.axes + other.axes))
        return _Tensor(tables.multiply(self.along(axes), other.along(axes)), axes)


def _tensor(factor: Factor) -> _Tensor:
    """A box that reads one variable on two ports is its own diagonal."""
    kernel, wires = factor.kernel, factor.inputs + factor.outputs
    table, axes = kernel.table.reshape(shape_of(kernel.dom + kernel.cod)), tuple(dict.fromkeys(wires))
    if len(axes) < len(wires):
        ports = [axes.index(wire) for wire in wires]
        table = tables.rearranged(table, lambda part: np.einsum(part, ports, range(len(axes))))
    return _Tensor(table, axes)


def _product(tensors: Sequence[_Tensor]) -> _Tensor:
    if not tensors:
        return _Tensor(np.ones((), np.int64), ())
    return reduce(_Tensor.times, sorted(tensors, key=lambda tensor: len(tensor.axes)))


def _eliminate(
    tensors: list[_Tensor],
    sizes: Mapping[str, int],
    kept: Container[str],
    remove: Callable[[list[_Tensor], str], _Tensor],
) -> list[_Tensor]:
    """Bucket elimination of the variables that are not kept. Returns the tensors that are left."""
    order = plan([tensor.axes for tensor in tensors], sizes, kept, _HOPELESS)
    require_table(order.work)
    rank = {variable: k for k, variable in enumerate(order.separators) if variable not in kept}
    buckets: list[list[_Tensor]] = [[] for _ in range(len(rank) + 1)]

    def file(tensor: _Tensor) -> None:
        buckets[min((rank.get(axis, len(rank)) for axis in tensor.axes), default=len(rank))].append(tensor)

    for tensor in tensors:
        file(tensor)
    for variable, k in rank.items():
        file(remove(buckets[k], variable))
        buckets[k] = []
    return buckets[-1]


def _sum_out(tensor: _Tensor, kept: Container[str]) -> _Tensor:
    summed = tuple(k for k, axis in enumerate(tensor.axes) if axis not in kept)
    if not summed:
        return tensor
    return _Tensor(tables.total(tensor.table, summed), tuple(axis for axis in tensor.axes if axis in kept))


def _summed_product(tensors: list[_Tensor], variable: str) -> _Tensor:
    """The last product and the sum are one matrix product, so the whole clique is never held."""
    *rest, b = sorted(tensors, key=lambda tensor: math.prod(tensor.table.shape))
    if not rest:
        return _sum_out(b, set(b.axes) - {variable})
    a = _product(rest)
    lengths = dict(zip(a.axes + b.axes, a.table.shape + b.table.shape))
    stack = [axis for axis in b.axes if axis in a.axes and axis != variable]
    rows, columns = [x for x in a.axes if x not in b.axes], [x for x in b.axes if x not in a.axes]

    def matrices(tensor: _Tensor, *groups: list[str]) -> Table:
        table = tensor.along(tuple(axis for group in groups for axis in group))
        return table.reshape([math.prod(lengths[axis] for axis in group) for group in groups])

    table = tables.matmul(matrices(a, stack, rows, [variable]), matrices(b, stack, [variable], columns))
    axes = (*stack, *rows, *columns)
    return _Tensor(table.reshape([lengths[axis] for axis in axes]), axes)


def contract(
    factors: Sequence[Factor], inputs: Sequence[str], outputs: Sequence[str], spaces: Mapping[str, Any]
) -> Any:
    dom, cod = tuple([spaces[v] for v in inputs]), tuple([spaces[v] for v in outputs])
    shape = shape_of(dom + cod)
    require_table(math.prod(shape))
    tensors, axes = [_tensor(factor) for factor in factors], list(inputs)
    for variable in outputs:
        if variable in axes:  # a copy, or an input that passes through
            twin = f"{variable}\0{len(axes)}"
            tensors.append(_Tensor(np.eye(len(spaces[variable]), dtype=np.int64), (variable, twin)))
            variable = twin
        axes.append(variable)
    sizes = {axis: length for tensor in tensors for axis, length in zip(tensor.axes, tensor.table.shape)}
    if len(tensors) > 2 and (len(sizes) > 32 or math.prod(sizes.values()) > _SMALL):
        tensors = _eliminate(tensors, sizes, set(axes), _summed_product)
    else:
        require_table(math.prod(sizes.values()))
    table = _sum_out(_product(tensors), axes).along(tuple(axes))
    if table.shape != shape:  # an input that nothing reads
        table = tables.rearranged(table, lambda part: np.broadcast_to(part, shape))
    return make(dom, cod, table)


def mode(factors: Sequence[Factor]) -> dict[str, Any]:
    """Max-product elimination, then the best choices read off backwards."""
    spaces, choices = spaces_of(factors), []
    if len(factors) == 1:
        best = np.unravel_index(tables.argmax(factors[0].kernel.table)[0], shape_of(factors[0].kernel.cod))
        return {variable: spaces[variable].names[k] for variable, k in zip(factors[0].outputs, best)}

    def maximise(tensors: list[_Tensor], variable: str) -> _Tensor:
        tensor = _product(tensors)
        others = tuple(axis for axis in tensor.axes if axis != variable)
        table = tensor.along((*others, variable))
        best = np.asarray(tables.argmax(table))
        choices.append((variable, others, best))
        return _Tensor(
            tables.rearranged(table, lambda t: np.take_along_axis(t, best[..., None], -1)[..., 0]), others
        )

    _eliminate(
        [_tensor(factor) for factor in factors], {v: len(wire) for v, wire in spaces.items()}, (), maximise
    )
    chosen: dict[str, int] = {}
    for variable, others, best in reversed(choices):
        chosen[variable] = int(best[tuple(chosen[other] for other in others)])
    return {variable: wire.names[chosen[variable]] for variable, wire in spaces.items()}


def sample(factors: Sequence[Factor], count: int, rng: Any) -> dict[str, Any]:
    """Ancestral sampling, by the inverse of each row's cumulative sums."""
    spaces = spaces_of(factors)
    require_memory(
        16 * count * len(spaces), f"{count} samples of {len(spaces)} variables", "Draw them in batches."
    )
    drawn: dict[str, Any] = {}
    for kernel, inputs, outputs in factors:
        rows = np.ravel_multi_index([drawn[v] for v in inputs], shape_of(kernel.dom)) if inputs else 0
        cumulative = tables.floats(kernel.table).cumsum(1)
        bounds = np.ascontiguousarray((cumulative[:, :-1] / cumulative[:, -1:]).T)
        uniform, columns = rng.random(count), np.zeros(count, np.intp)
        for bound in bounds:
            columns += uniform >= bound[rows]
        drawn.update(
            zip(outputs, np.unravel_index(columns, shape_of(kernel.cod)) if len(outputs) > 1 else [columns])
        )
    return {variable: spaces[variable].array[positions] for variable, positions in drawn.items()}
