"""Assembles a tape: drops what the results do not need, and reuses cells so that the work stays in the cache."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.cancellation import raise_if_cancelled
from islands.core.population import Scored
from islands.formulas.interpreter import VECTOR, score_rows
from islands.formulas.ops import Op
from islands.formulas.tape import OFFSET_BITS, Step, Tape, identity

_OFFSET_MASK = (1 << OFFSET_BITS) - 1
_COPIES = (Op.GATHER, Op.JOIN)
_CACHED_VALUES = 5_000  # about what a first-level cache holds
_MOST_VALUES = 100_000
_LONG_LOOP = 96
_WORK_AT_ONCE = 2**24  # elements: a tenth of a second or so, after which a cancel is noticed


class Program:
    """Scores rows of values. The cells at `results` hold the objectives and then the constraints' excesses."""

    def __init__(self, tape: Tape, results: int, objectives: int, excesses: int, equalities: Ints) -> None:
        self._objectives, self._excesses, self._equalities = objectives, excesses, equalities
        order, last_reader = _schedule(tape.steps, results >> OFFSET_BITS)
        homes, cells = _allocate(tape.steps, order, last_reader)
        lines = []
        addresses, constants = _Segment(np.int64), _Segment(np.float64)
        for number in order:
            step = tape.steps[number]
            p = step.p
            if step.data is not None and step.op in _COPIES:
                sources = step.data[: step.q]
                placed = homes[sources >> OFFSET_BITS] + (sources & _OFFSET_MASK)
                p = addresses.add(np.concatenate([placed, step.data[step.q :]]))
            elif step.data is not None:
                p = constants.add(step.data)
            operands = [homes[address >> OFFSET_BITS] + (address & _OFFSET_MASK) for address in step.operands]
            lines.append([step.op, step.size, homes[number], *[*operands, 0, 0, 0][:3], p, step.q])
        loop = [tape.steps[number] for number in order if tape.steps[number].op != Op.CONSTANT]
        results = homes[results >> OFFSET_BITS] + (results & _OFFSET_MASK)
        header = [cells, _lanes(loop, cells), 1 + len(order) - len(loop), results, 0, 0, 0, 0]
        self._code = np.array([header, *lines], np.int64)
        work = sum(step.size * (step.q if step.op == Op.MATMUL else 1) for step in loop)
        self._rows_at_once = max(_WORK_AT_ONCE // max(work, 1), header[1])
        self._addresses, self._constants = addresses.array(), constants.array()

    def score(self, genes: Floats, values: Floats) -> Scored:
        rows = len(values)
        objectives, excess = np.empty((rows, self._objectives)), np.empty((rows, self._excesses))
        violation = np.empty(rows)
        values = np.ascontiguousarray(values, np.float64)
        program = self._code, self._addresses, self._constants
        if rows <= self._rows_at_once:
            score_rows(*program, values, objectives, violation, excess)
        else:
            for first in range(0, rows, self._rows_at_once):
                raise_if_cancelled()
                part = slice(first, first + self._rows_at_once)
                score_rows(*program, values[part], objectives[part], violation[part], excess[part])
        return Scored(genes, objectives, violation, excess, self._equalities)


class _Segment:
    def __init__(self, dtype: type) -> None:
        self._parts: list[np.ndarray] = [np.empty(0, dtype)]
        self._starts: dict[Hashable, int] = {}
        self._size = 0

    def add(self, part: np.ndarray) -> int:
        """Where the part starts. A table that many instructions read is held once."""
        key = identity(part)
        if key not in self._starts:
            self._starts[key] = self._size
            self._parts.append(part)
            self._size += part.size
        return self._starts[key]

    def array(self) -> np.ndarray:
        return np.concatenate(self._parts, axis=None)


def _schedule(steps: list[Step], final: int) -> tuple[list[int], dict[int, int]]:
    """The steps needed, constants first, and the last step that reads each."""
    last_reader = {final: len(steps)}
    for number in range(final, -1, -1):
        if number in last_reader:
            step = steps[number]
            sources = [address >> OFFSET_BITS for address in step.operands]
            if step.data is not None and step.op in _COPIES:
                sources = np.unique(step.data[: step.q] >> OFFSET_BITS).tolist()
            for source in sources:
                last_reader.setdefault(source, number)
    return sorted(last_reader, key=lambda number: (steps[number].op != Op.CONSTANT, number)), last_reader


def _allocate(steps: list[Step], order: list[int], last_reader: dict[int, int]) -> tuple[np.ndarray, int]:
    """Each step's first cell, and the cells needed in all. No step writes where it reads: that would not vectorise."""
    homes = np.zeros(len(steps), np.int64)
    free: list[tuple[int, int]] = []  # room and first cell, the latest freed last
    freed_by = defaultdict(list)
    cells = 0
    for number in order:
        size = steps[number].size
        fitting = (place for place in reversed(range(max(len(free) - 32, 0), len(free))) if free[place][0] >= size)
        place = min(fitting, key=lambda place: free[place][0], default=None)
        if place is None:
            cells += -cells % VECTOR if size >= _LONG_LOOP else 0
            room, home = size, cells
            cells += size
        else:
            room, home = free.pop(place)
        homes[number] = home
        if steps[number].op != Op.CONSTANT:
            freed_by[last_reader[number]].append((room, home))
        free += freed_by.pop(number, [])
    return homes, cells


def _lanes(loop: list[Step], cells: int) -> int:
    """How many candidates to run side by side. Long arrays fill a loop alone, and then need no transposing."""
    if sum(step.size for step in loop) >= _LONG_LOOP * len(loop) or cells * VECTOR > _MOST_VALUES:
        return 1
    least = 32 if any(step.op == Op.MATMUL for step in loop) else VECTOR  # its inner loop is over the lanes
    return min(max(_CACHED_VALUES // cells // VECTOR * VECTOR, least), 256)
