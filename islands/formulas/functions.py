"""The functions that formulas may call. Each takes values, under NumPy's names for its arguments."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from islands.formulas.indexing import describe, index, pick_along
from islands.formulas.ops import Op
from islands.formulas.tape import FormulaError
from islands.formulas.value import Value, apply, join, negate, power, reduce, select, truth

Function = Callable[..., Value]


def _integers(value: Value, what: str) -> tuple[int, ...]:
    value.tape.require_room(*[1] * min(value.data.size, 100))  # as many as an array may have axes
    return tuple(value.arranged(element).integer(what) for element in value.data.ravel())


def _axes(a: Value, axis: Value | None) -> tuple[int, ...]:
    count = len(a.shape)
    return tuple(range(count)) if axis is None else normalize_axis_tuple(_integers(axis, "axis"), count)


def _along(a: Value, axis: Value | None, default: int | None) -> tuple[Value, int]:
    """The array and one axis of it. With no axis and no default, the array is flattened."""
    place = default if axis is None else axis.integer("axis")
    return (_ravel(a), 0) if place is None else (a, normalize_axis_index(place, len(a.shape)))


def _reduction(function: Callable[[Value, tuple[int, ...]], Value]) -> Function:
    def reduced(a: Value, axis: Value | None = None, *, keepdims: Value | None = None) -> Value:
        axes = _axes(a, axis)
        result = function(a, axes)
        return _expand(result, axes) if keepdims and keepdims.integer("keepdims") else result

    return reduced


def _expand(a: Value, axes: tuple[int, ...]) -> Value:
    return a.arranged(np.expand_dims(a.data, axes))


def _mean(a: Value, axes: tuple[int, ...]) -> Value:
    return reduce(Op.add, a, axes) / math.prod(a.shape[axis] for axis in axes)


def _var(a: Value, axis: Value | None = None, *, ddof: Value | None = None) -> Value:
    axes = _axes(a, axis)
    gaps = a - _expand(_mean(a, axes), axes)
    count = math.prod(a.shape[n] for n in axes) - (ddof.integer("ddof") if ddof else 0)
    return reduce(Op.add, gaps * gaps, axes) / max(count, 0)


def _extreme(op: Op) -> Function:
    def extreme(a: Value, *others: Value, axis: Value | None = None, keepdims: Value | None = None) -> Value:
        if others and (axis or keepdims):
            raise FormulaError("give either several arguments, or one array and an axis")
        if others:
            return functools.reduce(functools.partial(apply, op), others, a)
        return _reduction(functools.partial(reduce, op))(a, axis, keepdims=keepdims)

    return extreme


def _position_of(op: Op) -> Function:
    def position(a: Value, axis: Value | None = None) -> Value:
        a, place = _along(a, axis, None)
        a = _move(a, place, -1)
        last = (len(a.shape) - 1,)
        found = apply(Op.equal, a, _expand(reduce(op, a, last), last)) + _isnan(a)
        return reduce(Op.minimum, select(found, a.lift(np.arange(a.shape[-1])), a.lift(np.inf)), last)

    return position


def _norm(a: Value, ord: Value | None = None, axis: Value | None = None) -> Value:
    axes = _axes(a, axis)
    if ord is None:
        return apply(Op.sqrt, reduce(Op.add, a * a, axes))
    if len(axes) != 1 or not ord.constant or ord.shape or not float(ord.numeric().data) > 0:
        raise FormulaError("ord must be one positive constant, for the norm along one axis")
    sizes = apply(Op.absolute, a)
    if ord.data == np.inf:
        return reduce(Op.maximum, sizes, axes)
    return power(reduce(Op.add, power(sizes, ord), axes), a.lift(1.0) / ord)


def _move(a: Value, source: int, destination: int) -> Value:
    return a.arranged(np.moveaxis(a.data, source, destination))


def _running(op: Op) -> Function:
    def running(a: Value, axis: Value | None = None) -> Value:
        a, place = _along(a.numeric(), axis, None)
        a.tape.require_room(*a.shape)
        if a.constant:
            return a.lift((np.cumsum if op == Op.CUMSUM else np.cumprod)(a.data, place))
        a = _move(a, place, 0)
        cells = a.tape.emit(op, a.data.size, a.packed(), q=math.prod(a.shape[1:]))
        return _move(Value(a.tape, cells.reshape(a.shape)), 0, place)

    return running


def _order(a: Value) -> Value:
    a.tape.require_room(*a.numeric().shape)
    if a.constant:
        return a.lift(a.data.argsort(kind="stable"))
    return Value(a.tape, a.tape.emit(Op.ARGSORT, a.data.size, a.packed(), q=a.shape[-1]).reshape(a.shape))


def _sorting(function: Callable[[Value], Value]) -> Function:
    def along(a: Value, axis: Value | None = None) -> Value:
        a, place = _along(a, axis, -1)
        return _move(function(_move(a, place, -1)), -1, place)

    return along


def _median(a: Value, axis: Value | None = None) -> Value:
    a, place = _along(a, axis, None)
    a = _move(a, place, -1)
    ordered, count = pick_along(a, _order(a)).as_kind("number"), a.shape[-1]
    low, high, last = (index(ordered, [..., a.lift(n)]) for n in ((count - 1) // 2, count // 2, -1))
    return select(_isnan(last), last, low if count % 2 else (low + high) / 2)


def _diff(a: Value, n: Value | None = None, axis: Value | None = None) -> Value:
    a, place = _along(a, axis, -1)
    times, before = n.integer("n") if n else 1, [slice(None)] * place
    if times < 0:
        raise FormulaError("n must not be negative")
    for _ in range(min(times, a.shape[place])):
        later, earlier = index(a, [*before, slice(1, None)]), index(a, [*before, slice(-1)])
        a = negate(apply(Op.equal, later, earlier)) if a.kind == "truth" else later - earlier
    return a


def _roll(a: Value, shift: Value, axis: Value | None = None) -> Value:
    line, place = _along(a, axis, None)
    if shift.shape:
        raise FormulaError("the shift must be one number")
    if shift.constant:
        return a.arranged(np.roll(line.data, shift.integer("the shift"), place).reshape(a.shape))
    positions = apply(Op.mod, a.lift(np.arange(line.shape[place])) - shift, a.lift(line.shape[place]))
    return a.arranged(index(line, [*[slice(None)] * place, positions]).data.reshape(a.shape))


def matmul(a: Value, b: Value) -> Value:
    if not (0 < len(a.shape) <= 2 and 0 < len(b.shape) <= 2 and a.shape[-1] == b.shape[0]):
        raise FormulaError(f"@ cannot multiply {describe(a)} by {describe(b)}")
    if a.kind == b.kind == "truth":
        raise FormulaError("in NumPy, @ of two comparisons is true or false; to count, write int(a) @ b")
    if len(a.shape) == 2 and a.constant and not b.constant:
        return transpose(matmul(transpose(b), transpose(a)))
    if len(b.shape) == 2 and b.numeric().constant and b.data.size and not a.numeric().constant:
        if len(a.shape) == 1:
            a.tape.require_room(*b.shape)
            return Value(a.tape, a.tape.emit(Op.MATMUL, b.shape[1], a.packed(), data=b.data, q=b.shape[0]))
        if a.shape[0] <= b.data.size:  # an instruction for each row pays only when it has enough to do
            return join(np.stack, [matmul(a.arranged(row), b) for row in a.data])
    left = a.arranged(a.data.T[..., None] if len(b.shape) == 2 else a.data.T)
    return reduce(Op.add, left * (b.arranged(b.data[:, None]) if len(a.shape) == 2 else b), (0,))


def transpose(a: Value) -> Value:
    return a.arranged(a.data.T)


def _ravel(a: Value) -> Value:
    return a.arranged(a.data.ravel())


def _joining(function: Callable[..., np.ndarray]) -> Function:
    def joined(arrays: list[Value], axis: Value | None = None) -> Value:
        return join(functools.partial(function, axis=axis.integer("axis") if axis else 0), arrays)

    return joined


def _arange(start: Value, stop: Value | None = None, step: Value | None = None) -> Value:
    first, last = (_fixed(start), _fixed(stop)) if stop else (0.0, _fixed(start))
    stride = _fixed(step) if step else 1.0
    start.tape.require_room(max(math.ceil((last - first) / stride), 0))
    return start.lift(np.arange(first, last, stride))


def _linspace(start: Value, stop: Value, num: Value) -> Value:
    start.tape.require_room(num.integer("num"))
    return start.lift(np.linspace(_fixed(start), _fixed(stop), num.integer("num")))


def _fixed(value: Value) -> float:
    if not value.numeric().constant or value.shape:
        raise FormulaError("a range needs single numbers that do not depend on variables or outputs")
    return float(value.data)


def _filled(number: float) -> Function:
    def filled(shape: Value) -> Value:
        lengths = _integers(shape, "a length")
        shape.tape.require_room(*lengths)
        return shape.lift(np.full(lengths, number))

    return filled


def _eye(n: Value) -> Value:
    n.tape.require_room(n.integer("the size"), n.integer("the size"))
    return n.lift(np.eye(n.integer("the size")))


def _triangle(function: Callable[..., np.ndarray]) -> Function:
    def triangle(a: Value, k: Value | None = None) -> Value:
        return select(a.lift(function(np.ones(_table(a).shape), k.integer("k") if k else 0)), a, _zero(a))

    return triangle


def _zero(like: Value) -> Value:
    return like.lift(0.0).as_kind(like.kind)


def _table(a: Value) -> Value:
    if len(a.shape) != 2:
        raise FormulaError(f"needs a table with rows and columns, not {describe(a)}")
    return a


def _diag(a: Value) -> Value:
    if len(a.shape) == 1:
        return select(_eye(_len(a)), a, _zero(a))
    return a.arranged(_table(a).data.diagonal())


def _len(a: Value) -> Value:
    if not a.shape:
        raise FormulaError("a single value has no length")
    return a.lift(a.shape[0])


def _round(a: Value, decimals: Value | None = None) -> Value:
    places = decimals.integer("decimals") if decimals else 0
    scale = 10.0 ** abs(places)
    return apply(Op.rint, a * scale) / scale if places >= 0 else apply(Op.rint, a / scale) * scale


def _ceil(a: Value) -> Value:
    return -apply(Op.floor, -a)


def _trunc(a: Value) -> Value:
    return select(apply(Op.less, a, a.lift(0.0)), _ceil(a), apply(Op.floor, a))


def _sign(a: Value) -> Value:
    return select(_isnan(a), a, apply(Op.less, a.lift(0.0), a) - apply(Op.less, a, a.lift(0.0)))


def _isnan(a: Value) -> Value:
    return negate(apply(Op.equal, a, a))


def isfinite(a: Value) -> Value:
    return apply(Op.less, apply(Op.absolute, a), a.lift(np.inf))


def _clip(a: Value, min: Value | None = None, max: Value | None = None) -> Value:
    a = apply(Op.maximum, a, min) if min else a
    return apply(Op.minimum, a, max) if max else a


def _unary(op: Op) -> Function:
    return lambda x: apply(op, x)


def _binary(op: Op) -> Function:
    return lambda x1, x2: apply(op, x1, x2)


_UNARY = "sqrt exp log log2 log10 log1p expm1 floor rint sin cos tan sinh cosh tanh"
_INVERSES = "sin cos tan sinh cosh tanh"
_BINARY = "minimum maximum mod arctan2 hypot"

TAKE_LISTS = ("concatenate", "stack")  # their first argument is a list of arrays, which may differ in shape
FUNCTIONS: dict[str, Function] = {
    **{name: _unary(Op[name]) for name in _UNARY.split()},
    **{prefix + name: _unary(Op["arc" + name]) for name in _INVERSES.split() for prefix in ("arc", "a")},
    **{name: _binary(Op[name]) for name in _BINARY.split()},
    "atan2": _binary(Op.arctan2),
    "abs": _unary(Op.absolute),
    "pow": power,
    "power": power,
    "square": lambda x: power(x, x.lift(2.0)),
    "radians": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
    "ceil": _ceil,
    "trunc": _trunc,
    "int": _trunc,
    "float": lambda x: x.numeric().as_kind("number"),
    "round": _round,
    "sign": _sign,
    "isnan": _isnan,
    "isfinite": isfinite,
    "clip": _clip,
    "where": select,
    "sum": _reduction(functools.partial(reduce, Op.add)),
    "prod": _reduction(functools.partial(reduce, Op.multiply)),
    "mean": _reduction(_mean),
    "any": _reduction(lambda a, axes: truth(reduce(Op.add, truth(a), axes))),
    "all": _reduction(lambda a, axes: negate(reduce(Op.add, negate(a), axes))),
    "count_nonzero": _reduction(lambda a, axes: reduce(Op.add, truth(a), axes)),
    "min": _extreme(Op.minimum),
    "max": _extreme(Op.maximum),
    "argmin": _position_of(Op.minimum),
    "argmax": _position_of(Op.maximum),
    "var": _var,
    "std": functools.wraps(_var)(lambda *args, **named: apply(Op.sqrt, _var(*args, **named))),
    "median": _median,
    "norm": _norm,
    "cumsum": _running(Op.CUMSUM),
    "cumprod": _running(Op.CUMPROD),
    "sort": _sorting(lambda a: pick_along(a, _order(a))),
    "argsort": _sorting(_order),
    "diff": _diff,
    "roll": _roll,
    "flip": lambda a, axis=None: a.arranged(np.flip(a.data, _axes(a, axis))),
    "dot": lambda a, b: matmul(a, b) if a.shape and b.shape else a * b,
    "outer": lambda a, b: _expand(_ravel(a), (1,)) * _ravel(b),
    "transpose": transpose,
    "reshape": lambda a, shape: a.arranged(a.data.reshape(_integers(shape, "a length"))),
    "ravel": _ravel,
    "array": lambda a: a,
    "concatenate": _joining(np.concatenate),
    "stack": _joining(np.stack),
    "append": lambda a, values: join(np.concatenate, [_ravel(a), _ravel(values)]),
    "diag": _diag,
    "trace": lambda a: reduce(Op.add, _diag(_table(a)), (0,)),
    "triu": _triangle(np.triu),
    "tril": _triangle(np.tril),
    "len": _len,
    "size": lambda a: a.lift(a.data.size),
    "arange": _arange,
    "linspace": _linspace,
    "zeros": _filled(0.0),
    "ones": _filled(1.0),
    "eye": _eye,
}
