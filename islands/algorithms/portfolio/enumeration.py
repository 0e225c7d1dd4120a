"""Numbers every candidate of a small space."""

from math import factorial, inf, prod

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.space import Space
from islands.space.discrete import Permutation
from islands.space.numbers import Number
from islands.space.variable import Variable

_LARGEST = 2**40  # candidates


def space_size(space: Space) -> float:
    """The number of candidates; infinite when they could never all be tried."""
    size = 1.0
    for variable in space.variables.values():
        size *= _count(variable)
        if size > _LARGEST:
            return inf
    return size


def numbered_candidates(space: Space, numbers: Ints) -> Floats:
    """Each number below `space_size` gives other genes."""
    genes = np.empty((len(numbers), space.width))
    for variable in space.variables.values():
        numbers, own = np.divmod(numbers, int(_count(variable)))
        if isinstance(variable, Permutation):
            genes[:, variable.genes] = _orders(variable, own)
            continue
        least, options = _options(variable)
        places = np.cumprod(options) / options
        values = least + own[:, None] // places.astype(np.int64) % options
        genes[:, variable.genes] = np.log(values) if _is_log_integer(variable) else values
    return genes


def _is_log_integer(variable: Variable) -> bool:
    return isinstance(variable, Number) and variable.spec.type == "int" and bool(variable.spec.log)


def _options(variable: Variable) -> tuple[Floats, Floats]:
    """Each gene's first option, and how many it has."""
    low, high = variable.low, variable.high
    if _is_log_integer(variable):
        low, high = np.exp(low).round(), np.exp(high).round()
    elif variable.kind in ("real", "tree", "machine"):
        return low, np.where(low < high, inf, 1.0)
    return low, high - low + 1


def _count(variable: Variable) -> float:
    if not isinstance(variable, Permutation):
        return prod(_options(variable)[1].tolist())
    length = len(variable.low)
    if length > np.log2(_LARGEST):
        return inf
    return factorial(length) // factorial(variable.repeat) ** variable.size


def _orders(variable: Permutation, numbers: Ints) -> Floats:
    """The orders at these places in the lexicographic list of those that differ in their items."""
    length, rows = len(variable.low), np.arange(len(numbers))
    labels = np.empty((len(numbers), length))
    unplaced = np.full((len(numbers), variable.size), variable.repeat)
    orders = np.full(len(numbers), int(_count(variable)))
    for place in range(length):
        beginning_with = orders[:, None] * unplaced // (length - place)
        ends = beginning_with.cumsum(axis=1)
        item = (ends <= numbers[:, None]).sum(axis=1)
        orders = beginning_with[rows, item]
        numbers = numbers - (ends[rows, item] - orders)
        labels[:, place] = (item + 1) * variable.repeat - unplaced[rows, item]
        unplaced[rows, item] -= 1
    return labels
