"""Turns state into bytes and back without pickle, for checkpoints and for the trip to a worker.

State is any nesting of None, booleans, numbers, text, bytes, lists, dicts, numeric NumPy arrays and `@stored`
dataclasses. Tuples come back as lists, and NumPy scalars as Python's. The tag and field names of a stored class are
part of the checkpoint format.
"""

from collections.abc import Callable, Container
from dataclasses import fields
from typing import Any, TypeVar

import msgpack
import numpy as np

T = TypeVar("T")

_TAG = b"@"  # bytes, so that no key of a user's table can be mistaken for it
_ARRAY = "array"
_classes: dict[str, type] = {}
_layouts: dict[type, tuple[str, list[str]]] = {}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Lets a dataclass be packed, under a tag that outlives moves and renames."""

    def register(cls: Any) -> Any:
        if _classes.setdefault(tag, cls).__qualname__ != cls.__qualname__:
            raise ValueError(f"the tag {tag!r} is taken")
        _layouts[cls] = tag, [field.name for field in fields(cls)]
        return cls

    return register


def pack(state: object) -> bytes:
    return msgpack.packb(state, default=_flatten, unicode_errors="surrogatepass")


def unpack(data: bytes, tags: Container[str] | None = None) -> Any:
    """Arrays come back writable and C-ordered, which is the one signature that kernels are compiled for.

    With `tags`, stored classes of any other tag come back as dicts, as the data of an older format must.
    """

    def rebuild_some(table: dict[Any, Any]) -> Any:
        return _rebuild(table) if table.get(_TAG) == _ARRAY or table.get(_TAG) in (tags or ()) else table

    hook = _rebuild if tags is None else rebuild_some
    return msgpack.unpackb(data, object_hook=hook, strict_map_key=False, unicode_errors="surrogatepass")


def packer() -> Callable[[object], bytes]:
    """A quicker `pack` for many small values, to be used by one thread."""
    return msgpack.Packer(default=_flatten, unicode_errors="surrogatepass").pack


def unpack_all(data: bytes) -> list[Any]:
    """The values that were packed one after another."""
    values = msgpack.Unpacker(object_hook=_rebuild, unicode_errors="surrogatepass", read_size=max(len(data), 1))
    values.feed(data)
    return list(values)


def _flatten(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        return {_TAG: _ARRAY, "dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, np.generic):
        return value.item()
    if type(value) not in _layouts:
        raise TypeError(f"cannot store a {type(value).__name__}")
    tag, names = _layouts[type(value)]
    return {_TAG: tag, **{name: getattr(value, name) for name in names}}


def _rebuild(table: dict[Any, Any]) -> Any:
    tag = table.pop(_TAG, None)
    if tag is None:
        return table
    if tag == _ARRAY:
        return np.frombuffer(table["data"], table["dtype"]).reshape(table["shape"]).copy()
    return _classes[tag](**table)
