"""Affine kernels, normal distributions, Gaussian likelihoods and affine supports."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from bayeslens.errors import ImpossibleEvidence, TypeMismatch
from bayeslens.functors import protocols
from bayeslens.functors.gauss import affine, entries, roots
from bayeslens.functors.gauss.affine import Affine
from bayeslens.functors.gauss.roots import Echelon, Floats
from bayeslens.functors.protocols import Space
from bayeslens.limits import require_memory
from bayeslens.seeds import sample_count, seeded


def make(dom: Space, cod: Space, form: Affine) -> Any:
    """A kernel, or a state if ``dom`` is empty, from numbers that are known to fit."""
    if (root := roots.compressed(form.root)) is not form.root:
        form = form._replace(root=root)
    return (Kernel if dom else State)(dom, cod, form)


def regroups(first: Space, second: Space) -> bool:
    """Whether one space is the other with some neighbouring wires joined, as ℝ² is ℝ ⊗ ℝ."""
    ours, theirs = set(accumulate(first)), set(accumulate(second))
    return sum(first) == sum(second) and (ours <= theirs or theirs <= ours)


def show_space(space: Space) -> str:
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    return " ⊗ ".join("ℝ" if wire == 1 else f"ℝ{wire}".translate(raised) for wire in space) or "ℝ⁰"


def _require_space(expected: Space, found: Space, subject: str) -> None:
    if not regroups(expected, found):
        raise TypeMismatch(f"{subject} {show_space(expected)}, but is given {show_space(found)}.")


class Kernel(protocols.Kernel):
    """``x ↦ N(matrix x + offset, cov)``. The covariance is held as a ``root``, and may be singular."""

    def __init__(self, dom: Space, cod: Space, form: Affine) -> None:
        self.dom, self.cod, self.form = dom, cod, form

    @property
    def matrix(self) -> Floats:
        """One row for each output, and one column for each input."""
        return self.form.matrix.copy()

    @property
    def offset(self) -> Floats:
        return self.form.offset.copy()

    @property
    def root(self) -> Floats:
        """A matrix with ``root @ root.T == cov``."""
        return self.form.root.copy()

    @property
    def cov(self) -> Floats:
        affine.require_form(len(self.form.root), len(self.form.root))
        return self.form.root @ self.form.root.T

    @cached_property
    def echelon(self) -> Echelon:
        """The root in triangular form, with as many columns as its rank."""
        root, pivots, terms = roots.echelon(self.form.root)
        return Echelon(root[:, : len(pivots)], pivots, terms[:, : len(pivots)])

    def _then(self, other: Kernel) -> Any:
        return make(self.dom, other.cod, self.form.then(other.form))

    def _tensor(self, other: Kernel) -> Any:
        return make(self.dom + other.dom, self.cod + other.cod, self.form.beside(other.form))

    def _pull(self, predicate: Predicate) -> Predicate:
        return Predicate(self._then(predicate.kernel), predicate.point)

    def _joint(self, prior: State) -> Affine:
        """The output, then the input."""
        return affine.stacked([prior.form.then(self.form), prior.form], 0)

    def _invert(self, prior: State) -> Any:
        return make(self.cod, self.dom, self._joint(prior).split(sum(self.cod))[1])

    def accepting(self, space: Space) -> Any:
        if space == self.dom:
            return self
        _require_space(self.dom, space, "The kernel takes")
        return Kernel(space, self.cod, self.form)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel):
            return NotImplemented
        fits = regroups(self.dom, other.dom) and regroups(self.cod, other.cod)
        return fits and self.form.is_close(other.form)

    def __repr__(self) -> str:
        if not self.cod:
            return "x ↦ ()"
        offset = f" + {_show(self.form.offset)}" if self.form.offset.any() else ""
        return f"x ↦ N({_show(self.form.matrix)} x{offset.replace('+ -', '- ')}, {_show(self.cov)})"


class State(Kernel, protocols.State):
    """A normal distribution, which prints as ``N(mean, cov)``. These are arrays, also in one dimension."""

    @property
    def mean(self) -> Floats:
        return self.offset

    @property
    def std(self) -> Floats:
        """The standard deviation of each coordinate."""
        return roots.norms(self.form.root)

    @property
    def entropy(self) -> float:
        """The differential entropy in nats, on the support."""
        rank = len(self.echelon.pivots)
        return rank * (1 + roots.LOG_TWO_PI) / 2 + self.echelon.log_volume(sum(self.cod))

    def log_density(self, value: Any) -> float:
        """By the length, area or volume of the support, and ``-inf`` off it."""
        return self.form.observed(self.echelon, entries.point(self.cod, value))[0]

    def divergence(self, other: State) -> float:
        """``KL(self ‖ other)`` in nats, which is infinite unless the supports are the same."""
        other = protocols.same_category(self, other, protocols.State).on(self.cod)
        if self.support != other.support:
            return math.inf
        shift = other.echelon.whitened(self.form.offset - other.form.offset)
        spread = sum(np.square(other.echelon.whitened(column)).sum() - 1 for column in self.echelon.root.T)
        return max(0.0, float(spread + shift @ shift) / 2 + other.entropy - self.entropy)

    def sample(self, count: int, seed: Any = None) -> Floats:
        """Independent samples, one in each row."""
        count = sample_count(count)
        root = self.form.root
        require_memory(16 * count * sum(root.shape), f"Drawing {count} samples", "Draw fewer at a time.")
        return self.form.offset + seeded(seed).standard_normal((count, root.shape[1])) @ root.T

    def on(self, space: Space) -> Any:
        if space == self.cod:
            return self
        _require_space(space, self.cod, "The state should be on")
        return State((), space, self.form)

    def _update(self, predicate: Predicate) -> tuple[float, Affine]:
        joint, point = predicate.kernel._joint(self), predicate.point.form
        return joint.observed(roots.echelon(joint.root, len(point.offset)), point)

    def _validity(self, predicate: Predicate) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(self._update(predicate)[0]))

    def _condition(self, predicate: Predicate) -> State:
        log_validity, form = self._update(predicate)
        if log_validity == -math.inf:
            raise ImpossibleEvidence(
                f"The reading {_show(predicate.value)} cannot occur in this state: "
                f"it must lie in {predicate.kernel.push(self).support}."
            )
        return make((), self.cod, form)

    @cached_property
    def support(self) -> Support:
        return Support(self)

    def __repr__(self) -> str:
        return f"N({_show(self.form.offset)}, {_show(self.cov)})"


class Predicate(protocols.Predicate):
    """A likelihood: the density at ``value`` of a ``kernel``, as a function of the kernel's input.

    Being a density, it can exceed 1. ``p & q`` is the product and ``p @ q`` the tensor.
    """

    def __init__(self, kernel: Kernel, point: State) -> None:
        self.kernel, self.point, self.space = kernel, point, kernel.dom

    @property
    def value(self) -> Floats:
        return self.point.mean

    def __call__(self, value: Any) -> float:
        return self.category.point(self.space, value).validity(self)

    def on(self, space: Space) -> Predicate:
        _require_space(self.space, space, "The predicate is on")
        return self if space == self.space else Predicate(self.kernel.accepting(space), self.point)

    def __and__(self, other: Predicate) -> Predicate:
        other = protocols.same_category(self, other, protocols.Predicate).on(self.space)
        return self.category.copy(self.space).pull(self @ other)

    def __matmul__(self, other: Predicate) -> Predicate:
        other = protocols.same_category(self, other, protocols.Predicate)
        return Predicate(self.kernel @ other.kernel, self.point @ other.point)

    def _quadratic(self) -> tuple[Floats, float]:
        """``(A, c)`` such that the logarithm of the likelihood is ``c - |A (x, 1)|² / 2``."""
        form, reduced = self.kernel.form, self.kernel.echelon
        columns = [*form.matrix.T, form.offset - self.point.form.offset]
        constant = -reduced.log_volume(len(form.offset)) - len(form.offset) * roots.LOG_TWO_PI / 2
        return np.array([reduced.whitened(column) for column in columns]).T, constant

    def __eq__(self, other: object) -> bool:
        """As functions. Likelihoods with a noiseless part are compared by their kernels and values."""
        if not isinstance(other, Predicate):
            return NotImplemented
        if not regroups(self.space, other.space):
            return False
        if any(len(p.kernel.echelon.pivots) < len(p.value) for p in (self, other)):
            return self.kernel == other.kernel and self.point == other.point
        (ours, c), (theirs, d) = self._quadratic(), other._quadratic()
        gap, scale = ours.T @ ours - theirs.T @ theirs, roots.norms(np.vstack([ours, theirs]).T)
        gap[-1, -1] -= 2 * (c - d)
        scale[-1] += 1
        return bool((np.abs(gap) <= 1e-8 * np.outer(scale, scale)).all())

    def __repr__(self) -> str:
        return repr(self.kernel).replace("N(", f"N({_show(self.value)}; ", 1)


class Support(protocols.Support):
    """An affine subspace, ``origin + basis z``. Its coordinates ``z`` are some of the space's own."""

    def __init__(self, state: State) -> None:
        self.ambient, self._state = state.cod, state
        self.coordinates = sorted(state.echelon.pivots)
        """The coordinates that are free, and that determine the others."""

    @property
    def dimension(self) -> int:
        return len(self.coordinates)

    @property
    def origin(self) -> Floats:
        return self.inclusion.offset

    @property
    def basis(self) -> Floats:
        """One column for each dimension."""
        return self.inclusion.matrix

    @property
    def space(self) -> Space:
        is_whole = self.dimension == sum(self.ambient)
        return self.ambient if is_whole else entries.wires(None, self.dimension, "the support")

    @cached_property
    def inclusion(self) -> Kernel:
        form, reduced, free = self._state.form, self._state.echelon, self.coordinates
        basis = reduced.gain()[:, np.argsort(reduced.pivots)]
        origin, drift = form._replace(matrix=-basis).moved(form.offset[free], form.drift[free])
        origin[np.abs(origin) < roots.ROUNDOFF * np.abs(basis) @ np.abs(form.offset[free])] = 0.0
        return make(self.space, self.ambient, Affine.of(basis, origin)._replace(drift=drift))

    @property
    def restriction(self) -> Kernel:
        return make(self.ambient, self.space, Affine.of(affine.identity(sum(self.ambient))[self.coordinates]))

    def contains(self, state: State) -> bool:
        ours, theirs = (
            self._state,
            protocols.same_category(self._state, state, protocols.State).on(self.ambient),
        )
        if self.dimension == sum(self.ambient):
            return True
        basis, root = self.inclusion.form.matrix, theirs.form.root
        terms = np.abs(basis) @ np.abs(root[self.coordinates]) + np.abs(root)
        strays = roots.norms(root - basis @ root[self.coordinates]) > roots.ON_SUPPORT * roots.norms(terms)
        centre = theirs.form._replace(drift=np.abs(theirs.form.drift) + theirs.std)
        return not strays.any() and ours.form.observed(ours.echelon, centre)[0] > -math.inf

    def __contains__(self, value: Any) -> bool:
        return self._state.log_density(value) > -math.inf

    def __le__(self, other: Support) -> bool:
        return regroups(self.ambient, other.ambient) and other.contains(self._state)

    def __repr__(self) -> str:
        if self.dimension == sum(self.ambient):
            return show_space(self.ambient)
        if not self.dimension:
            return f"{{{_show(self.origin)}}}"
        return f"{_show(self.origin)} + span({_show(self.basis.T)[1:-1]})"


def _show(array: Floats) -> str:
    """A number or nested lists, on one line."""
    if array.size == 1:
        return f"{array.item() + 0.0:.6g}"
    formatter: Any = {"float_kind": lambda number: f"{number + 0.0:.6g}"}
    return " ".join(np.array2string(array, separator=", ", formatter=formatter, threshold=100).split())
