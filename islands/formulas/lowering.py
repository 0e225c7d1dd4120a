"""Turns a checked syntax tree into values on a tape."""

import ast
import inspect
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from islands.errors import unknown
from islands.formulas.denominators import (
    CONTINUOUS,
    OFF_GRID,
    ROUNDING,
    Denominators,
    common_denominator,
    denominator_of,
)
from islands.formulas.functions import FUNCTIONS, TAKE_LISTS, matmul, transpose
from islands.formulas.indexing import Key, index
from islands.formulas.ops import Op
from islands.formulas.tape import FormulaError, Tape
from islands.formulas.value import OTHER_TEXT, Value, apply, join, merge, negate, power, select, truth


def _logical(op: Op, a: Value, b: Value) -> Value:
    if "number" in (a.kind, b.kind):
        raise FormulaError("& and | join comparisons or bits; put comparisons in brackets, or write `and` and `or`")
    return apply(op, truth(a), truth(b)).as_kind("truth" if a.kind == b.kind == "truth" else "bit")


def _add(a: Value, b: Value) -> Value:
    if a.kind == b.kind == "truth" and (a.shape or b.shape):
        raise FormulaError("in NumPy, + of two arrays of comparisons is `or`; write a | b, or int(a) + b to count")
    return a + b


_BINARY: dict[type, Callable[[Value, Value], Value]] = {
    ast.Add: _add,
    ast.Sub: partial(apply, Op.subtract),
    ast.Mult: partial(apply, Op.multiply),
    ast.Div: partial(apply, Op.divide),
    ast.FloorDiv: partial(apply, Op.floor_divide),
    ast.Mod: partial(apply, Op.mod),
    ast.Pow: power,
    ast.MatMult: matmul,
    ast.BitAnd: partial(_logical, Op.minimum),
    ast.BitOr: partial(_logical, Op.maximum),
}


class Lowering:
    def __init__(self, tape: Tape, look_up: Callable[[str], Value], denominators: Denominators) -> None:
        self.tape = tape
        self._denominators = denominators
        self._look_up = look_up

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self._look_up(node.id)
            case ast.Constant(value=bool() as flag):
                return Value(self.tape, np.array(float(flag)), "truth")
            case ast.Constant(value=int() | float() as number):
                return Value(self.tape, np.array(float(number)))
            case ast.Constant(value=str() | None as text):
                return Value(self.tape, np.array(0.0), options=(text,))
            case ast.BinOp():
                return self._chain(node)
            case ast.UnaryOp():
                return _unary(node.op, self.value(node.operand))
            case ast.Compare():
                return reduce(partial(_logical, Op.minimum), [compare(*link) for link in self.comparisons(node)])
            case ast.BoolOp():
                result = self.value(node.values[0])
                for operand in node.values[1:]:
                    if isinstance(node.op, ast.And):
                        result = self.branch(result, partial(self.value, operand), result)
                    else:
                        result = self.branch(result, result, partial(self.value, operand))
                return result
            case ast.IfExp():
                return self.branch(self.value(node.test), *(partial(self.value, n) for n in (node.body, node.orelse)))
            case ast.List() | ast.Tuple():
                parts = [self.value(element) for element in node.elts]
                if len({part.shape for part in parts}) > 1:
                    raise FormulaError("the elements of a list must all have one shape; use concatenate to join them")
                return join(np.array, parts) if parts else Value(self.tape, np.empty(0))
            case ast.Subscript():
                return self._subscript(node)
            case ast.Attribute():
                return transpose(self.value(node.value))
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node)
        raise FormulaError("a slice or ... can stand only directly in an index")

    def comparisons(self, node: ast.Compare) -> list[tuple[ast.cmpop, Value, Value]]:
        """Each link of a chain such as a < b <= c."""
        sides, links = [self.value(side) for side in (node.left, *node.comparators)], []
        for op, a, b in zip(node.ops, sides, sides[1:], strict=False):
            if isinstance(op, ast.In | ast.NotIn):  # each element meets each member, on a new last axis
                a, b = a.arranged(a.data[..., None]), b.arranged(b.data.ravel())
            links.append((op, self._snapped(a, b), b))
        return links

    def branch(self, condition: Value, *sides: Value | Callable[[], Value]) -> Value:
        """The first side where the condition holds, else the second. A bad index on a side not taken is no fault."""
        if condition.numeric().constant and not condition.shape:
            side = sides[0 if condition.data else 1]
            return side() if callable(side) else side
        values, outer = [], self.tape.faults
        for side, taken in zip(sides, (truth, negate), strict=True):
            self.tape.faults = []
            values.append(side() if callable(side) else side)
            if self.tape.faults:
                outer.append((fault(self.tape) * FUNCTIONS["any"](taken(condition))).packed())
        self.tape.faults = outer
        return select(condition, *values)

    def _chain(self, node: ast.expr) -> Value:
        links = []
        while isinstance(node, ast.BinOp):
            links.append(node)
            node = node.left
        result = self.value(node)
        for link in reversed(links):
            result = _BINARY[type(link.op)](result, self.value(link.right))
        return result

    def _subscript(self, node: ast.Subscript) -> Value:
        source = self.value(node.value)
        keys = [self._key(key) for key in (node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])]
        match node.value, keys:
            case ast.List() | ast.Tuple(), [Value(kind="truth", shape=()) as key]:  # Python's [a, b][y > 1]
                keys = [key.as_kind("number")]
        return index(source, keys)

    def _snapped(self, a: Value, b: Value) -> Value:
        """`a`, but `b` where both take separate values and differ only by rounding."""
        if a.options is not None or b.options is not None or (a.constant and b.constant):
            return a
        denominator = common_denominator(self._denominators.of_cells(side.data) for side in (a, b) if not side.constant)
        if denominator != CONTINUOUS:
            denominator = common_denominator([denominator, *(denominator_of(s.data) for s in (a, b) if s.constant)])
        if denominator in (CONTINUOUS, 1):
            return a
        allowance = apply(Op.absolute, b) * ROUNDING if denominator == OFF_GRID else b.lift(0.5 / denominator)
        return select(apply(Op.less, apply(Op.absolute, a - b), allowance), b, a)

    def _key(self, node: ast.expr) -> Key:
        if isinstance(node, ast.Slice):
            parts = [self._optional(part) if part else None for part in (node.lower, node.upper, node.step)]
            start, stop, step = (part.integer("each part of a slice") if part else None for part in parts)
            if step == 0:
                raise FormulaError("a slice's step cannot be 0")
            return slice(start, stop, step)
        return ... if isinstance(node, ast.Constant) and node.value is ... else self._optional(node)

    def _optional(self, node: ast.expr) -> Value | None:
        return None if isinstance(node, ast.Constant) and node.value is None else self.value(node)

    def _call(self, name: str, call: ast.Call) -> Value:
        function = FUNCTIONS[name]
        nodes = dict(enumerate(call.args)) | {keyword.arg: keyword.value for keyword in call.keywords}
        arguments: dict[Any, Any] = {}
        for key, node in nodes.items():
            if name in TAKE_LISTS and key in (0, "arrays"):
                if not isinstance(node, ast.List | ast.Tuple) or not node.elts:
                    raise FormulaError(f"{name} needs a list of arrays, as in {name}([a, b])")
                arguments[key] = [self.value(element) for element in node.elts]
            else:
                arguments[key] = self._optional(node) if _may_be_none(function, key) else self.value(node)
                if arguments[key] is None and key in ("axis", 1) and name in ("sort", "argsort", *TAKE_LISTS):
                    raise FormulaError(f"{name} needs a number for its axis; use ravel to flatten")
        positional = [arguments.pop(place) for place in range(len(call.args))]
        try:
            return function(*positional, **arguments)
        except (ValueError, ArithmeticError) as error:  # ours, and NumPy's refusals of shapes and axes
            raise FormulaError(f"{name}: {error}") from None


def fault(tape: Tape) -> Value:
    """Not 0 where any index so far in the current formula was out of range."""
    return FUNCTIONS["sum"](Value(tape, np.unique(tape.faults)))


def compare(op: ast.cmpop, a: Value, b: Value) -> Value:
    """One of `Lowering.comparisons`."""
    match op:
        case ast.Lt() | ast.Gt():
            return apply(Op.less, a, b) if isinstance(op, ast.Lt) else apply(Op.less, b, a)
        case ast.LtE() | ast.GtE():
            return apply(Op.less_equal, a, b) if isinstance(op, ast.LtE) else apply(Op.less_equal, b, a)
        case ast.NotEq() | ast.NotIn():
            return negate(compare(ast.Eq() if isinstance(op, ast.NotEq) else ast.In(), a, b))
        case ast.In():
            return FUNCTIONS["any"](compare(ast.Eq(), a, b), a.lift(-1))
    for choice, quoted in ((a, b), (b, a)):
        if choice.options and not choice.constant and OTHER_TEXT not in choice.options and quoted.constant:
            options = set(choice.options)
            for option in quoted.options or quoted.data.ravel().tolist():
                if option not in options:
                    raise FormulaError(unknown("option", option, map(str, choice.options)))
    return apply(Op.equal, *(side.as_kind("number") for side in merge([a, b])))


def _unary(op: ast.unaryop, operand: Value) -> Value:
    if isinstance(op, ast.Not):
        return negate(operand)
    if isinstance(op, ast.Invert):
        if operand.kind == "number":
            raise FormulaError("~ flips a comparison or a bit; put a comparison in brackets, or write `not`")
        return negate(operand).as_kind(operand.kind)
    return -operand if isinstance(op, ast.USub) else operand.numeric()


def _may_be_none(function: Callable[..., Value], key: Any) -> bool:
    if key == 0:
        return False
    parameters = inspect.signature(function).parameters
    if isinstance(key, int):
        positional = [p for p in parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        return key < len(positional) and positional[key].default is None
    return parameters[key].default is None
