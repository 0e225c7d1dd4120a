"""The one way that kernels are compiled: on first use, and then from the cache."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from islands.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])


def compile_with(function: Function, *, cache: bool = True, **options: Any) -> Function:
    """Division by zero follows NumPy, which also lets loops vectorise."""
    dispatcher: Any = njit(nogil=True, error_model="numpy", **options)(function)
    if cache:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    return compile_with(function)


def inlined(function: Function) -> Function:
    """For small helpers of kernels, whose bodies must be in a loop for it to vectorise."""
    return compile_with(function, forceinline=True)


def inlined_no_refcount(function: Function) -> Function:
    """Like `inlined`, for code that neither makes nor returns an array. It counts no references, which Numba otherwise
    does, atomically, for every array that is sliced or handed to a helper with branches or loops."""
    return compile_with(function, forceinline=True, _nrt=False)


def reassociated(function: Function) -> Function:
    """For a sum that may be reordered, so that it vectorises. The length alone fixes the order, so results repeat."""
    return compile_with(function, fastmath={"reassoc", "contract"})
