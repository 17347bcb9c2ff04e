"""What a user gives a sampler: a seed, and a number of samples."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence


def seeded(seed: Any) -> np.random.Generator:
    """From whatever NumPy takes as a seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidEvidence(f"The seed must be a whole number from 0, or None, not {seed!r}.") from None


def sample_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 0:
        raise InvalidEvidence(f"The number of samples must be a whole number, not {count!r}.")
    return int(count)
