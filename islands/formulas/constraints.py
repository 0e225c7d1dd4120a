"""Turns a constraint into signed excesses, which are met at 0 and below."""

import ast
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from islands.core.arrays import Ints
from islands.formulas.lowering import Lowering, compare
from islands.formulas.ops import Op
from islands.formulas.tape import FormulaError
from islands.formulas.value import Value, apply, join, negate, select

_TOUCHING = 1e-300  # the excess of a < b where a equals b


class Excess(NamedTuple):
    columns: Value  # a flat array
    paired: bool  # whether it holds equalities, with the two columns of each side by side


def excesses(lowering: Lowering, node: ast.expr, tolerance: float) -> list[Excess]:
    parts = [join(partial(np.stack, axis=-1), part) for part in _parts(lowering, node, tolerance)]
    return [Excess(part.arranged(part.data.ravel()), part.shape[-1] == 2) for part in parts]


def equality_columns(parts: list[Excess]) -> Ints:
    """The first column of each equality, when the parts lie side by side."""
    opens = [part.paired & (np.arange(part.columns.data.size) % 2 == 0) for part in parts]
    return np.flatnonzero(np.concatenate([[], *opens]))


def _parts(lowering: Lowering, node: ast.expr, tolerance: float) -> list[list[Value]]:
    match node:
        case ast.Compare():
            return [_excess(op, a, b, tolerance) for op, a, b in lowering.comparisons(node)]
        case ast.BoolOp(op=ast.And()):
            return [part for operand in node.values for part in _parts(lowering, operand, tolerance)]
        case ast.Call(func=ast.Name(id="all"), args=[ast.Compare() as inner], keywords=[]):
            return _parts(lowering, inner, tolerance)
        case ast.BoolOp():
            least = _worst(lowering, node.values[0], tolerance)
            for operand in node.values[1:]:
                met = apply(Op.less_equal, least, least.lift(0.0))
                least = lowering.branch(met, least, partial(_nearer, lowering, least, operand, tolerance))
            return [[least]]
    holds = lowering.value(node)
    if holds.kind != "truth" and not isinstance(node, ast.BinOp if holds.kind == "bit" else ()):
        raise FormulaError("is not a comparison; write one such as `stress <= 250`")
    return [[negate(holds).as_kind("number")]]


def _excess(op: ast.cmpop, a: Value, b: Value, tolerance: float) -> list[Value]:
    if isinstance(op, ast.Gt | ast.GtE):
        a, b = b, a
    if isinstance(op, ast.LtE | ast.GtE):
        return [a - b]
    if isinstance(op, ast.Lt | ast.Gt):
        return [select(apply(Op.equal, a, b), a.lift(_TOUCHING), a - b)]
    if isinstance(op, ast.Eq) and a.options is None and b.options is None:
        return [a - b - tolerance, b - a - tolerance]
    return [negate(compare(op, a, b)).as_kind("number")]


def _worst(lowering: Lowering, node: ast.expr, tolerance: float) -> Value:
    """One excess for an alternative of `or`, element by element."""
    if isinstance(node, ast.Call) and len(node.args) == 1 and isinstance(node.args[0], ast.Compare):
        return negate(lowering.value(node)).as_kind("number")  # all(...) is one truth, not one for each element
    return reduce(partial(apply, Op.maximum), [side for part in _parts(lowering, node, tolerance) for side in part])


def _nearer(lowering: Lowering, least: Value, node: ast.expr, tolerance: float) -> Value:
    """The lesser excess, where an alternative that is not a number simply does not hold."""
    other = _worst(lowering, node, tolerance)
    return select(apply(Op.less, other, least) + negate(apply(Op.equal, least, least)), other, least)
