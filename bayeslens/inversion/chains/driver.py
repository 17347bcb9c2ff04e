"""The generic driver: one lens repeated along a chain, in any category.

Filtering is the forward pass: push through the transition, then apply the emission's backward kernel to
what was seen. Smoothing composes the inverses of the transitions, each at its filtered prior. Exact
lenses give the forward-backward algorithm in FinStoch, and Kalman's and Rauch-Tung-Striebel's in Gauss.
Approximate lenses give approximate filters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bayeslens.errors import BayeslensError, ImpossibleEvidence, InvalidEvidence, Unreliable
from bayeslens.functors import gauss
from bayeslens.functors.gauss.audit import carried
from bayeslens.functors.protocols import Kernel
from bayeslens.inversion.chains.series import Series
from bayeslens.inversion.lenses import invert
from bayeslens.inversion.supports import SupportedKernel

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain


class Schedule(NamedTuple):
    """The kernel or lens of each step: one for all, or a list of them."""

    arrows: tuple[Any, ...]
    varies: bool
    name: str

    def at(self, step: int) -> Any:
        self.require(step + 1)
        return self.arrows[step if self.varies else 0]

    def require(self, count: int) -> None:
        if self.varies and count > len(self.arrows):
            raise InvalidEvidence(
                f"That takes {count} {self.name}s, but the chain has {len(self.arrows)}. A chain of n "
                "steps has n - 1 transitions and n emissions, and a forecast needs those of the steps ahead."
            )

    def map(self, function: Any) -> Schedule:
        """Apply a function once to each distinct arrow."""
        distinct = {id(arrow): arrow for arrow in self.arrows}
        images = {key: function(arrow) for key, arrow in distinct.items()}
        return self._replace(arrows=tuple(images[id(arrow)] for arrow in self.arrows))


class Sighting(NamedTuple):
    """What a step tells: ``arrow`` gave ``value``. ``log_scale`` adds to the log evidence."""

    arrow: Any
    value: Any
    log_scale: float = 0.0


def as_lens(arrow: Any) -> Any:
    return invert(arrow) if isinstance(arrow, Kernel) else arrow


def predict(chain: Chain, filtered: Any, step: int) -> Any:
    """The state at ``step``, from the filtered state one step earlier."""
    return chain.transitions.at(step - 1).push(filtered) if step else chain.start


def update(prior: Any, sighting: Sighting | None, series: Series, t: int) -> tuple[Any, float]:
    """The posterior and the log evidence of one observation, which is the ``t``-th of ``series``."""
    if sighting is None:
        return prior, 0.0
    try:
        posterior, log_evidence = as_lens(sighting.arrow).update(prior, sighting.value)
    except ImpossibleEvidence as error:
        raise series.impossible(t) from error
    except BayeslensError as error:
        raise type(error)(f"At {series.where(t)}: {error}") from None
    return posterior, log_evidence + sighting.log_scale


def forward(chain: Chain, series: Series, state: Any = None) -> Iterator[tuple[Any, float]]:
    """Each filtered state, with the log evidence of its step. ``state`` is the one before ``series``."""
    for t in range(len(series)):
        predicted = predict(chain, state, series.first + t)
        state, log_evidence = update(predicted, chain.kind.sighting(chain, series, t), series, t)
        yield state, log_evidence


def inverse(chain: Chain, filtered: Sequence[Any], step: int) -> Any:
    """The kernel from the state after ``step`` to the state at it."""
    arrow = chain.transitions.at(step)
    return arrow.inverse_at(filtered[step]) if isinstance(arrow, Kernel) else arrow.backward(filtered[step])


def backward(chain: Chain, filtered: Sequence[Any]) -> list[Any]:
    """The smoothed states."""
    smoothed, errors = [filtered[-1]], None
    for step in reversed(range(len(filtered) - 1)):
        kernel, later = inverse(chain, filtered, step), smoothed[-1]
        supported = SupportedKernel.of(kernel)
        if not all(isinstance(part, gauss.Kernel) for part in (later, filtered[step], *supported.factors)):
            smoothed.append(kernel(later))
            continue
        kernel = supported.extend()  # with no check of the support, which only rounding could fail
        smoothed.append(later >> kernel)
        if (errors := carried(errors, later, kernel, smoothed[-1], filtered[step])) is None:
            raise Unreliable(
                f"Smoothing back to step {step} magnifies rounding until it spoils the result, because the "
                "transition contracts with little or no noise. Give it some noise, or read `filtered`."
            )
    return smoothed[::-1]
