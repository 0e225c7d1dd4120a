"""Arrays in a formula, and their arithmetic.

A value that varies is a NumPy array of cell addresses. Slicing, rolling, broadcasting and joining are done on that
array by NumPy itself, once, so they have NumPy's meaning and mostly cost nothing at run time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from islands.core.arrays import Ints
from islands.formulas.ops import Op, fold
from islands.formulas.tape import FormulaError, Tape

Kind = Literal["number", "bit", "truth"]  # comparisons give truths, which index as masks; both others index by position
OTHER_TEXT = object()  # marks the options of an evaluator's text, which has negative positions for what they lack
_LARGEST_UNROLLED_POWER = 16
_KEEP_TRUTHS = (Op.multiply, Op.minimum, Op.maximum, Op.absolute)  # as in NumPy, so that the result is still a mask


@dataclass(slots=True, eq=False)
class Value:
    tape: Tape
    data: np.ndarray  # float64 numbers for a constant, and otherwise int64 addresses
    kind: Kind = "number"
    options: tuple[Any, ...] | None = None  # for text, which is held as positions among these
    picked: "tuple[Value, int, Value] | None" = None  # the table, axis and positions, if it is some rows or columns

    @property
    def constant(self) -> bool:
        return self.data.dtype.kind == "f"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def lift(self, other: "Value | float | np.ndarray") -> "Value":
        return other if isinstance(other, Value) else Value(self.tape, np.asarray(other, np.float64))

    def arranged(self, data: Any) -> "Value":
        """A value of the same kind from a rearrangement of `data`."""
        data = np.asarray(data)
        self.tape.require_room(*data.shape)
        return Value(self.tape, data if data.size else np.empty(data.shape), self.kind, self.options)

    def as_kind(self, kind: Kind) -> "Value":
        return Value(self.tape, self.data, kind)

    def numeric(self) -> "Value":
        if self.options is not None:
            raise FormulaError('text is not a number; compare it, as in alloy == "al", or index a list with a choice')
        return self

    def cells(self) -> Ints:
        return self.tape.constant(self.data) if self.constant else self.data

    def packed(self, shape: tuple[int, ...] | None = None) -> int:
        """The address of the elements side by side, broadcast to `shape`."""
        data = self.data if shape is None or shape == self.shape else np.broadcast_to(self.data, shape)
        return int(self.tape.constant(data).flat[0]) if self.constant else self.tape.pack(data)

    def integer(self, what: str) -> int:
        if not self.constant or self.shape or self.options or not float(self.data).is_integer():
            raise FormulaError(f"{what} must be one whole number that does not depend on variables or outputs")
        return int(self.data)

    def __add__(self, other: "Value | float") -> "Value":
        return apply(Op.add, self, self.lift(other))

    def __sub__(self, other: "Value | float") -> "Value":
        return apply(Op.subtract, self, self.lift(other))

    def __mul__(self, other: "Value | float") -> "Value":
        return apply(Op.multiply, self, self.lift(other))

    def __truediv__(self, other: "Value | float") -> "Value":
        return apply(Op.divide, self, self.lift(other))

    def __neg__(self) -> "Value":
        return self * -1.0


def common_shape(values: Sequence[Value]) -> tuple[int, ...]:
    shapes = list(dict.fromkeys(value.shape for value in values))
    try:
        return shapes[0] if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise FormulaError(f"the shapes {' and '.join(map(str, shapes))} do not fit together") from None


def apply(op: Op, *operands: Value) -> Value:
    """An element-by-element instruction, with broadcasting."""
    tape, shape = operands[0].tape, common_shape([operand.numeric() for operand in operands])
    tape.require_room(*shape)
    kept = op in _KEEP_TRUTHS and all(operand.kind == "truth" for operand in operands)
    kind: Kind = "truth" if kept or op in (Op.less, Op.less_equal, Op.equal) else "number"
    if 0 in shape:
        return Value(tape, np.empty(shape), kind)
    if all(operand.constant for operand in operands):
        return Value(tape, fold(op, *(operand.data for operand in operands)), kind)
    if op in (Op.add, Op.subtract, Op.multiply):
        for fixed, varying in (operands, operands[::-1]):
            if fixed.constant and not fixed.shape:
                number = float(fixed.data)  # adding -0.0 changes nothing, not even a zero's sign
                terms = (number, -0.0) if op == Op.multiply else (1.0, number)
                if op == Op.subtract:
                    terms = (-1.0, number) if fixed is operands[0] else (1.0, -number)
                cells = tape.emit(Op.AFFINE, prod(shape), varying.packed(), data=np.array(terms))
                return Value(tape, cells.reshape(shape), kind)
    cells = tape.emit(op, prod(shape), *(operand.packed(shape) for operand in operands))
    return Value(tape, cells.reshape(shape), kind)


def power(base: Value, exponent: Value) -> Value:
    if base.constant or not exponent.numeric().constant or exponent.shape:
        return apply(Op.power, base, exponent)
    number = float(exponent.data)
    if number == 0.5:
        return apply(Op.sqrt, base)
    if number == -1:
        return base.lift(1.0) / base
    if number == 1:
        return base.numeric().as_kind("number")
    if not (number.is_integer() and 2 <= number <= _LARGEST_UNROLLED_POWER):
        return apply(Op.power, base, exponent)
    root = power(base, base.lift(number // 2))
    return root * root * base if number % 2 else root * root


def negate(value: Value) -> Value:
    """Logical not."""
    return apply(Op.equal, value, value.lift(0.0))


def truth(value: Value) -> Value:
    return value if value.kind == "truth" else negate(negate(value))


def merge(values: Sequence[Value]) -> list[Value]:
    """The same values with one kind and one list of options, so that they can stand in one array."""
    if all(value.options is None for value in values):
        kinds = {value.kind for value in values}
        kind = kinds.pop() if len(kinds) == 1 else "number" if "number" in kinds else "bit"
        return [value.as_kind(kind) for value in values]
    texts = [_as_text(value) for value in values]
    lists = sorted(
        dict.fromkeys(text.options or () for text in texts), key=lambda part: (OTHER_TEXT not in part, -len(part))
    )
    values[0].tape.require_room(20 * sum(map(len, lists)))  # options are Python objects, and so more work
    positions = {option: place for place, option in enumerate(dict.fromkeys(o for part in lists for o in part))}
    options, merged = tuple(positions), []
    if OTHER_TEXT in options and options != lists[0]:
        raise FormulaError("an output that is text cannot be compared or mixed with a number")
    for text in texts:
        if text.options != lists[0]:
            table = np.array([positions[option] for option in text.options or ()], np.float64)
            text = take(text.lift(table), text.lift(0.0), text.as_kind("number"))
        merged.append(Value(text.tape, text.data, options=options))
    return merged


def _as_text(value: Value) -> Value:
    if value.options is not None:
        return value
    if not value.constant:
        raise FormulaError("text cannot be compared or mixed with a number that varies")
    options, positions = np.unique(value.data, return_inverse=True)
    return Value(value.tape, positions.reshape(value.shape).astype(np.float64), options=tuple(options.tolist()))


def select(condition: Value, chosen: Value, other: Value) -> Value:
    chosen, other = merge([chosen, other])
    result = apply(Op.where, condition, chosen.as_kind("number"), other.as_kind("number"))
    return chosen.arranged(result.data)


def join(combine: Callable[[list[np.ndarray]], np.ndarray], parts: Sequence[Value]) -> Value:
    """One array of several, by a NumPy function such as `concatenate`."""
    parts = merge(parts)
    parts[0].tape.require_room(sum(part.data.size for part in parts))
    if all(part.constant for part in parts):
        return parts[0].arranged(combine([part.data for part in parts]))
    return parts[0].arranged(combine([p.cells() if p.data.size else np.empty(p.shape, np.int64) for p in parts]))


def take(source: Value, rows: Value, columns: Value) -> Value:
    """The elements of the flattened source at each sum of one of `rows` and one of `columns`, which are in range."""
    tape, shape = source.tape, rows.shape + columns.shape
    tape.require_room(*shape)
    if 0 in shape:
        return source.arranged(np.empty(shape))
    if rows.constant and columns.constant:
        return source.arranged(source.data.ravel()[np.add.outer(rows.data, columns.data).astype(np.int64)])
    if columns.data.size == 1:
        rows, columns = columns, rows  # the inner loop is over the columns
    places = rows.packed(), columns.packed()
    if source.constant:
        cells = tape.emit(Op.LOOK_UP, prod(shape), *places, data=source.data, q=columns.data.size)
    else:
        cells = tape.emit(Op.TAKE, prod(shape), *places, source.packed(), p=source.data.size, q=columns.data.size)
    return source.arranged(cells.reshape(shape))


def reduce(op: Op, value: Value, axes: tuple[int, ...]) -> Value:
    """Combines halves until one row is left, so that every instruction is a flat loop. Sums are thereby pairwise."""
    kept = tuple(length for axis, length in enumerate(value.numeric().shape) if axis not in axes)
    length = prod(value.shape[axis] for axis in axes)
    if not length and op in (Op.minimum, Op.maximum):
        raise FormulaError("an empty array has no least or greatest element")
    if not length:
        return value.lift(np.full(kept, float(op == Op.multiply)))
    rows, left_over = np.moveaxis(value.data, axes, range(len(axes))).reshape(length, *kept), []
    while len(rows) > 1:
        half = len(rows) // 2
        if len(rows) % 2:
            left_over.append(rows[-1, ...])
        rows = apply(op, Value(value.tape, rows[:half]), Value(value.tape, rows[half : 2 * half])).data
    total = Value(value.tape, rows[0, ...])
    for row in left_over:
        total = apply(op, total, Value(value.tape, row))
    return total.as_kind("truth") if value.kind == "truth" and op in (Op.minimum, Op.maximum) else total
