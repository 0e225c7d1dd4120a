"""Machine variables."""

from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.errors import unknown
from islands.programs.machine import COUNT, START, TABLE, Alphabet, Machine, Symbol
from islands.space.variable import Variable
from islands.spec.programs import MachineSpec


class MachineVariable(Variable):
    kind = "machine"

    def __init__(self, spec: MachineSpec) -> None:
        self.states = spec.states
        self.alphabet = inputs, outputs = Alphabet(_symbols(spec.inputs), _symbols(spec.outputs))
        cells = np.tile([spec.states - 1.0, len(outputs) - 1.0], spec.states * len(inputs))
        self.high = np.concatenate([[spec.states, spec.states - 1], cells])
        self.low = np.zeros_like(self.high)
        self.low[COUNT] = 1
        self.shape = (len(self.low),)

    def encode(self, value: Any) -> Floats:
        table = value.table if isinstance(value, Machine) else value
        if not isinstance(table, dict) or not {"next", "output"} <= table.keys() <= {"start", "next", "output"}:
            raise ValueError("should be a table of start, next and output, the last two with a row for each state")
        count = len(table["next"]) if isinstance(table["next"], list) else 0
        if not 1 <= count <= self.states:
            raise ValueError(f"next should be a list with a row for each state, of which there are 1 to {self.states}")
        following, outputs = self._cells(table, "next", count), self._cells(table, "output", count)
        start = table.get("start", 0)
        for state in (start, *following):
            if state not in range(count):
                raise ValueError(f"a state is a number from 0 to {count - 1}, not {state!r:.40}")
        for output in outputs:
            if output not in self.alphabet.outputs:
                raise ValueError(unknown("output", output, map(str, self.alphabet.outputs)))
        genes = np.zeros(self.shape)
        genes[COUNT], genes[START] = count, start
        cells = genes[TABLE : TABLE + 2 * len(outputs)]
        cells[::2], cells[1::2] = following, [self.alphabet.outputs.index(output) for output in outputs]
        return genes

    def arguments(self, values: Floats) -> list[Machine]:
        return [Machine(self.alphabet, row.tobytes()) for row in values]

    def show(self, values: Floats) -> dict[str, Any]:
        return Machine(self.alphabet, values.tobytes()).table

    def _cells(self, table: dict[str, Any], key: str, count: int) -> list[Any]:
        rows, width = table[key], len(self.alphabet.inputs)
        if not isinstance(rows, list) or [isinstance(row, list) and len(row) for row in rows] != [width] * count:
            raise ValueError(
                f"{key} should have {count} rows, one for each state, of {width} entries, one for each input"
            )
        return [cell for row in rows for cell in row]


def _symbols(given: int | list[Symbol]) -> tuple[Symbol, ...]:
    return tuple(range(given) if isinstance(given, int) else given)
