"""A formula is a sum of terms, a term is a coefficient times factors, and a factor is a power of a column, of a sum, or
of a function of a sum. Subtraction, division and roots are all signs and exponents, so equal formulas look alike.

The flat form has one row (kind, span, number) a node, parents first. `span` counts the rows of the node's subtree, and
`number` is a term's coefficient or a factor's exponent. Row 0 is the GROUP that holds the whole sum.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.kernels.decorators import inlined, kernel

KIND, SPAN, NUMBER = range(3)
TERM, GROUP, SIN, COS, EXP, LOG, TANH, ABS = range(-1, -9, -1)  # kinds from 0 up are columns
FUNCTIONS = {"sin": SIN, "cos": COS, "exp": EXP, "log": LOG, "tanh": TANH, "abs": ABS}


class Factor(NamedTuple):
    kind: int
    terms: list["Term"]
    exponent: float = 1.0


class Term(NamedTuple):
    factors: list[Factor]
    coefficient: float = 1.0


Sum = list[Term]


def column(index: int, exponent: float = 1.0) -> Factor:
    return Factor(index, [], exponent)


def constant(value: float) -> Term:
    return Term([], value)


def scaled(terms: Sum, scale: float) -> Sum:
    return [Term(factors, coefficient * scale) for factors, coefficient in terms]


def raised(factors: Sequence[Factor], power: float) -> list[Factor]:
    return [Factor(kind, terms, exponent * power) for kind, terms, exponent in factors]


def flatten(terms: Sum) -> Floats:
    cells: list[float] = []

    def add(kind: int, children: Sum, number: float) -> None:
        start = len(cells)
        cells.extend((kind, 0, number))
        for factors, coefficient in children:
            term = len(cells)
            cells.extend((TERM, 0, coefficient))
            for factor in factors:
                add(*factor)
            cells[term + SPAN] = (len(cells) - term) // 3
        cells[start + SPAN] = (len(cells) - start) // 3

    add(GROUP, terms, 1.0)
    return np.array(cells, np.float64).reshape(-1, 3)


def parts(nodes: Floats) -> list[Any]:
    """A fresh Term or Factor for each row, linked into a tree without those whose number is zero."""
    made: list[Any] = []
    open_lists: list[tuple[float, list[Any]]] = [(np.inf, [])]
    for row, (kind, span, number) in enumerate(nodes.tolist()):
        while open_lists[-1][0] <= row:
            open_lists.pop()
        children: list[Any] = []
        made.append(Term(children, number) if kind == TERM else Factor(int(kind), children, number))
        if number:
            open_lists[-1][1].append(made[-1])
        if span > 1:
            open_lists.append((row + span, children))
    return made


def unflatten(nodes: Floats) -> Sum:
    return parts(nodes)[0].terms


@inlined
def after(nodes: Floats, row: int) -> int:
    """The row that follows this one's subtree: its next sibling, if it has one."""
    return row + int(nodes[row, SPAN])


@inlined
def exponent_size(exponent: float) -> int:
    return 0 if abs(exponent) == 1.0 else 1 if abs(exponent) == 0.5 else 2


@kernel
def sizes(nodes: Floats) -> Ints:
    """For each subtree, the numbers, names, binary operators and functions in its text, which omits zero parts."""
    counts = np.empty(len(nodes), np.int64)
    for row in range(len(nodes) - 1, -1, -1):
        count, above_the_line = -1, False
        child = row + 1
        while child < after(nodes, row):
            count += counts[child] + 1 if nodes[child, NUMBER] else 0
            above_the_line |= nodes[child, NUMBER] > 0
            child = after(nodes, child)
        if nodes[row, KIND] == TERM:
            counts[row] = count + (0 if above_the_line and abs(nodes[row, NUMBER]) == 1.0 else 2)
        else:
            counts[row] = max(count, 1) + (nodes[row, KIND] < GROUP) + exponent_size(nodes[row, NUMBER])
    return counts


def size_of(nodes: Floats) -> int:
    return int(sizes(nodes)[0])
