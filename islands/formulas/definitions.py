"""Reads the `define` table."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError, unknown
from islands.formulas.syntax import Formula, is_plain_name, parse
from islands.io.tables import read_matrix
from islands.spec.job import Job

_FORMS = 'should be a number, a list of numbers or of equally long lists, a formula, or {"file": NAME}'


def read_definitions(job: Job, files: Mapping[str, Path]) -> tuple[dict[str, Floats], dict[str, Formula]]:
    """The constants, and the formulas with each one after those that it uses."""
    constants, formulas, elements = {}, {}, 0
    for name, entry in job.define.items():
        field = f"define.{name}"
        if not is_plain_name(name):
            raise JobError(field, "a name is letters, digits and _, and not a Python keyword")
        if name in job.variables:
            raise JobError(field, "is also a variable; rename one of them")
        if isinstance(entry, str):
            formulas[name] = parse(entry, field)
            continue
        constants[name] = _read_file(entry, files, field) if isinstance(entry, dict) else _read_numbers(entry, field)
        if not isinstance(entry, dict):
            job.define[name] = np.asarray(entry).tolist()  # `spec` is JSON, and `islands.run` may be given arrays
        elements += constants[name].size
        if constants[name].size > limits.FORMULA_ARRAY or elements > limits.FORMULA_WORK:
            raise JobError(field, f"a table holds at most {limits.FORMULA_ARRAY:,} numbers; use an evaluator")
    uses = {name: [used for used in formula.names if used in formulas] for name, formula in formulas.items()}
    try:
        return constants, {name: formulas[name] for name in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise JobError(f"define.{cycle[0]}", f"is defined by itself ({' -> '.join(cycle):.200}); rename it") from None


def _read_file(entry: dict[str, Any], files: Mapping[str, Path], field: str) -> Floats:
    if list(entry) != ["file"] or not isinstance(entry["file"], str):
        raise JobError(field, _FORMS)
    if entry["file"] not in files:
        raise JobError(f"{field}.file", unknown("entry of `files`", entry["file"], files))
    table = read_matrix(files[entry["file"]], f"{field}.file")
    return table.ravel() if 1 in table.shape else table


def _read_numbers(entry: Any, field: str) -> np.ndarray:
    try:
        numbers = np.asarray(entry)
    except ValueError:  # ragged, or nested beyond NumPy's limit
        raise JobError(field, _FORMS) from None
    if numbers.dtype.kind not in "biuf" or numbers.ndim > limits.FORMULA_AXES:
        raise JobError(field, _FORMS)
    if not np.isfinite(numbers).all():
        raise JobError(field, "holds a number that is not finite; use a large one, or `inf` in a formula")
    return numbers if numbers.dtype == bool else numbers.astype(np.float64)
