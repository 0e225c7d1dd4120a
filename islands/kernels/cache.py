"""Takes the place of Numba's disk cache. A kernel's file is named by a digest of all that went into compiling it."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any, cast

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from islands.kernels import folder
from islands.kernels.sources import source_digest

_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML", "DEBUGINFO_DEFAULT", "DEBUG_NRT")


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., object]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = None if function.__closure__ else source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        content = self._sources and folder.load(self._file_name(signature, context.codegen()))
        return CompileResult._rebuild(context, *pickle.loads(content)) if content else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._sources and not compiled.library.has_dynamic_globals:  # which are addresses in this process
            folder.save(self._file_name(signature, compiled.codegen), dumps(compiled._reduce()))

    def _file_name(self, signature: Any, codegen: Any) -> str:
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        key = (self._sources, _VERSIONS, settings, codegen.magic_tuple(), [_describe(kind) for kind in signature])
        return f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


def _describe(kind: Any) -> object:
    """A named tuple may come from a module that the kernel's does not import, and its type's name omits the fields."""
    if isinstance(kind, numba.types.BaseTuple):
        members = [_describe(member) for member in cast(Any, kind).types]
        return repr(getattr(kind, "instance_class", tuple)), getattr(kind, "fields", ()), members
    return str(kind)
