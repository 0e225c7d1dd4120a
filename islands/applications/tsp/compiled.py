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

_INTERNAL = {"cache": False, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry_point(function: Function) -> Function:
    """Called from Python, and cached on disk with all that it calls."""
    return compile_with(function, _nrt=False, no_cfunc_wrapper=True)


def internal(function: Function) -> Function:
    """Called only from other kernels: Python must never call it."""
    return compile_with(function, **_INTERNAL)


def internal_inlined(function: Function) -> Function:
    """An `internal` kernel that is small or in the innermost loop."""
    return compile_with(function, forceinline=True, **_INTERNAL)


def inlined_before_typing(function: Function) -> Function:
    """An `internal` kernel with one caller, which it joins before typing, so that it is not optimised twice."""
    return compile_with(function, inline="always", **_INTERNAL)
