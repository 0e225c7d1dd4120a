"""NumPy's indexing, by constants and by values known only at run time."""

from functools import reduce
from math import prod
from operator import add
from types import EllipsisType

import numpy as np

from islands.formulas.ops import Op
from islands.formulas.tape import FormulaError
from islands.formulas.value import OTHER_TEXT, Value, common_shape, take

Key = Value | slice | EllipsisType | None


def index(source: Value, keys: list[Key]) -> Value:
    indexed = sum(_axes_used(key) for key in keys)
    if indexed > len(source.shape):
        raise FormulaError(f"too many indices for {describe(source)}")
    if sum(key is ... for key in keys) > 1:
        raise FormulaError("an index can hold only one ...")
    basic: list[slice | None] = []
    picks: dict[int, Value] = {}  # by axis of the array after its slices
    for key in keys:
        if isinstance(key, Value):
            for positions in _unmask(key, source.shape[len(basic) - basic.count(None) :]):
                picks[len(basic)] = positions
                basic.append(slice(None))
        elif isinstance(key, EllipsisType):
            basic += [slice(None)] * (len(source.shape) - indexed)
        else:
            basic.append(key)
    if not picks:
        return source.arranged(source.data[tuple(basic)])

    whole_table = len(source.shape) == 2 and all(key == slice(None) for key in basic)
    if whole_table and len(picks) == 1:
        ((axis, positions),) = picks.items()
        if len(positions.shape) == 1:
            return _pick_lines(source, axis, positions)
    places = [place for place, key in enumerate(keys) if isinstance(key, Value)]
    adjacent = places[-1] - places[0] == len(places) - 1
    return _pick(source, source.data[tuple(basic)], picks, min(picks) if adjacent else 0)


def pick_along(source: Value, positions: Value) -> Value:
    """NumPy's `take_along_axis` on the last axis, for positions that are in range."""
    starts = np.arange(prod(source.shape[:-1])).reshape(*source.shape[:-1], 1) * source.shape[-1]
    return take(source, source.lift(0.0), positions + source.lift(starts) if len(source.shape) > 1 else positions)


def describe(value: Value) -> str:
    return f"an array of shape {value.shape}" if value.shape else "a single value"


def _axes_used(key: Key) -> int:
    if isinstance(key, Value) and key.kind == "truth":
        return max(len(key.shape), 1)
    return int(isinstance(key, Value | slice))


def _unmask(key: Value, lengths: tuple[int, ...]) -> list[Value]:
    """A key as arrays of positions. A choice stands for its option's position."""
    if key.options is not None and (key.constant or OTHER_TEXT in key.options):
        raise FormulaError("text cannot be an index, unless it is a choice variable")
    if key.kind != "truth":
        return [key.as_kind("number")]
    if not key.shape:
        raise FormulaError(
            "in NumPy, one comparison as an index keeps all or nothing; "
            "write where(y > 1, x, 0) for that, or x[int(y > 1)] for element 0 or 1"
        )
    if not key.constant:
        raise FormulaError("a mask that varies gives an array of no fixed size; use where(mask, values, 0)")
    if key.shape != lengths[: len(key.shape)]:
        raise FormulaError(f"a mask of shape {key.shape} does not fit an array of shape {lengths}")
    return [key.lift(positions) for positions in key.data.nonzero()]


def _pick_lines(table: Value, axis: int, positions: Value) -> Value:
    """Rows or columns of a table. `D[p][:, q]` is read from D in one pass, and `D[p]` then drops out as unused."""
    if table.picked and table.picked[1] != axis:
        original, _, earlier = table.picked
        rows, columns = (earlier, positions) if axis else (positions, earlier)
        return _pick(original, original.data, {0: rows.arranged(rows.data[:, None]), 1: columns}, 0)
    lines = _pick(table, table.data, {axis: positions}, axis)
    lines.picked = table, axis, positions
    return lines


def _pick(source: Value, data: np.ndarray, picks: dict[int, Value], destination: int) -> Value:
    """Advanced indexing of `data`, a view of the source's. The axes of the picks end up at `destination`."""
    shape = common_shape(list(picks.values()))
    data = np.moveaxis(data, list(picks), range(len(picks)))
    rest = data.shape[len(picks) :]
    source.tape.require_room(*shape, *rest)
    offsets = [_offsets(key, data.shape[n], prod(data.shape[n + 1 :])) for n, key in enumerate(picks.values())]
    table = Value(source.tape, data, source.kind, source.options)
    if not rest and len(offsets) == 2 and _is_outer(*offsets):
        taken = take(table, *offsets)
    else:
        taken = take(table, reduce(add, offsets), source.lift(np.arange(prod(rest))))
    axes = range(len(shape))
    return source.arranged(np.moveaxis(taken.data.reshape(shape + rest), axes, [destination + n for n in axes]))


def _is_outer(rows: Value, columns: Value) -> bool:
    return rows.shape[1:] == (1,) and columns.shape in ((columns.data.size,), (1, columns.data.size))


def _offsets(key: Value, length: int, stride: int) -> Value:
    if key.constant:
        bad = key.data[~((key.data >= -length) & (key.data < length) & (key.data == np.floor(key.data)))]
        if len(bad):
            raise FormulaError(f"the index {bad[0]:g} is not a whole number from {-length} to {length - 1}")
        return key.lift(np.where(key.data < 0, key.data + length, key.data) * stride)
    if not length:
        raise FormulaError("an empty array cannot be indexed")
    cells = key.tape.emit(Op.CHECK, key.data.size + 1, key.packed(), p=length, q=stride)
    key.tape.faults.append(int(cells[-1]))
    return Value(key.tape, cells[:-1].reshape(key.shape))
