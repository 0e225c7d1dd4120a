"""What a job's formulas may be made of."""

from collections.abc import Sequence

from islands.applications.regression.formula.tree import FUNCTIONS, GROUP, TERM
from islands.core.arrays import Floats
from islands.errors import JobError, unknown
from islands.programs.functions import NAMES

DEFAULT_FUNCTIONS = ["sqrt", "pow", "exp", "log", "sin", "cos", "tanh"]
_ARITHMETIC = ("add", "sub", "mul", "div")
_KNOWN = [*_ARITHMETIC, "square", "sqrt", "pow", *FUNCTIONS]


class Vocabulary:
    """Sums, products and whole powers are always there. So is division, unless the list names operators without it."""

    def __init__(self, functions: Sequence[str], field: str) -> None:
        names = [NAMES.get(name.strip().lower(), name.strip().lower()) for name in functions]
        for n, name in enumerate(names):
            if name not in _KNOWN:
                raise JobError(
                    f"{field}.{n}", unknown("function", functions[n], [*"+-*/", *_KNOWN[len(_ARITHMETIC) :]])
                )
        self.kinds = [kind for name, kind in FUNCTIONS.items() if name in names]
        self.divides = "div" in names or not any(name in _ARITHMETIC for name in names)
        self.any_power = "pow" in names
        self._roots = "sqrt" in names

    def allows_exponent(self, exponent: float) -> bool:
        if exponent < 0 and not self.divides:
            return False
        return self.any_power or exponent % 1 == 0 or (self._roots and abs(exponent) == 0.5)

    def allows(self, nodes: Floats) -> bool:
        return all(
            kind == TERM or ((kind >= GROUP or kind in self.kinds) and self.allows_exponent(number))
            for kind, _, number in nodes.tolist()
        )
