"""The one planner, handed to Numba."""

from bayeslens.diagrams import elimination
from bayeslens.jit import compiled, helper, inlined, same_when_compiled

same_when_compiled(elimination.cells)
for _function in elimination.LOOPS:
    helper(allocates=_function is elimination.LOOPS[-1])(_function)

best_order, inlined_order = compiled()(elimination.best_order), inlined(elimination.best_order)
