"""Reads a formula with Python's parser, and refuses all but the subset. Nothing is ever compiled or evaluated."""

import ast
import inspect
import re
from dataclasses import dataclass
from functools import cache

from islands.core import limits
from islands.errors import JobError, unknown
from islands.formulas.functions import FUNCTIONS
from islands.formulas.tape import FormulaError

_TOKENS = re.compile(r"""("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)|(\^)|#[^\n]*|\s""")
_PLAIN = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice, ast.List, ast.Tuple)
_LOOPS = (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
_TOO_DEEP = (
    f"is nested too deeply: the limits are {limits.FORMULA_NESTING} levels and {limits.FORMULA_TERMS:,} terms in a "
    "row; use arrays, or name parts in `define`"
)
_signature = cache(inspect.signature)


@dataclass(frozen=True)
class Formula:
    field: str  # where it stands in the job
    tree: ast.expr
    names: tuple[str, ...]  # that it reads
    texts: tuple[str, ...]  # that it quotes


def parse(text: str, field: str) -> Formula:
    if len(text) > limits.FORMULA_LENGTH:
        raise JobError(field, f"is longer than {limits.FORMULA_LENGTH:,} characters; put tables in `define`")
    source = _TOKENS.sub(lambda match: match[1] or ("**" if match[2] else " "), text).strip()
    if not source:
        raise JobError(field, "is empty; write a formula")
    try:
        tree = ast.parse(source, "formula", "eval").body
        nodes = _walk(tree)
    except SyntaxError as error:
        near = source[max((error.offset or len(source)) - 15, 0) :][:40]
        mend = "; compare with ==, <= or >=" if re.search(r"(?<![<>=!])=(?!=)", near) else ""
        raise JobError(field, f"is not a formula: {error.msg} near {near!r}{mend}") from None
    except (RecursionError, MemoryError):  # which is how Python's parser refuses deep nesting
        raise JobError(field, _TOO_DEEP) from None
    except ValueError as error:
        raise JobError(field, str(error)) from None
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return Formula(field, tree, tuple(dict.fromkeys(names)), tuple(dict.fromkeys(texts)))


def children(node: ast.expr) -> list[ast.expr]:
    """The operands of a node. A function's name is not one: functions and values never hide each other."""
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _walk(tree: ast.expr) -> list[ast.expr]:
    """Checks every node. The left operands of a + b + c + ... count as terms, since they are lowered by a loop."""
    nodes, pending = [], [(tree, 1, 1)]
    while pending:
        node, nesting, terms = pending.pop()
        if nesting > limits.FORMULA_NESTING or terms > limits.FORMULA_TERMS:
            raise FormulaError(_TOO_DEEP)
        _check(node)
        nodes.append(node)
        for child in reversed(children(node)):
            chained = isinstance(node, ast.BinOp) and child is node.left
            pending.append((child, nesting + (not chained), terms + chained))
    return nodes


def _check(node: ast.expr) -> None:
    if isinstance(node, ast.Call):
        _check_call(node)
    elif isinstance(node, ast.Attribute):
        if node.attr != "T":
            raise FormulaError(f".{node.attr:.40} is not allowed; write functions and constants bare: sum(x), pi")
    elif isinstance(node, ast.Constant):
        if isinstance(node.value, bytes | complex) or (isinstance(node.value, int) and node.value >> 1023):
            raise FormulaError("constants are real numbers below 1e308, or text")
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.RShift):
        raise FormulaError("<< and >> are not allowed; multiply or divide by a power of 2")
    elif isinstance(node, ast.Compare) and any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
        raise FormulaError("`is` is not allowed; compare with == or !=")
    elif isinstance(node, _LOOPS):
        raise FormulaError("loops are not allowed; work on whole arrays, as in sum(w * x) or sum(x[1:] * x[:-1])")
    elif not isinstance(node, (*_PLAIN, ast.Name)):
        raise FormulaError(f"Python's {type(node).__name__} is not allowed in a formula; use an evaluator")


def _check_call(call: ast.Call) -> None:
    if not isinstance(call.func, ast.Name):
        _check(call.func)
        raise FormulaError("only functions can be called, by name; to multiply, write *")
    name = call.func.id
    if name not in FUNCTIONS:
        raise FormulaError(unknown("function", name[:100], FUNCTIONS))
    named = {keyword.arg or "**": None for keyword in call.keywords}
    signature = _signature(FUNCTIONS[name])
    try:
        if len(named) < len(call.keywords):
            raise TypeError("an argument is given twice")
        signature.bind(*call.args, **named)
    except TypeError as error:
        raise FormulaError(f"{name}({', '.join(signature.parameters)}): {error}") from None
