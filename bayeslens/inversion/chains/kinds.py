"""What differs from one category to another: how observations are stored, and which sweeps serve."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayeslens.errors import Unsupported
from bayeslens.functors.protocols import Space
from bayeslens.inversion.chains.driver import Sighting, forward
from bayeslens.inversion.chains.marginals import Marginals
from bayeslens.inversion.chains.paths import Path
from bayeslens.inversion.chains.series import Series, is_gap

if TYPE_CHECKING:
    from bayeslens.inversion.chains.chain import Chain


class Kind:
    """Chains of any kernels or lenses, which run on the generic driver. FinStoch and Gauss do better."""

    def encode(self, chain: Chain, series: Series) -> Series:
        """Check the observations, and store them."""
        return replace(series, values=series.values.copy())

    def encode_logs(self, chain: Chain, series: Series, columns: Any) -> Series:
        raise Unsupported("Log-likelihoods need a finite chain whose transition is a finstoch kernel.")

    def sighting(self, chain: Chain, series: Series, t: int) -> Sighting | None:
        return (
            None if is_gap(series.values[t]) else Sighting(chain.emission(series.first + t), series.values[t])
        )

    def step(self, chain: Chain, series: Series, state: Any) -> tuple[Any, float]:
        """The filtered state after a series of one step, and its log evidence."""
        return next(forward(chain, series, state))

    def paths(self, chain: Chain, sequences: Sequence[Series]) -> list[Path]:
        return [Path(chain, series) for series in sequences]

    def marginals(self, states: Sequence[Any], index: Any, name: str) -> Marginals:
        return Marginals(states.__getitem__, index, name)

    def simulate(self, chain: Chain, length: int, rng: Any) -> tuple[Any, Any]:
        """The stored form of the states and of the observations."""
        raise Unsupported("Only a chain of finstoch or gauss kernels can be simulated.")

    def named(self, wire: Any, stored: Any) -> Any:
        """The values that users see, from their stored form."""
        return stored


class Typed(Kind, ABC):
    """A category whose chains are checked when they are built, and are held on single wires."""

    category: Any

    @abstractmethod
    def size(self, space: Space) -> int:
        """The number of outcomes, or the dimension."""

    @abstractmethod
    def fused(self, space: Space) -> Space:
        """The same space as one wire."""

    @abstractmethod
    def regroup(self, kernel: Any, dom: Space, cod: Space) -> Any:
        """The same numbers on other wires."""

    @abstractmethod
    def side(self, wires: Space, stored: Any) -> Any:
        """The first side of stored values on the product of two wires."""
