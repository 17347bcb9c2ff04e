"""Arithmetic on the weights of samples."""

from __future__ import annotations

import zlib
from numbers import Integral
from typing import Any

import numpy as np

from bayeslens.errors import InvalidEvidence
from bayeslens.seeds import seeded


def effective_size(weights: Any) -> Any:
    """Kish's ``(Σ w)² / Σ w²`` along the last axis: how many equal weights would be as good."""
    return weights.sum(-1) ** 2 / np.maximum((weights * weights).sum(-1), 1e-300)


def resampled(weights: Any, count: int, rng: Any) -> Any:
    """Systematic resampling: ``count`` positions, each as often as its weight says, to within one."""
    cumulative = weights.cumsum()
    reached = np.ceil(cumulative / cumulative[-1] * count - rng.random()).astype(np.intp)
    return np.repeat(np.arange(len(weights)), np.diff(reached, prepend=0))


def generator(seed: int, numbers: Any) -> Any:
    """Random numbers that depend only on a seed and a prior's numbers.

    So a seeded lens is a function of its prior, and yet each step of a chain has fresh randomness.
    """
    return np.random.default_rng([seed, zlib.crc32(np.asarray(numbers).tobytes())])


def whole_seed(seed: Any) -> int:
    """One integer from whatever NumPy takes as a seed."""
    return int(seeded(seed).integers(2**63))


def whole_number(count: Any, name: str, least: int = 1) -> int:
    if not isinstance(count, Integral) or count < least:
        raise InvalidEvidence(f"{name} must be a whole number, at least {least}, not {count!r}.")
    return int(count)
