"""Scores an evaluator's replies, whose shapes are known only when they arrive and may differ from row to row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.errors import JobError, unknown
from islands.evaluators.outcomes import Outcomes, as_numbers
from islands.formulas.program import Program
from islands.formulas.sheet import MissingOutput, Sheet, Slot
from islands.formulas.syntax import spelling

_KEPT_PROGRAMS = 128
_MOST_KEPT_OUTPUTS = 2_048  # numbers in one reply; more would swell the records of methods
_NOT_FINITE = "an objective or a constraint is not a finite number, or an index is out of range"


class Replies:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._codes = {text: code for code, text in enumerate(sheet.vocabulary)}
        self._scorer = lru_cache(_KEPT_PROGRAMS)(self._build_scorer)
        self._reporter = lru_cache(_KEPT_PROGRAMS)(sheet.reporter)
        self._objectives = len(sheet.goals)

    def score(self, genes: Floats, values: Floats, outcomes: Outcomes) -> Scored:
        """`values` has the sheet's width."""
        parts = []
        for rows, slots, outputs in self._groups(outcomes):
            program = self._scorer(slots)
            if isinstance(program, Program):
                inputs = np.concatenate([values[rows], *outputs], axis=1, dtype=np.float64)
                part = program.score(genes, inputs)
                if inputs.shape[1] - values.shape[1] <= _MOST_KEPT_OUTPUTS and not any(slot.text for slot in slots):
                    part.outputs = inputs[:, values.shape[1] :]
                    part.shapes = {slot.name: list(slot.shape) for slot in slots}
                parts.append((rows, part))
            else:
                for row in np.arange(len(genes))[rows].tolist():
                    outcomes.fail(row, "error", _explain(program, outcomes, row, self._sheet.variables))
        scored = parts[0][1] if parts and isinstance(parts[0][0], slice) else self._combine(genes, parts)
        for row in np.flatnonzero(scored.violation == np.inf).tolist():
            outcomes.fail(row, "nan", _NOT_FINITE)
        if outcomes.failed:
            failed = list(outcomes.failed)
            scored.objectives[failed] = scored.violation[failed] = scored.excess[failed] = np.inf
        return scored

    def predict(self, genes: Floats, values: Floats, outputs: Floats, shapes: dict[str, list[int]]) -> Scored:
        """Scores outputs that no evaluator gave, laid out as in a `Scored` with these shapes."""
        program = self._scorer(tuple(Slot(name, tuple(shape), False) for name, shape in shapes.items()))
        if isinstance(program, JobError):
            raise program.with_traceback(None)
        return program.score(genes, np.concatenate([values, outputs], axis=1))

    def report(self, values: Floats, evaluated: dict[str, Any]) -> dict[str, Any]:
        """The scalar defined formulas, for one row of values and its outputs."""
        slots, outputs = self._read((name, evaluated[name]) for name in self._sheet.all_outputs if name in evaluated)
        return self._reporter(slots)(np.concatenate([values, *outputs])[None])

    def _build_scorer(self, slots: tuple[Slot, ...]) -> Program | JobError:
        try:
            return self._sheet.scorer(slots)
        except JobError as error:
            return type(error)(error.field, error.message)  # without the frames that its traceback would keep alive

    def _groups(self, outcomes: Outcomes) -> Iterator[tuple[Any, tuple[Slot, ...], list[np.ndarray]]]:
        """Rows whose outputs have the same shapes, with those outputs as matrices."""
        columns = {
            name: as_numbers(outcomes.columns[name]) for name in self._sheet.scored_outputs if name in outcomes.columns
        }
        arrays = {n: cells for n, cells in columns.items() if isinstance(cells, np.ndarray) and _is_numeric(cells)}
        if len(arrays) == len(columns):
            slots = tuple(Slot(name, cells.shape[1:], False) for name, cells in arrays.items())
            yield slice(None), slots, [cells.reshape(len(outcomes), -1) for cells in arrays.values()]
            return
        groups = defaultdict(list)
        for row in range(len(outcomes)):
            if row not in outcomes.failed:
                slots, outputs = self._read((name, cells[row]) for name, cells in columns.items())
                groups[slots].append((row, outputs))
        for slots, members in groups.items():
            rows, replies = zip(*members, strict=True)
            yield list(rows), slots, [np.array(output) for output in zip(*replies, strict=True)]

    def _read(self, cells: Iterable[tuple[str, Any]]) -> tuple[tuple[Slot, ...], list[Floats]]:
        """One reply as flat numbers. What is neither numbers nor text is left out."""
        slots, outputs = [], []
        others: dict[str, int] = {}
        for name, cell in cells:
            try:
                array = np.asarray(cell, object if isinstance(cell, str) else None)
            except ValueError:  # ragged
                continue
            if _is_numeric(array):
                slots.append(Slot(name, array.shape, False))
                outputs.append(array.astype(np.float64).ravel())
            elif all(isinstance(text, str) for text in np.asarray(cell, object).flat):
                fresh = (self._codes.get(t, others.setdefault(t, -1 - len(others))) for t in array.flat)
                slots.append(Slot(name, array.shape, True))
                outputs.append(np.fromiter(fresh, np.float64))
        return tuple(slots), outputs

    def _combine(self, genes: Floats, parts: list[tuple[Any, Scored]]) -> Scored:
        """Where constraints on arrays differ in length, the shorter rows are filled with columns that are met."""
        count, width = len(genes), max((part.excess.shape[1] for _, part in parts), default=0)
        scored = Scored(
            genes, np.full((count, self._objectives), np.inf), np.full(count, np.inf), np.zeros((count, width))
        )
        for rows, part in parts:
            scored.put(rows, Scored(genes[rows], part.objectives, part.violation, part.excess))
            scored.excess[rows, : part.excess.shape[1]] = part.excess
        if len(parts) == 1:
            rows, part = parts[0]
            scored.equalities, scored.shapes = part.equalities, part.shapes
            scored.outputs = np.zeros((count, part.outputs.shape[1]))
            scored.outputs[rows] = part.outputs
        return scored


def _is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf"


def _explain(error: JobError, outcomes: Outcomes, row: int, variables: Iterable[str]) -> str:
    outputs = outcomes.row(row).outputs
    if not isinstance(error, MissingOutput):
        return f"the evaluator's outputs do not fit {error}"
    if error.message in outputs:
        return f"{error.field}: the output {error.message!r} should be a number, an array of numbers, or text"
    return f"{error.field}: {unknown('output or variable', error.message, map(spelling, [*outputs, *variables]))}"
