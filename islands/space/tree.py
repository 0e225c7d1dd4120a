"""Tree variables, and the reading of their text."""

import ast
from typing import Any

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import unknown
from islands.programs.functions import FUNCTIONS, NAMES
from islands.programs.tree import SYMBOL, Language, Tree
from islands.space.variable import Variable
from islands.spec.programs import TreeSpec

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
}
_FORM = 'should be text such as "x * x + sin(1.5)"'


class TreeVariable(Variable):
    kind = "tree"

    def __init__(self, spec: TreeSpec) -> None:
        arities, inputs = spec.arities(), tuple(spec.inputs)
        own = tuple(name for name in arities if name not in FUNCTIONS)
        self.language = Language((*arities, *inputs), (*arities.values(), *[0] * len(inputs)), inputs, own)
        self.max_depth = spec.max_depth
        self.constants = spec.constants if isinstance(spec.constants, list) else None
        assert spec.max_size is not None
        self.shape = (spec.max_size,)
        self.low, self.high = np.full(self.shape, -SYMBOL), np.full(self.shape, SYMBOL + len(self.language.symbols) - 1)

    def encode(self, value: Any) -> Floats:
        text = str(value) if isinstance(value, Tree | int | float) else value
        if not isinstance(text, str):
            raise ValueError(_FORM)
        if len(text) > limits.TREE_TEXT_PER_NODE * len(self.low):
            raise ValueError(f"is too long for a tree of max_size {len(self.low)}")
        try:
            root = ast.parse(text.strip().replace("^", "**"), mode="eval").body
        except (SyntaxError, ValueError):
            raise ValueError(f"{_FORM}, not {text!r:.60}") from None
        except (RecursionError, MemoryError):
            raise ValueError(self._too_deep) from None
        nodes = self._flatten(root, 0)
        if len(nodes) > len(self.low):
            raise ValueError(f"has {len(nodes)} nodes, and max_size is {len(self.low)}; raise it or shorten the tree")
        return np.array(nodes + [0.0] * (len(self.low) - len(nodes)))

    def arguments(self, values: Floats) -> list[Tree]:
        return [Tree(self.language, row.tobytes()) for row in values]

    def show(self, values: Floats) -> str:
        return str(Tree(self.language, values.tobytes()))

    @property
    def _too_deep(self) -> str:
        return f"is deeper than max_depth, {self.max_depth}; raise it or shorten the tree"

    def _flatten(self, node: ast.expr, depth: int) -> list[float]:
        if depth > self.max_depth:
            raise ValueError(self._too_deep)
        match node:
            case ast.Constant(int() | float() as number):
                return [self._constant(number)]
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return [self._constant(-number)]
            case ast.Name(name):
                if name not in self.language.inputs:
                    raise ValueError(unknown("input", name, self.language.inputs))
                return [SYMBOL + self.language.symbols.index(name)]
        name, children = _split(node)
        functions = self.language.symbols[: len(self.language.symbols) - len(self.language.inputs)]
        name = name if name in functions else NAMES.get(name, name)
        if name not in functions:
            raise ValueError(f"uses {name!r}, which is not among this tree's functions: {', '.join(functions)}")
        code = functions.index(name)
        if len(children) != self.language.arities[code]:
            raise ValueError(f"gives {name} {len(children)} arguments, and it takes {self.language.arities[code]}")
        return [SYMBOL + code, *(gene for child in children for gene in self._flatten(child, depth + 1))]

    def _constant(self, number: float) -> float:
        if self.constants is None:
            raise ValueError("holds a number, but this tree has no constants; set constants = [low, high]")
        if abs(number) > limits.TREE_CONSTANT:
            raise ValueError(f"constants must lie within +-{limits.TREE_CONSTANT:g}")
        return number + 0.0  # which also turns -0.0 into 0.0


def _split(node: ast.expr) -> tuple[str, list[ast.expr]]:
    match node:
        case ast.Call(ast.Name(name), arguments, []):
            return name, arguments
        case ast.IfExp(test, first, second):
            return "if", [test, first, second]
        case ast.UnaryOp(sign, only) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [only]
        case ast.BinOp(a, op, b) | ast.BoolOp(op, [a, b]) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [a, b]
    raise ValueError(f"{_FORM}, made of inputs, numbers, operators and calls of its functions")
