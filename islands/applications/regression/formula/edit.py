"""Changes to a formula, addressed by the rows of its flat form."""

from collections.abc import Sequence
from typing import Any

from islands.applications.regression.formula.tree import KIND, TERM, Sum, Term, parts
from islands.core.arrays import Floats


class Edit:
    """A formula opened for change: `parts[row]` is the live Term or Factor of `nodes[row]`."""

    def __init__(self, nodes: Floats) -> None:
        self.parts = parts(nodes)
        self.root: Sum = self.parts[0].terms
        kinds = nodes[:, KIND].tolist()
        self.terms = [row for row, kind in enumerate(kinds) if kind == TERM]
        self.factors = [row for row, kind in enumerate(kinds) if kind != TERM and row]
        self.sums = [row for row, kind in enumerate(kinds) if kind < TERM]

    def owner(self, row: int) -> tuple[int, list[Any], int]:
        """The row of a part's parent, the parent's list of children, and the part's place in it."""
        part = self.parts[row]
        for above in range(row - 1, -1, -1):
            parent = self.parts[above]
            children = parent.factors if isinstance(parent, Term) else parent.terms
            for place, child in enumerate(children):
                if child is part:
                    return above, children, place
        raise ArithmeticError("the part has the number zero")

    def replace(self, row: int, others: Sequence[Any]) -> None:
        _, children, place = self.owner(row)
        children[place : place + 1] = others
