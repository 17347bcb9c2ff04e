"""The fast paths for Gaussian networks, which reverse every box at once by one factorisation.

``dense`` factorises the joint root, and ``sparse`` the boxes' equations in the planner's order. Each measures
how much it would magnify rounding, and passes on a doubtful case: to ``singular`` if some box is noiseless,
and otherwise to the generic driver. ``layout`` chooses between them, and ``queries`` reads their results.
"""

from bayeslens.inversion.gauss_networks.queries import joint, rows_at_once, solve

__all__ = ["joint", "rows_at_once", "solve"]
