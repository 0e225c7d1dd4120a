"""Which values of a tape lie on a grid, so that comparisons can tell rounding from a real difference.

In floats, 0.1 + 0.2 + 0.3 is above 0.6. But sums of tenths are tenths, and two that are closer than half a tenth are
equal. A value's denominator is an integer that makes it an integer in exact arithmetic.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.formulas.ops import Op
from islands.formulas.tape import OFFSET_BITS, Step, Tape

CONTINUOUS = -1  # it moves with a real variable or an output, so a search would exploit any allowance
OFF_GRID = 0  # it takes separate values but has no denominator, as a root or a ratio of stepped variables does
ROUNDING = 8 * float(np.finfo(float).eps)

_MOST_DECIMALS = 12
_INTEGERS = (Op.less, Op.less_equal, Op.equal, Op.floor, Op.rint, Op.floor_divide, Op.CHECK, Op.ARGSORT)
_SAME_GRID = (Op.add, Op.subtract, Op.minimum, Op.maximum, Op.absolute, Op.mod, Op.CUMSUM)


def denominator_of(numbers: Floats) -> int:
    """For numbers that were written as decimals, or for one simple fraction. It is 1 only for exact integers."""
    rest = numbers[np.isfinite(numbers) & (numbers != np.rint(numbers))]
    if not rest.size:
        return 1
    first = float(rest[0])
    decimals = [10**count for count in range(1, _MOST_DECIMALS + 1)]
    for denominator in (*decimals, max(Fraction(first).limit_denominator(10_000).denominator, 2)):
        if _fits(first * denominator) and _fits(rest * denominator):
            return denominator
    return OFF_GRID


class Denominators:
    def __init__(self, tape: Tape, inputs: Ints) -> None:
        """`inputs` has the denominator of each cell that the tape's first step loads."""
        self._steps, self._inputs = tape.steps, inputs
        self._known = [CONTINUOUS]
        self._any_discrete = bool((inputs != CONTINUOUS).any())

    def of_cells(self, cells: Ints) -> int:
        if not self._any_discrete:
            return CONTINUOUS
        while len(self._known) < len(self._steps):
            self._known.append(self._of_step(self._steps[len(self._known)]))
        return self._look_up(cells)

    def _look_up(self, cells: Ints) -> int:
        steps = cells >> OFFSET_BITS
        loaded = np.unique(self._inputs[cells[steps == 0]]).tolist()
        return common_denominator([*loaded, *(self._known[step] for step in np.unique(steps).tolist() if step)])

    def _of_run(self, first: int, length: int) -> int:
        step = first >> OFFSET_BITS
        return self._known[step] if step else common_denominator(np.unique(self._inputs[first:][:length]).tolist())

    def _of_step(self, step: Step) -> int:
        op, data = step.op, np.asarray(step.data)
        if op in _INTEGERS:
            return 1
        if op in (Op.CONSTANT, Op.LOOK_UP):
            return denominator_of(data)
        if op == Op.GATHER:
            return self._look_up(data)
        if op == Op.JOIN:
            return common_denominator(map(self._of_run, *data.reshape(2, -1).tolist()))
        if op == Op.TAKE:
            return self._of_run(step.operands[2], step.p)
        operands = [self._of_run(first, step.q if op == Op.MATMUL else step.size) for first in step.operands]
        if op == Op.where:
            return common_denominator(operands[1:])
        if CONTINUOUS in operands:
            return CONTINUOUS
        if op in _SAME_GRID:
            return common_denominator(operands)
        if op == Op.multiply:
            return _bounded(operands[0] * operands[1])
        if op == Op.MATMUL:
            return _bounded(operands[0] * denominator_of(data))
        if op == Op.AFFINE:
            return common_denominator([operands[0] * denominator_of(data[:1]), denominator_of(data[1:])])
        if op == Op.divide and (divisor := self._steps[step.operands[1] >> OFFSET_BITS]).op == Op.CONSTANT:
            return _bounded(operands[0] * operands[1] * denominator_of(np.reciprocal(np.asarray(divisor.data))))
        return OFF_GRID


def common_denominator(denominators: Iterable[int]) -> int:
    distinct = set(denominators)
    return CONTINUOUS if CONTINUOUS in distinct else _bounded(math.lcm(*distinct))


def _bounded(denominator: int) -> int:
    return denominator if denominator <= 10**_MOST_DECIMALS else OFF_GRID


def _fits(scaled: float | Floats) -> bool:
    return bool(np.all(np.abs(scaled - np.rint(scaled)) <= ROUNDING * np.abs(scaled)))
