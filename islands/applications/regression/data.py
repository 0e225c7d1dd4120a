"""Picks a table's target and inputs, and names the inputs as Python can."""

import keyword
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from islands.applications.regression.formula.tree import FUNCTIONS
from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError, unknown
from islands.io.tables import read_table

_LEAST_ROWS = 3


@dataclass(frozen=True)
class Data:
    target_header: str
    headers: list[str]  # of the inputs, as in the file
    names: list[str]  # of the inputs, as in formulas
    inputs: Floats  # (inputs, rows)
    target: Floats

    def spread_rows(self, most: int) -> slice | np.ndarray:
        """All rows, or a fixed random choice: evenly spaced rows might all share one level of a designed experiment."""
        rows = len(self.target)
        return slice(None) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def load(path: Path, target: str, inputs: Sequence[str] | None) -> Data:
    table = read_table(path, "problem.file")
    headers = [name or f"column_{n + 1}" for n, name in enumerate(table.names or [""] * table.width)]
    goal = _find(target, headers, "problem.target")
    if inputs is None:
        chosen = [n for n in range(table.width) if n != goal]
        for n in chosen:
            _find(headers[n], headers, "problem.file")
            if table.is_text(n):
                raise JobError(
                    "problem.inputs",
                    f"column {headers[n]!r:.60} of {path.name} holds no numbers; list the columns to use in `inputs`",
                )
    else:
        chosen = [_find(name, headers, f"problem.inputs.{n}") for n, name in enumerate(inputs)]
        if goal in chosen:
            raise JobError(f"problem.inputs.{chosen.index(goal)}", "is the target itself; remove it")
        chosen = list(dict.fromkeys(chosen))
    if not chosen:
        raise JobError("problem.inputs", f"there is no column to predict {headers[goal]!r:.60} from; add one")

    values = np.ascontiguousarray(table.numbers([*chosen, goal]).T)
    if values.shape[1] < _LEAST_ROWS:
        raise JobError("problem.file", f"{path.name} needs at least {_LEAST_ROWS} rows of numbers")
    for n, cells in zip([*chosen, goal], values, strict=True):
        largest = np.abs(cells).max()
        if largest and not 1 / limits.REGRESSION_VALUE <= largest <= limits.REGRESSION_VALUE:
            raise JobError("problem.file", f"column {headers[n]!r:.60} has a scale of {largest:.0e}; change its unit")
    used = [headers[n] for n in chosen]
    return Data(headers[goal], used, identifiers(used), values[:-1], values[-1])


def identifiers(headers: Sequence[str]) -> list[str]:
    """A header that is already a usable name keeps it, and the others give way with trailing underscores."""
    taken = {*FUNCTIONS, "sqrt", "__debug__", *keyword.kwlist}
    names = [""] * len(headers)
    for n in sorted(range(len(headers)), key=lambda n: _clean(headers[n]) != headers[n]):
        name = _clean(headers[n])
        while name in taken:
            name += "_"
        taken.add(name)
        names[n] = name
    return names


def _clean(header: str) -> str:
    # Python reads names in NFKC form, so a character such as the micro sign would no longer match its column.
    name = "".join(
        letter if f"_{letter}".isidentifier() and unicodedata.is_normalized("NFKC", letter) else "_"
        for letter in unicodedata.normalize("NFC", header)
    )
    return name if name.isidentifier() else f"_{name}"


def _find(name: str, headers: list[str], field: str) -> int:
    for spelling in (str, _clean, lambda text: "".join(_clean(text).casefold().split("_"))):
        wanted = spelling(name)
        found = [n for n, header in enumerate(headers) if spelling(header) == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            both = " and ".join(f"{n + 1} ({headers[n]!r:.40})" for n in found[:2])
            raise JobError(field, f"{name!r:.60} fits columns {both}; give them different names, or write one exactly")
    raise JobError(field, unknown("column", name, headers))
