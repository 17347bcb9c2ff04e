"""How bayeslens uses Numba. Importing this module loads Numba, so only compiled modules do."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import event
from numba.core.imputils import impl_ret_borrowed
from numba.extending import lower_builtin, register_jitable, type_callable

REORDER = {"reassoc", "contract", "nsz"}
"""The ``fastmath`` flags that let sums vectorise, while infinities, NaNs and subnormals stay honest."""
_njit: Any = numba.njit
_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` for a function that Python calls, cached on disk if any cache folder can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return _njit(cache=True, **_COMMON, **options)(function)
        except RuntimeError:  # Numba's "no locator available": a read-only install and a read-only home
            return _njit(**_COMMON, **options)(function)

    return decorate


def inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit`` for a function that only compiled code calls, which is quicker to compile."""
    return _njit(no_cpython_wrapper=True, **_COMMON, **options)


inlined = inner(inline="always")
"""For a function with one caller. Compiled apart, it and all that it calls would be optimised twice."""


def lean() -> dict[str, Any]:
    """Options for a function that allocates nothing, and so need not count references to its arrays."""
    return {"_nrt": False}


def helper(allocates: bool = False, **options: Any) -> Callable[[Any], Any]:
    """Lets compiled code call a plain function, which is compiled once whatever constants it is passed.

    Unless it ``allocates``, it does not count references to its arrays, which costs more than a short loop.
    """
    return register_jitable(no_cfunc_wrapper=True, error_model="numpy", _nrt=allocates, **options)


def broadcast(builder: Any, value: Any, count: int) -> Any:
    """For an intrinsic: the LLVM vector with a value in each of ``count`` lanes."""
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))


def same_when_compiled(function: Callable[[Any], Any]) -> None:
    """In compiled code, make a function of one array the identity."""
    type_callable(function)(lambda context: lambda array: array)
    lower_builtin(function, numba.types.Array)(
        lambda context, builder, signature, values: impl_ret_borrowed(
            context, builder, *signature.args, *values
        )
    )


class _Compilation(event.Listener):
    """Tells the user why the first large job after an install takes a while.

    It also pauses the garbage collector meanwhile, which would take a tenth of the time.
    """

    told, outermost, was_collecting = False, None, False

    def on_start(self, happening: Any) -> None:
        dispatcher = happening.data["dispatcher"]
        if self.outermost is None and dispatcher.py_func.__module__.startswith("bayeslens"):
            if not self.told:
                notice = "bayeslens: compiling a fast path. This happens once, and takes some seconds."
                print(notice, file=sys.stderr)
            self.told, self.outermost, self.was_collecting = True, dispatcher, gc.isenabled()
            gc.disable()

    def on_end(self, happening: Any) -> None:
        if happening.data["dispatcher"] is self.outermost:
            self.outermost = None
            if self.was_collecting:
                gc.enable()


event.register("numba:compile", _Compilation())
