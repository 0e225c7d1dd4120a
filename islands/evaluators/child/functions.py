"""Loads a Python function, and calls it with one candidate, two players or a batch."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from islands.evaluators.causes import CallFailed
from islands.evaluators.child.outputs import clean_batch

Columns = dict[str, Any]  # each variable's arguments, with a leading axis of candidates
Call = Callable[[int], Any]  # makes the call for one row of a request


def load_function(reference: str, folder: Path) -> Any:
    """Imports "module:name", with `folder` as the working folder and first on the path."""
    module, _, name = reference.partition(":")
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    top = module.partition(".")[0]
    if (folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists():
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == top]:
            del sys.modules[loaded]  # the user's signal.py is not the one that we imported
    return reduce(getattr, name.split("."), import_module(module))


class Plain:
    def __init__(self, function: Any, names: list[str]) -> None:
        self.function = function
        wanted = f"the variables as keyword arguments ({', '.join(names):.300})"
        self.seeded = _check_signature(function, [], names, wanted)

    def calls(self, columns: Columns, seeds: np.ndarray) -> Call:
        function, table = self.function, _tables(self._with_seeds(columns, seeds))
        return lambda row: function(**table(row))

    def _with_seeds(self, columns: Columns, seeds: np.ndarray) -> Columns:
        return columns | {"seed": seeds.copy()} if self.seeded else columns


class Batch(Plain):
    def whole(self, columns: Columns, seeds: np.ndarray) -> Columns:
        pid = os.getpid()
        reply = self.function(**self._with_seeds(columns, seeds))
        if os.getpid() != pid:  # a helper that the function forked, which owes no reply
            sys.exit()
        return clean_batch(reply, len(seeds))

    def calls(self, columns: Columns, seeds: np.ndarray) -> Call:
        def call(row: int) -> dict[str, Any]:
            alone = {
                name: cells[row : row + 1].copy() if isinstance(cells, np.ndarray) else [cells[row].copy()]
                for name, cells in columns.items()
            }
            return {name: cells[0] for name, cells in self.whole(alone, seeds[row : row + 1]).items()}

        return call


class Match:
    """Its columns hold two rows for each call."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.seeded = _check_signature(function, [None, None], [], "two players, as in function(a, b)")

    def calls(self, columns: Columns, seeds: np.ndarray) -> Call:
        function, table = self.function, _tables(columns)
        if self.seeded:
            return lambda row: function(table(2 * row), table(2 * row + 1), seed=int(seeds[row]))
        return lambda row: function(table(2 * row), table(2 * row + 1))


def _tables(columns: Columns) -> Callable[[int], dict[str, Any]]:
    """Gives a row's arguments, new each time, so that a function which overwrites them cannot spoil its retry."""
    scalars = {name for name, cells in columns.items() if isinstance(cells, np.ndarray) and cells.ndim == 1}
    sources = [(name, cells.tolist() if name in scalars else cells, name in scalars) for name, cells in columns.items()]
    return lambda row: {name: cells[row] if scalar else cells[row].copy() for name, cells, scalar in sources}


def _check_signature(function: Any, positional: list[None], names: list[str], wanted: str) -> bool:
    """Returns whether the function takes a seed."""
    if not callable(function):
        raise CallFailed(f"it is of type {type(function).__name__}, which cannot be called")
    if inspect.iscoroutinefunction(function):
        raise CallFailed("it is async; call it from a plain function with asyncio.run")
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions need not have one
        return False
    seeded = "seed" in signature.parameters and "seed" not in names
    try:
        signature = inspect.signature(function, follow_wrapped=False)  # a decorator may supply arguments
        signature.bind(*positional, **dict.fromkeys([*names, "seed"] if seeded else names))
    except ValueError:
        pass
    except TypeError as error:
        raise CallFailed(f"it must take {wanted}, but its parameters are {signature!s:.300}: {error}") from None
    return seeded
