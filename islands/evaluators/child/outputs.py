"""Checks what the user's code returns, and turns it into plain data."""

from numbers import Number
from typing import Any

import numpy as np

from islands.core import limits
from islands.evaluators.causes import CallFailed, too_large
from islands.evaluators.outcomes import as_numbers, column

_PLAIN = frozenset({float, bool, str, type(None)})
_WANTED = "return a number, or a dict of named outputs"


def clean_reply(reply: Any) -> Any:
    """One candidate's reply as a number or a table of plain data."""
    if hasattr(reply, "items"):
        return _table(reply, 0)
    value = _output(reply, "value", 0) if isinstance(reply, Number | list | tuple) or _is_array(reply) else None
    if isinstance(value, np.ndarray):
        return {"value": value}
    if not isinstance(value, int | float):
        raise CallFailed(f"the function returned {_describe(reply)}; {_WANTED}")
    return value


def clean_batch(reply: Any, count: int) -> dict[str, Any]:
    """A batch's reply as columns of `count` rows."""
    if reply is None:
        raise CallFailed("the function returned None; return an array with a value for each candidate, or a dict")
    named = hasattr(reply, "items")
    table = reply if named else {"value": reply}
    columns = {_name(name, 0): _batch_output(cells, name) for name, cells in table.items()}
    for name, cells in columns.items():
        length = len(cells) if isinstance(cells, np.ndarray | list) else None
        if length != count:
            found = "is a single value" if length is None else f"has length {length}"
            raise CallFailed(
                f"with batch = true every output needs a leading axis of candidates, here {count}, but {name!r} {found}"
            )
    if not named and not isinstance(as_numbers(columns["value"]), np.ndarray):
        raise CallFailed("with batch = true, return an array of numbers, or one dict that holds an array per output")
    return columns


def _table(table: Any, depth: int) -> dict[str, Any]:
    cleaned = {}
    for name, value in table.items():
        if type(name) is not str:
            name = _name(name, depth)
        cleaned[name] = value if type(value) in _PLAIN else _output(value, name, depth)
    return cleaned


def _name(name: Any, depth: int) -> str:
    if not depth and not isinstance(name, str):
        raise CallFailed(f"the names of outputs must be text, not {name!r:.60}")
    return str(name)


def _batch_output(cells: Any, name: str) -> Any:
    """Each cell of a list is read as it would be in a batch of one."""
    if getattr(cells, "dtype", None) == np.object_ and cells.ndim:
        cells = cells.tolist()
    if isinstance(cells, list | tuple):
        return column([cell if type(cell) is float else _output(cell, name, 0) for cell in cells])
    return _output(cells, name, 0)


def _output(value: Any, name: str, depth: int) -> Any:
    if isinstance(value, float):
        return float(value)
    if type(value) in _PLAIN:
        return value
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**64 else float(value)
    if isinstance(value, str):
        return str(value)
    if depth > limits.EVALUATOR_OUTPUT_NESTING:
        raise CallFailed(f"the output {name!r} is nested more than {limits.EVALUATOR_OUTPUT_NESTING} deep")
    if isinstance(value, dict):
        return _table(value, depth + 1)
    if isinstance(value, list | tuple):
        items = [item if type(item) is float else _output(item, name, depth + 1) for item in value]
        numeric = all(isinstance(item, int | float | np.ndarray) for item in items)
        return np.array(items) if numeric and len({getattr(item, "shape", ()) for item in items}) <= 1 else items
    if _is_array(value):
        array = np.asanyarray(value)
        if array.size * 8 > limits.EVALUATOR_BATCH_BYTES:
            raise too_large(limits.EVALUATOR_BATCH_BYTES)
        array = _unmasked(array)
        if array.dtype.kind in "biuf":
            array = array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array
            return array if array.ndim else array.item()
        if array.dtype.kind in "UTO":
            return _output(array.tolist(), name, depth + 1)
    elif isinstance(value, Number) and hasattr(value, "__float__"):
        return float(value)
    raise CallFailed(f"the output {name!r} is {_describe(value)}; use real numbers, arrays, text, lists and dicts")


def _unmasked(array: np.ndarray) -> np.ndarray:
    """What lies under a mask is no result, so it becomes NaN, or None among text."""
    if type(array) is np.ndarray or not np.ma.is_masked(array):
        return np.asarray(array)
    missing = np.array(np.nan if array.dtype.kind in "biuf" else None)
    return np.where(np.ma.getmaskarray(array), missing, np.asarray(array))


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__")


def _describe(value: Any) -> str:
    return "None" if value is None else f"of type {getattr(value, 'dtype', type(value).__name__)}"
