"""The memory limit, which every large job checks before it allocates."""

from __future__ import annotations

import math
import os
from functools import cache

from bayeslens.errors import TooLarge

_VARIABLE = "BAYESLENS_MAX_GB"
ALWAYS_FITS = 2**20
"""Bytes that need no check, and so no message made ready for one."""


@cache
def _machine_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def memory_limit() -> float:
    """The bytes that one job may take: ``BAYESLENS_MAX_GB``, or half of the machine's memory."""
    setting = os.environ.get(_VARIABLE)
    if setting is None:
        return _machine_memory() / 2
    try:
        return float(setting) * 1e9
    except ValueError:
        raise TooLarge(f"{_VARIABLE} is {setting!r}. Set it to a number of gigabytes, such as 4.") from None


def require_memory(size: float, job: str, remedy: str = "") -> None:
    """Refuse ``job``, a noun phrase, if its ``size`` in bytes is past the limit."""
    if size > ALWAYS_FITS and size > (limit := memory_limit()):
        needs = f"{size / 1e9:.3g}" if size < 1e300 else f"1e{min(math.log10(size), 1e9) - 9:.0f}"
        raise TooLarge(
            f"{job} needs at least {needs} GB, and the limit is {limit / 1e9:.3g} GB "
            f"(set {_VARIABLE} to change it). {remedy}".rstrip()
        )
