"""Records instructions over virtual addresses, each of them once."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import prod

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats, Ints
from islands.formulas.ops import Op

OFFSET_BITS = 32  # a virtual address is the number of the step that writes the cell, and then the cell's offset
_LONG_RUN = 6
_SMALL_TABLE = 4_096


class FormulaError(ValueError):
    """A fault in a formula, before it is known where in the job the formula stands."""


@dataclass(slots=True)
class Step:
    op: Op
    size: int
    operands: tuple[int, ...]
    data: np.ndarray | None  # constants, or for GATHER and JOIN the addresses read
    p: int
    q: int


def identity(data: np.ndarray) -> Hashable:
    """Equal only for arrays with equal contents. A large one is known by its memory, so it must be kept alive."""
    return data.tobytes() if data.size <= _SMALL_TABLE else (data.ctypes.data, data.shape, data.strides)


class Tape:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.faults: list[int] = []  # cells that are not 0 when an index of the current formula was out of range
        self._known: dict[Hashable, int] = {}
        self._tables: set[Hashable] = set()
        self._work = 0

    def require_room(self, *shape: int) -> None:
        """Called before any array is made, at submission or at run time, so that both stay bounded."""
        size = prod(max(length, 1) for length in shape)
        if size > limits.FORMULA_ARRAY or len(shape) > limits.FORMULA_AXES:
            raise FormulaError(
                f"makes an array of shape {shape!s:.80}, and the limit is {limits.FORMULA_ARRAY:,} elements on "
                f"{limits.FORMULA_AXES} axes; use an evaluator"
            )
        self._work += size
        if self._work > limits.FORMULA_WORK or len(self.steps) > limits.FORMULA_STEPS:
            raise FormulaError("these formulas are too much work for one evaluation; use an evaluator")

    def emit(self, op: Op, size: int, *operands: int, data: np.ndarray | None = None, p: int = 0, q: int = 0) -> Ints:
        """The addresses of the result."""
        key = op, size, operands, None if data is None else identity(data), p, q
        if key not in self._known:
            if data is not None and key[3] not in self._tables:
                self._tables.add(key[3])
                self.require_room(data.size)
            self.steps.append(Step(op, size, operands, data, p, q))
            self._known[key] = len(self.steps) - 1
        step = self._known[key]
        return np.arange(step << OFFSET_BITS, (step << OFFSET_BITS) + size)

    def constant(self, numbers: Floats) -> Ints:
        flat = numbers.ravel()
        bits = flat.view(np.int64)
        uniform = len(flat) == 1 or bool((bits == bits[0]).all())
        cells = self.emit(Op.CONSTANT, len(flat), data=flat[:1].copy() if uniform else flat, q=int(not uniform))
        return cells.reshape(numbers.shape)

    def pack(self, addresses: Ints) -> int:
        """The address of these cells side by side, copied only if they are not so already."""
        if addresses.size == 1:
            return addresses.item()
        flat = addresses.ravel()
        starts = np.flatnonzero(flat[1:] - flat[:-1] != 1) + 1
        if not len(starts):
            return int(flat[0])
        self.require_room(len(flat))
        if len(flat) < _LONG_RUN * len(starts):
            return int(self.emit(Op.GATHER, len(flat), data=flat, q=len(flat))[0])
        edges = np.concatenate([[0], starts, [len(flat)]])
        runs = np.concatenate([flat[edges[:-1]], np.diff(edges)])
        return int(self.emit(Op.JOIN, len(flat), data=runs, q=len(edges) - 1)[0])
