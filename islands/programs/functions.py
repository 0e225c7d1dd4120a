"""The built-in functions of trees. Each accepts every value, and has one form for numbers and one for arrays."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_HUGE_LOG = 100.0
_HUGE = math.exp(_HUGE_LOG)


class Function(NamedTuple):
    arity: int
    scalar: Callable[..., Any]
    array: Callable[..., Any]
    logical: bool = False  # it has no use for constants


def _power(base: float, exponent: float) -> float:
    try:
        return min(abs(base) ** exponent, _HUGE) if base else 0.0
    except OverflowError:
        return _HUGE


def _periodic(function: Callable[[float], float], array: np.ufunc) -> Function:
    return Function(
        1, lambda a: function(a) if math.isfinite(a) else 0.0, lambda a: np.where(np.isfinite(a), array(a), 0)
    )


def _test(test: Callable[[Any, Any], Any], logical: bool = False) -> Function:
    return Function(2, lambda a, b: 1.0 if test(a, b) else 0.0, lambda a, b: np.where(test(a, b), 1.0, 0.0), logical)


FUNCTIONS = {
    "add": Function(2, operator.add, np.add),
    "sub": Function(2, operator.sub, np.subtract),
    "mul": Function(2, operator.mul, np.multiply),
    "div": Function(2, lambda a, b: a / b if b else 1.0, lambda a, b: np.where(b != 0, np.divide(a, b), 1)),
    "pow": Function(2, _power, lambda a, b: np.where(a != 0, np.minimum(np.abs(a) ** b, _HUGE), 0)),
    "min": Function(2, min, lambda a, b: np.where(b < a, b, a)),
    "max": Function(2, max, lambda a, b: np.where(b > a, b, a)),
    "neg": Function(1, operator.neg, np.negative),
    "abs": Function(1, abs, np.abs),
    "square": Function(1, lambda a: a * a, np.square),
    "sqrt": Function(1, lambda a: math.sqrt(abs(a)), lambda a: np.sqrt(np.abs(a))),
    "exp": Function(1, lambda a: math.exp(min(a, _HUGE_LOG)), lambda a: np.exp(np.minimum(a, _HUGE_LOG))),
    "log": Function(1, lambda a: math.log(abs(a)) if a else 0.0, lambda a: np.where(a != 0, np.log(np.abs(a)), 0)),
    "sin": _periodic(math.sin, np.sin),
    "cos": _periodic(math.cos, np.cos),
    "tan": _periodic(math.tan, np.tan),
    "tanh": Function(1, math.tanh, np.tanh),
    "lt": _test(operator.lt),
    "le": _test(operator.le),
    "gt": _test(operator.gt),
    "ge": _test(operator.ge),
    "eq": _test(operator.eq),
    # A value is true when it is above 0.
    "and": _test(lambda a, b: (a > 0) & (b > 0), True),
    "or": _test(lambda a, b: (a > 0) | (b > 0), True),
    "xor": _test(lambda a, b: (a > 0) != (b > 0), True),
    "nand": _test(lambda a, b: (a > 0) & (b > 0) == 0, True),
    "nor": _test(lambda a, b: (a > 0) | (b > 0) == 0, True),
    "not": Function(1, lambda a: 0.0 if a > 0 else 1.0, lambda a: np.where(a > 0, 0.0, 1.0), True),
    "if": Function(3, lambda test, a, b: a if test > 0 else b, lambda test, a, b: np.where(test > 0, a, b), True),
}

_OTHER_NAMES = {
    "add": "+ plus",
    "sub": "- minus subtract",
    "mul": "* times multiply mult",
    "div": "/ divide pdiv protected_div",
    "pow": "** ^ power",
    "min": "minimum",
    "max": "maximum",
    "neg": "negative negate",
    "log": "ln",
    "lt": "< less",
    "le": "<=",
    "gt": "> greater",
    "ge": ">=",
    "eq": "== equal",
    "and": "& && and_",
    "or": "| || or_",
    "not": "! ~ not_",
    "if": "if_ where ifelse if_else if_then_else",
}
NAMES = {name: name for name in FUNCTIONS} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others.split()
}
