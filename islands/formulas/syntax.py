"""Reads a formula with Python's parser, and refuses all but the subset. Nothing is ever compiled or evaluated."""

import ast
import inspect
import keyword
import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from islands.core import limits
from islands.errors import JobError, unknown
from islands.formulas.functions import FUNCTIONS
from islands.formulas.tape import FormulaError

_TOKENS = re.compile(r"""("(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)|(\^)|`([^`]+)`|#[^\n]*|\s""")
_ESCAPED_NAME = re.compile(r"_backticks_((?:[0-9a-f]{2})+)_")
_BACKTICKS = "an output's name with other characters goes in backticks: `val.loss`"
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
    source = _TOKENS.sub(_as_python, text).strip()
    if not source:
        raise JobError(field, "is empty; write a formula")
    try:
        tree = ast.parse(source, "formula", "eval").body
        nodes = _walk(tree)
    except SyntaxError as error:
        place = len(_unescape(source[: error.offset or len(source)]))
        near = _unescape(source)[max(place - 15, 0) :][:40]
        advice = "; compare with ==, <= or >=" if re.search(r"(?<![<>=!])=(?!=)", near) else ""
        advice = advice or (f"; {_BACKTICKS}" if re.search(r"\w[ :]\w", near) else "")
        raise JobError(field, f"is not a formula: {error.msg} near {near!r}{advice}") from None
    except (RecursionError, MemoryError):  # which is how Python's parser refuses deep nesting
        raise JobError(field, _TOO_DEEP) from None
    except ValueError as error:
        raise JobError(field, _unescape(str(error))) from None
    names = []
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = _unescape(node.id)
            names.append(node.id)
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return Formula(field, tree, tuple(dict.fromkeys(names)), tuple(dict.fromkeys(texts)))


def is_plain_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def spelling(name: str) -> str:
    """How a formula writes this name."""
    return name if is_plain_name(name) else f"`{name}`"


def _as_python(token: re.Match[str]) -> str:
    text, caret, name = token.groups()
    if name:
        return f" _backticks_{name.encode(errors='replace').hex()}_ "
    return text or ("**" if caret else " ")


def _unescape(source: str) -> str:
    return _ESCAPED_NAME.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), source)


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
            raise FormulaError(f".{node.attr:.40} is not allowed; write sum(x) and pi bare; {_BACKTICKS}")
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
