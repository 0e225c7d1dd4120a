"""What calls of an evaluator gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.core.serialization import stored

FAILURES = ("error", "timeout", "crash", "nan")


@stored("outcome")
@dataclass(slots=True)
class Outcome:
    """One candidate's reply, after any retries."""

    outputs: dict[str, Any]  # numbers, numeric arrays, text, or other JSON data
    seconds: float = 0.0
    failure: str | None = None  # one of FAILURES
    cause: str | None = None  # a traceback, the tail of standard error, or a signal's name


@stored("outcomes")
@dataclass(slots=True)
class Outcomes:
    """Replies by column, so that cheap calls cost no Python object each.

    An output is an array with a leading axis of candidates, or else a list, with None where a reply lacks it.
    A reply reads the same whichever others it is held with. Failed rows of an array hold anything.
    """

    columns: dict[str, np.ndarray | list[Any]]
    seconds: Floats  # of each call; the candidates of a batch share its time equally
    failed: dict[int, list[str]]  # row to [one of FAILURES, cause]

    @staticmethod
    def of(rows: Sequence[Outcome]) -> "Outcomes":
        names = {name: None for row in rows for name in row.outputs}
        return Outcomes(
            {name: column([row.outputs.get(name) for row in rows]) for name in names},
            np.array([row.seconds for row in rows], np.float64),
            {index: [row.failure, row.cause or ""] for index, row in enumerate(rows) if row.failure},
        )

    def __len__(self) -> int:
        return len(self.seconds)

    def fail(self, row: int, failure: str, cause: str) -> None:
        """Marks a row as failed, unless it has failed already."""
        self.failed.setdefault(row, [failure, cause])

    def row(self, index: int) -> Outcome:
        failure, cause = self.failed.get(index, (None, None))
        replied = failure in (None, "nan")
        outputs = {name: cells[index] for name, cells in self.columns.items() if replied and cells[index] is not None}
        outputs = {name: cell.item() if isinstance(cell, np.generic) else cell for name, cell in outputs.items()}
        return Outcome(outputs, float(self.seconds[index]), failure, cause)


def column(cells: list[Any]) -> np.ndarray | list[Any]:
    """One output of several replies: an array if that changes no cell's type or value, else the list as it is."""
    types = set(map(type, cells))
    if types == {float}:
        return np.array(cells)
    if len(types) != 1 or not isinstance(cells[0], int | np.number | np.bool_ | np.ndarray):
        return cells
    if types == {np.ndarray} and len({cell.dtype for cell in cells}) > 1:
        return cells
    array = as_numbers(cells)
    return cells if types == {int} and getattr(array, "dtype", None) == np.float64 else array


def as_numbers(cells: np.ndarray | list[Any]) -> np.ndarray | list[Any]:
    """A column for arithmetic: an array when all its cells are numeric and of one shape, whatever their types."""
    if any(isinstance(cell, str) for cell in cells[:1]):
        return cells
    try:
        array = np.asarray(cells)
    except ValueError:  # ragged
        return cells
    return array if array.dtype.kind in "biuf" else cells
