"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compile_with(function: Function, **options: Any) -> Function:
    """Division by zero follows NumPy, which also lets loops vectorise."""
    return cast(Function, njit(nogil=True, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    """Compiles on first use, and caches on disk."""
    return compile_with(function, cache=True)


def inlined(function: Function) -> Function:
    """For small helpers of kernels, whose bodies must be in a loop for it to vectorise."""
    return compile_with(function, cache=True, forceinline=True)


def lean(function: Function) -> Function:
    """Like `inlined`, for code that neither makes nor returns an array. It counts no references, which Numba otherwise
    does, atomically, for every array that is sliced or handed to a helper with branches or loops."""
    return compile_with(function, cache=True, forceinline=True, _nrt=False)
