"""Formulas as Python expressions. The reported text and the reported error both come from one syntax tree."""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from islands.applications.regression.formula.simplify import simplify, without_zeros
from islands.applications.regression.formula.tree import (
    EXP,
    FUNCTIONS,
    GROUP,
    LOG,
    Factor,
    Sum,
    Term,
    column,
    constant,
    flatten,
    scaled,
    unflatten,
)
from islands.core.arrays import Floats
from islands.errors import unknown

_NAMES = {kind: name for name, kind in FUNCTIONS.items()}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def expression(terms: Sum, names: Sequence[str]) -> ast.expr:
    """`ast.unparse` gives its text."""
    if not terms:
        return _number(0.0)
    ordered = sorted(terms, key=lambda term: (not term.factors, [factor.kind < 0 for factor in term.factors]))
    first = ordered.pop(next((n for n, term in enumerate(ordered) if term.coefficient > 0), 0))
    total = _term(first, names)
    for factors, coefficient in ordered:
        sign = ast.Sub() if coefficient < 0 else ast.Add()
        total = ast.BinOp(total, sign, _term(Term(factors, abs(coefficient)), names))
    return total


def compute(node: ast.expr, columns: Mapping[str, Floats]) -> Any:
    """What Python with NumPy's functions makes of the text, operation for operation."""
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](compute(node.left, columns), compute(node.right, columns))
    if isinstance(node, ast.Name):
        return columns[node.id]
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.UnaryOp):
        return -compute(node.operand, columns)
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return getattr(np, node.func.id)(compute(node.args[0], columns))


def text_size(node: ast.expr) -> int:
    """Its numbers, names, binary operators and functions."""
    if isinstance(node, ast.BinOp):
        return 1 + text_size(node.left) + text_size(node.right)
    if isinstance(node, ast.Call):
        return 1 + text_size(node.args[0])
    return text_size(node.operand) if isinstance(node, ast.UnaryOp) else 1


def normal_form(tree: ast.expr, names: Sequence[str]) -> Sum:
    """Raises ValueError, with what to write instead, for what is no formula of these columns."""
    try:
        terms = simplify(_read(tree, names))
        nodes = without_zeros(flatten(terms))
        if np.isfinite(nodes).all():
            return unflatten(nodes)
    except ArithmeticError:
        pass
    raise ValueError("has a part with no finite value, such as 1 / 0 or log(-1); remove it")


def _term(term: Term, names: Sequence[str]) -> ast.expr:
    factors = sorted(term.factors, key=lambda factor: (factor.kind < 0, abs(factor.kind)))
    above = [_factor(factor, names) for factor in factors if factor.exponent > 0]
    below = [_factor(factor, names) for factor in factors if factor.exponent < 0]
    if abs(term.coefficient) != 1 or not above:
        above.insert(0, _number(abs(term.coefficient)))
    if term.coefficient < 0:
        above[0] = ast.UnaryOp(ast.USub(), above[0])
    return ast.BinOp(_multiplied(above), ast.Div(), _multiplied(below)) if below else _multiplied(above)


def _factor(factor: Factor, names: Sequence[str]) -> ast.expr:
    base = ast.Name(names[factor.kind]) if factor.kind >= 0 else expression(factor.terms, names)
    if factor.kind < GROUP:
        base = _call(_NAMES[factor.kind], base)
    power = abs(factor.exponent)
    return base if power == 1 else _call("sqrt", base) if power == 0.5 else ast.BinOp(base, ast.Pow(), _number(power))


def _multiplied(operands: list[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), operands)


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), [argument], [])


def _number(value: float) -> ast.expr:
    return ast.Constant(int(value) if value < 1e9 and value % 1 == 0 else value)


def _read(node: ast.expr, names: Sequence[str]) -> Sum:
    def power(base: ast.expr, exponent: float, kind: int = GROUP) -> Factor:
        return Factor(kind, _read(base, names), exponent)

    match node:
        case ast.Constant(value=int() | float() as value):
            return [constant(float(value))]
        case ast.Name(id=name) if name in names:
            return [Term([column(names.index(name))])]
        case ast.Name(id="pi" | "e" as name):
            return [constant(getattr(math, name))]
        case ast.Name(id=name):
            raise ValueError(unknown("input", name, names))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return scaled(_read(operand, names), -1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
            return _read(left, names) + scaled(_read(right, names), -1.0 if isinstance(sign, ast.Sub) else 1.0)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as sign, right=right):
            return [Term([power(left, 1.0), power(right, -1.0 if isinstance(sign, ast.Div) else 1.0)])]
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            exponent = simplify(_read(right, names))
            if not any(term.factors for term in exponent):
                return [Term([power(left, sum(term.coefficient for term in exponent))])]
            return [Term([Factor(EXP, [Term([Factor(GROUP, exponent), power(left, 1.0, LOG)])])])]
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            if name != "sqrt" and name not in FUNCTIONS:
                raise ValueError(unknown("function", name, [*FUNCTIONS, "sqrt"]))
            return [Term([power(argument, 0.5) if name == "sqrt" else power(argument, 1.0, FUNCTIONS[name])])]
    raise ValueError(f"cannot hold {ast.unparse(node)!r:.60}; use numbers, inputs, + - * / ** and functions")
