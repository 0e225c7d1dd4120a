"""Kernels that allocate nothing, and so are compiled without reference counts.

The search hands tuples of arrays from kernel to kernel, and Numba would count each array in and out at every call.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from islands.kernels.decorators import Function, compile_with

# Numba compiles a kernel again for each type of argument, and a literal is a type of its own: `wide` makes them one.
wide = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)  # as an index, it spares the test for a negative one

_INTERNAL = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry(function: Function) -> Function:
    """Called from Python, and cached on disk with all that it calls."""
    return compile_with(function, cache=True, _nrt=False, no_cfunc_wrapper=True)


def step(function: Function) -> Function:
    """Called only from other kernels: Python must never call it."""
    return compile_with(function, **_INTERNAL)


def inline(function: Function) -> Function:
    """A `step` that is small or in the innermost loop."""
    return compile_with(function, forceinline=True, **_INTERNAL)


def pasted(function: Function) -> Function:
    """A `step` with one caller, into which it is pasted before typing, so that it is not optimised twice."""
    return compile_with(function, inline="always", **_INTERNAL)
