"""The layout of a program: a list of instructions on tensors that live in one arena of floats."""

from __future__ import annotations

from typing import NamedTuple

from bayeslens.diagrams.elimination import Ints

OFFSET, SIZE, RANK, AXES = range(4)
"""The columns of ``Program.tensors``. The ``RANK`` axes follow from ``AXES``, in increasing order."""

KIND, TARGET, LEFT, RIGHT, COST = range(5)
"""The columns of ``Program.code``."""

CONTRACT, LOAD, INDICATE, MARGINAL, COUNT, EVIDENCE = range(6)
"""The kinds of instruction:

- ``CONTRACT``: target = Σ left · right, summed over the axes that the target lacks, in ``COST`` products.
- ``LOAD``: target = the table of factor ``right``, sliced at the evidence.
- ``INDICATE``: target = which outcomes of variable ``right`` each row of evidence allows, or their weights.
- ``MARGINAL``: normalise ``left``, and write it out as the marginal of variable ``right``.
- ``COUNT``: normalise ``left``, and add it to the expected counts of factor ``right``.
- ``EVIDENCE``: write ``left`` out as the probability of the evidence. For a ``JOINT``, ``left`` is that.
"""

BOUNDS, TABULATED = 3, 1024
"""The spare floats for each tensor, and the most entries whose offsets a contraction tabulates."""

ONE = 0
"""The tensor with no axes whose entry is 1."""

UNOBSERVED, WEIGHED = -1, -2
"""What stands for the position of the observed outcome if there is none, and if there is a likelihood."""

HIDDEN, ALWAYS, SOMETIMES = range(3)
"""Whether a variable is observed in the rows of evidence that a program serves. A likelihood is sometimes."""

MARGINALS, COUNTS, MODE, JOINT, ALONE = range(5)
"""What a program is for. ``ALONE`` is marginals alone: of the evidence, it tells only if that is possible."""


class Program(NamedTuple):
    """An axis is a variable's place in the elimination order, and the last axis runs over rows of evidence.

    Every tensor lays its axes out in that order, so any two agree on which of their axes is the faster.
    """

    tensors: Ints
    code: Ints
    axes: Ints
    """A row ``(length, variable)`` for each axis."""
    arena: float
    """The number of floats that the tensors need."""
    spare: int
    """The number after those, for their bounds and for scratch."""
    work: float
    """The number of products."""
