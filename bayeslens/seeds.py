"""Random numbers from a user's seed."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence


def seeded(seed: Any) -> np.random.Generator:
    """From whatever NumPy takes as a seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidEvidence(f"The seed must be a whole number from 0, or None, not {seed!r}.") from None
