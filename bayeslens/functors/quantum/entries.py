"""From the numbers that users type to checked density matrices, effects and channels."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np

from bayeslens.diagrams.signature import show_type
from bayeslens.errors import InvalidKernel, TypeMismatch
from bayeslens.functors import protocols
from bayeslens.functors.finstoch import entries as finite
from bayeslens.functors.protocols import Space
from bayeslens.functors.quantum import spectra
from bayeslens.functors.quantum.operations import Kraus, confined
from bayeslens.functors.quantum.positives import Positive
from bayeslens.functors.quantum.wires import blocks_of, dephased, dimension, require_matrices

ROUNDING = 1e-8
"""A defect up to this size is taken for rounding. A larger one is refused."""
_EXACT = 1e-14


def numbers(values: Any, who: str) -> Any:
    """A new complex array. Entries may be strings such as ``"1/3"``."""
    if isinstance(values, protocols.Kernel | protocols.Predicate):
        if values.category.name != "Quantum":
            raise TypeMismatch(
                f"{who} is given something of {values.category}, and categories do not mix. "
                "Give numbers, or bring it from FinStoch with quantum.embed."
            )
        raise TypeMismatch(f"{who} needs numbers. Pass the .matrix or the .kraus of what you gave it.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InvalidKernel(
            f"The rows or matrices of {who} differ in size. Give them all one shape."
        ) from None
    if array.dtype.kind not in "biufc":
        array = np.array(values, object)
        array = np.reshape([_number(entry, who) for entry in array.flat], array.shape)
    array = array.astype(complex, order="C")
    if not array.size or not abs(np.vdot(array, array)) < 1e200:
        raise InvalidKernel(f"{who} needs entries that are finite numbers, of size at most 1.")
    return array


def _number(entry: Any, who: str) -> Any:
    value: Any = entry if isinstance(entry, Number) else finite.numbers([entry], who).item()
    return np.inf if abs(value) > 1e100 else complex(value)


def _misshapen(array: Any, shape: tuple[int, ...], wires: str, who: str) -> InvalidKernel:
    return InvalidKernel(f"{who} has shape {array.shape}, but {wires} needs {shape[0]} rows of {shape[1]}.")


def _positive(matrix: Any, space: Space, who: str, rule: str) -> Any:
    """The matrix, once it is known to be positive semidefinite, and diagonal on classical wires."""
    if matrix.shape != (shape := (dimension(space),) * 2):
        raise _misshapen(matrix, shape, show_type(space), who)
    adjoint = matrix.conj().T
    skew = matrix - adjoint
    if np.vdot(skew, skew).real > ROUNDING**2 and (defects := np.abs(skew)).max() > ROUNDING:
        i, j = map(int, np.unravel_index(defects.argmax(), defects.shape))
        raise InvalidKernel(
            f"{who} is not Hermitian: entry ({i}, {j}) is {matrix[i, j]:.6g}, but the conjugate of entry "
            f"({j}, {i}) is {adjoint[i, j]:.6g}. {rule}"
        )
    matrix = (matrix + adjoint) * 0.5
    if not spectra.is_positive(matrix, ROUNDING):
        least = np.linalg.eigvalsh(matrix)[0]
        raise InvalidKernel(f"{who} is not positive semidefinite: it has the eigenvalue {least:.6g}. {rule}")
    diagonal = dephased(matrix, space)
    if diagonal is not matrix and np.abs(matrix - diagonal).max() > ROUNDING:
        raise _coherence(space, who)
    return diagonal


def _coherence(space: Space, who: str) -> InvalidKernel:
    return InvalidKernel(
        f"{who} has a superposition of the outcomes of a classical wire in {show_type(space)}. "
        "Measure it first, or make the wire quantum by giving its dimension rather than its outcomes."
    )


def density(array: Any, space: Space, who: str) -> Positive:
    """A state, from a density matrix, or from a unit vector as a flat list or a column."""
    size = dimension(space)
    if array.shape in ((size,), (size, 1)) and array.shape != (1, 1):
        return _pure(array.reshape(size, 1), space, who)
    matrix = _positive(array, space, who, "A density matrix has eigenvalues that are probabilities.")
    trace = matrix.trace().real
    if abs(trace - 1) > ROUNDING:
        raise InvalidKernel(f"{who} has trace {trace:.10g}, not 1. Divide it by its trace.")
    return Positive(space, matrix / trace if abs(trace - 1) > _EXACT else matrix)


def _pure(vector: Any, space: Space, who: str) -> Positive:
    norm = np.linalg.norm(vector)
    if abs(norm - 1) > ROUNDING:
        raise InvalidKernel(
            f"{who} is a vector of length {norm:.10g}, not 1. Divide amplitudes by their length, "
            "or put probabilities on a diagonal with numpy.diag."
        )
    blocks = blocks_of(space)
    rows = max(blocks, key=lambda rows: np.linalg.norm(vector[rows]))
    within = np.zeros_like(vector)
    within[rows] = vector[rows]
    if np.abs(vector - within).max() > ROUNDING:
        raise _coherence(space, who)
    return Positive(space, spectrum=spectra.Spectrum(within / norm, np.ones(1)))


def effect(array: Any, space: Space, who: str) -> Positive:
    rule = "An effect has its eigenvalues in [0, 1]."
    matrix = _positive(array, space, who, rule)
    if not spectra.is_positive(-matrix, 1 + ROUNDING):
        raise InvalidKernel(
            f"{who} has the eigenvalue {np.linalg.eigvalsh(matrix)[-1]:.10g}. {rule} "
            "Divide it by that: conditioning is the same."
        )
    return Positive(space, matrix)


def channel(array: Any, dom: Space, cod: Space, who: str) -> Kraus:
    """An operation, from Kraus operators or from a single one."""
    operators, shape = array if array.ndim == 3 else array[None], (dimension(cod), dimension(dom))
    if operators.shape[1:] != shape:
        wires = f"{show_type(dom)} → {show_type(cod)}"
        raise _misshapen(operators[0], shape, wires, f"{who} has an operator that")
    stacked = operators.reshape(-1, shape[1])
    require_matrices(4, shape[1], shape[1])
    total = dephased(stacked.conj().T @ stacked, dom)
    defect = np.abs(total - np.eye(shape[1])).max()
    if defect > ROUNDING:
        least, most = np.linalg.eigvalsh(total)[[0, -1]]
        raise InvalidKernel(
            f"{who} is not a channel, for it does not preserve the trace: Σ K†K must be the identity, "
            f"but its eigenvalues run from {least:.10g} to {most:.10g}."
            + " A single matrix must be unitary; for a table of probabilities use quantum.embed."
            * (array.ndim == 2)
        )
    if defect > _EXACT:
        operators = operators @ (3 * np.eye(shape[1]) - total) / 2  # total^(-1/2), to second order
    _require_classical_outputs(operators, dom, cod, who)
    return confined(operators, dom, cod)


def _require_classical_outputs(operators: Any, dom: Space, cod: Space, who: str) -> None:
    """No input may lead to a coherence between two blocks of the output."""
    targets = blocks_of(cod)
    for columns in blocks_of(dom) if len(targets) > 1 else ():
        parts = [operators[:, rows[:, None], columns].reshape(len(operators), -1) for rows in targets]
        for k in range(1, len(parts)):
            earlier = np.hstack(parts[:k])
            if np.abs(np.linalg.qr(parts[k].conj().T, "r") @ earlier).max() > ROUNDING:
                raise _coherence(cod, f"{who} gives an output that")


def choi_operators(array: Any, dom: Space, cod: Space, who: str) -> Any:
    """Kraus operators, from a Choi matrix."""
    rule = "So the map is not completely positive, and is no channel."
    factor = spectra.of_matrix(_positive(array, dom + cod, who, rule), dom + cod).factor
    if not factor.size:
        raise InvalidKernel(f"{who} is zero, so it does not preserve the trace.")
    return factor.T.reshape(-1, dimension(dom), dimension(cod)).transpose(0, 2, 1)
