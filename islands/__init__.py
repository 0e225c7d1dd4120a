"""Islands: evolutionary search in this process (`run`) or on a service (`Client`)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import islands.kernels  # noqa: F401  (notes the time, before any other source is read)
from islands.errors import JobError

if TYPE_CHECKING:
    from islands.client.client import Client
    from islands.in_process import run

__all__ = ["Client", "JobError", "run"]

# Imported on first use: the command line and evaluator processes start quickly only without NumPy and Numba.
_MODULES = {"Client": "islands.client.client", "run": "islands.in_process"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'islands' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
