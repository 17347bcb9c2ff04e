"""Quantum states and channels: vectors in the Bloch ball, and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslens.drawing.plots import finite
from bayeslens.drawing.plots.canvas import Panel, Series, named
from bayeslens.drawing.plots.numbers import basis, heading, operator
from bayeslens.drawing.themes import Theme
from bayeslens.errors import TooLarge
from bayeslens.functors.finstoch.outcomes import size_of
from bayeslens.functors.protocols import Space

_TURN, _TILT = math.radians(24), math.radians(17)
_VIEW = np.array(
    [
        [-math.sin(_TURN), math.cos(_TURN), 0],
        [-math.cos(_TURN) * math.sin(_TILT), -math.sin(_TURN) * math.sin(_TILT), math.cos(_TILT)],
        [math.cos(_TURN) * math.cos(_TILT), math.sin(_TURN) * math.cos(_TILT), math.sin(_TILT)],
    ]
)
"""From Bloch coordinates to across, up and towards the viewer."""
_POLES = {
    "+": (1, 0, 0),
    "-": (-1, 0, 0),
    "{+}i": (0, 1, 0),
    "{-}i": (0, -1, 0),
    "0": (0, 0, 1),
    "1": (0, 0, -1),
}
_ANGLES = np.linspace(0, math.tau, 181)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_SIZE = (4.4, 4.0)
_LARGEST = 256


def _is_qubit(space: Space) -> bool:
    return len(space) == 1 and space[0].is_quantum and space[0].dimension == 2


def states(series: Sequence[Series], theme: Theme) -> list[Panel]:
    space = series[-1].state.cod
    if _is_qubit(space):
        return [_vectors(series, theme)._replace(title=heading(space))]
    if size_of(basis(space)) > _LARGEST or not any(wire.is_quantum for wire in space):
        rows = [one._replace(state=np.reshape(one.state.probabilities, (1, -1))) for one in series]
        return [finite.bars(basis(space), rows, theme)._replace(title=heading(space))]
    return [matrix(one.state.matrix, space, theme)._replace(title=one.label) for one in series]


def matrix(entries: Any, space: Space, theme: Theme) -> Panel:
    """The shade of a cell is the entry's modulus."""
    return finite.heat_map(operator(entries, space, _LARGEST), theme)


def channel(kernel: Any, theme: Theme) -> list[Panel]:
    if _is_qubit(kernel.dom) and _is_qubit(kernel.cod):
        return [_image(kernel, theme)]
    if size_of(basis(kernel.dom + kernel.cod)) > _LARGEST:
        raise TooLarge("This channel's Choi matrix is too large to plot. Plot a state that it gives.")
    return [matrix(kernel.choi, kernel.dom + kernel.cod, theme)._replace(title="Choi matrix")]


def _sphere(ax: Any, theme: Theme) -> None:
    ax.fill(*_CIRCLE, color=theme.faint, alpha=0.35, linewidth=0)
    ax.plot(*_CIRCLE, color=theme.muted, linewidth=1.2)
    for normal in (2, 1):
        x, y, depth = _VIEW @ np.insert(_CIRCLE, normal, 0, axis=0)
        ax.plot(x, np.where(depth >= 0, y, np.nan), color=theme.muted, linewidth=0.8)
        ax.plot(x, np.where(depth <= 0, y, np.nan), color=theme.muted, linewidth=0.6, linestyle=(0, (3, 4)))
    for name, pole in _POLES.items():
        tip = (_VIEW @ pole)[:2]
        place = tip * (1.2 if np.hypot(*tip) > 0.8 else 1.42)
        ax.plot([0, tip[0]], [0, tip[1]], color=theme.muted, linewidth=0.6, marker="o", markersize=2.5)
        ax.text(
            place[0] + 0.06 * pole[1],
            place[1],
            rf"$|{{{name}}}\rangle$",
            ha="center",
            va="center",
            color=theme.ink,
        )
    ax.set(xlim=(-1.4, 1.4), ylim=(-1.3, 1.3), aspect="equal")
    ax.set_axis_off()


def _vectors(series: Sequence[Series], theme: Theme) -> Panel:
    """Dotted lines drop each tip to the equator's plane, to show its depth."""

    def draw(ax: Any) -> None:
        _sphere(ax, theme)
        for one in series:
            vector = np.asarray(one.state.bloch, float)
            tip, foot = (_VIEW @ vector)[:2], (_VIEW @ (vector * [1, 1, 0]))[:2]
            ax.plot(*np.transpose([(0, 0), foot, tip]), ":", color=one.colour, linewidth=1.2)
            (arm,) = ax.plot(
                *np.transpose([(0, 0), tip]), "-o", color=one.colour, linewidth=3, markersize=9, markevery=[1]
            )
            named(arm, one.label)

    return Panel(draw, _SIZE)


def _image(kernel: Any, theme: Theme) -> Panel:
    """The ellipsoid to which a channel takes the Bloch ball."""
    from bayeslens.functors.quantum.gates import PAULIS

    action = np.einsum("iajb,nij,mba->mn", kernel.choi.reshape(2, 2, 2, 2), PAULIS, PAULIS).real / 2
    centre, linear = _VIEW[:2] @ action[1:, :1], _VIEW[:2] @ action[1:, 1:]

    def draw(ax: Any) -> None:
        _sphere(ax, theme)
        axes, radii, _ = np.linalg.svd(linear, full_matrices=False)
        outline = centre + axes * radii @ _CIRCLE
        ax.fill(*outline, color=theme.posterior, alpha=0.25, linewidth=0)
        named(ax.plot(*outline, color=theme.posterior, linewidth=2)[0], "image of the ball")
        for height in np.sin(np.radians([-60, -30, 0, 30, 60])):
            ring = np.insert(math.sqrt(1 - height**2) * _CIRCLE, 2, height, axis=0)
            ax.plot(*centre + linear @ ring, color=theme.posterior, linewidth=0.6)
        for column, name, colour in zip((1, -1), "01", theme.palette[1:]):
            (dot,) = ax.plot(*centre + column * linear[:, 2:], "o", color=colour, markersize=8)
            named(dot, rf"of $|{name}\rangle$")

    return Panel(draw, _SIZE)
