"""All of a job's formulas, and the programs that score and report them."""

import ast
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError, unknown
from islands.evaluators.base import Definition
from islands.formulas.constraints import Excess, equality_columns, excesses
from islands.formulas.definitions import read_definitions
from islands.formulas.denominators import CONTINUOUS, Denominators, denominator_of
from islands.formulas.functions import FUNCTIONS, isfinite
from islands.formulas.indexing import describe
from islands.formulas.lowering import Lowering, fault
from islands.formulas.ops import Op
from islands.formulas.program import Program
from islands.formulas.syntax import Formula, children, parse
from islands.formulas.tape import FormulaError, Tape
from islands.formulas.value import OTHER_TEXT, Value, join, select
from islands.space import Space
from islands.space.discrete import Choice
from islands.spec.job import Job
from islands.spec.variables import VariableSpec

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}


class Slot(NamedTuple):
    """An output of the evaluator. Programs read a row of the variables' values and then of each slot's."""

    name: str
    shape: tuple[int, ...]
    text: bool


class MissingOutput(JobError):
    """Its message is the output's name."""


class Sheet:
    """Checks all that can be checked before the evaluator's first reply."""

    def __init__(
        self, job: Job, space: Space | None, files: Mapping[str, Path], goals: list[tuple[str, str, float]]
    ) -> None:
        """A goal is an objective's field, formula and sign."""
        texts = [text for _, text, _ in goals] + job.constraints + [e for e in job.define.values() if type(e) is str]
        if sum(len(text) + 10 for text in texts) > limits.FORMULAS_LENGTH:
            raise JobError("", f"the formulas pass {limits.FORMULAS_LENGTH:,} characters in all; use arrays and tables")
        self.variables, self.specs = space.variables if space else {}, job.variables
        self.tolerance, self.has_evaluator = job.tolerance, job.evaluator is not None
        self.constants, self.defined = read_definitions(job, files)
        self._written = job.define
        self.goals = [(parse(text, field), sign) for field, text, sign in goals]
        self.constraints = [parse(text, f"constraints.{n}") for n, text in enumerate(job.constraints)]
        scored = [goal for goal, _ in self.goals] + self.constraints
        everything = scored + list(self.defined.values())
        self.scored_outputs, self.all_outputs = self._outputs_of(scored), self._outputs_of(everything)
        reads_variables = any(name in self.variables for formula in everything for name in formula.names)
        self.width = space.value_width if space and reads_variables else 0
        self.denominators = np.full(self.width, CONTINUOUS)
        for name, variable in self.variables.items():
            self.denominators[variable.values] = _denominator(self.specs[name])
        options = [o for v in self.variables.values() if isinstance(v, Choice) and not v.numeric for o in v.options]
        quoted = [text for formula in everything for text in formula.texts]
        self.vocabulary = tuple(dict.fromkeys([OTHER_TEXT, None, *quoted, *options]))
        self._checked = _Scope(self, ())
        self._check()

    def scorer(self, slots: tuple[Slot, ...]) -> Program:
        """Raises JobError when the formulas do not fit these outputs."""
        scope = _Scope(self, slots) if self.has_evaluator else self._checked
        objectives = [scope.objective(goal, sign) for goal, sign in self.goals]
        columns = [part for constraint in self.constraints for part in scope.constraint(constraint)]
        with scope.at("constraints"):
            return scope.program(objectives, columns)

    def reporter(self, slots: tuple[Slot, ...]) -> Callable[[np.ndarray], dict[str, Any]]:
        """Gives the scalar defined formulas for one row, with None for those that have no value there."""
        scope, shown, results = _Scope(self, slots), {}, []
        for name in self.defined:
            with suppress(JobError), scope.at(name):
                value = scope.look_up(name)
                if not value.shape:
                    number = scope.guard(value.as_kind("number"))
                    results += [select(isfinite(number), number, value.lift(0.0)), isfinite(number)]
                    shown[name] = value.kind, value.options
        program = scope.program(results, []) if results else None

        def report(row: np.ndarray) -> dict[str, Any]:
            pairs = program.score(row, row).objectives.reshape(-1, 2).tolist() if program else []
            return {n: _show(x, *shown[n]) if finite else None for n, (x, finite) in zip(shown, pairs, strict=True)}

        return report

    def definition(self, name: str) -> Definition:
        """A constant or a defined formula, for the fields of a command. Nothing is assembled until it is read."""
        if name in self.defined and set(self._outputs_of([self.defined[name]])) - CONSTANTS.keys():
            return Definition(lambda: None, None)
        scope = self._checked
        with scope.at(f"define.{name}"):
            value = scope.look_up(name)
            number = scope.guard(value.as_kind("number"))
        if number.constant:
            written = self._written[name]
            fixed = cache(lambda: _as_field(number.data, value) if isinstance(written, str | dict) else written)
            return Definition(fixed, lambda _: fixed())
        program = cache(lambda: Program(scope.tape, number.packed(), number.data.size, 0, equality_columns([])))

        def read(values: Floats) -> Any:
            return _as_field(program().score(values[None], values[None]).objectives, value)

        return Definition(lambda: _as_field(np.zeros(value.shape), value), read)

    def _outputs_of(self, formulas: Iterable[Formula]) -> list[str]:
        """The names that these formulas need from an evaluator, or that one may override."""
        names = {name: None for formula in formulas for name in formula.names}
        for name in reversed(self.defined):
            if name in names:
                names |= dict.fromkeys(self.defined[name].names)
        return [n for n in names if n not in self.defined and n not in self.constants and n not in self.variables]

    def _check(self) -> None:
        scope, waiting = self._checked, set(self.all_outputs if self.has_evaluator else ())
        for name, formula in self.defined.items():
            if waiting.intersection(formula.names):
                waiting.add(name)
                scope.check_parts(formula, waiting)
            else:
                with scope.at(formula.field):
                    scope.look_up(name)
        if not self.has_evaluator:
            return  # `scorer` checks the rest
        for formula, sign in [*self.goals, *((constraint, 0.0) for constraint in self.constraints)]:
            if not waiting.intersection(formula.names):
                scope.objective(formula, sign) if sign else scope.constraint(formula)
                continue
            scope.check_parts(formula, waiting)
            arithmetic = isinstance(formula.tree, ast.BinOp) and not isinstance(formula.tree.op, ast.BitAnd | ast.BitOr)
            if not sign and (arithmetic or getattr(formula.tree, "id", None) in self.all_outputs):
                raise JobError(formula.field, "is not a comparison; write one such as `stress <= 250`")


class _Scope:
    """The names of a sheet, on one tape, for one set of outputs."""

    def __init__(self, sheet: Sheet, slots: tuple[Slot, ...]) -> None:
        self.sheet, self.tape = sheet, Tape()
        self.field = ""
        column = sheet.width
        self.inputs = self.tape.emit(Op.LOAD, column + sum(math.prod(slot.shape) for slot in slots))
        denominators = np.full(len(self.inputs), CONTINUOUS)
        denominators[:column] = sheet.denominators
        self.lowering = Lowering(self.tape, self.look_up, Denominators(self.tape, denominators))
        self.names: dict[str, tuple[Value, list[int]] | JobError] = {}
        for name, shape, text in slots:
            cells = self.inputs[column : column + math.prod(shape)].reshape(shape)
            value = Value(
                self.tape, cells if cells.size else np.empty(shape), "bit", sheet.vocabulary if text else None
            )
            self.names[name] = value, []
            column += cells.size
        for name, formula in sheet.defined.items():  # in order, so that a long chain of them needs no recursion
            try:
                with self.at(formula.field):
                    value = self.lowering.value(formula.tree)
                    self.names[name] = value, [fault(self.tape).packed()] if self.tape.faults else []
            except JobError as error:  # which matters only if the name is used
                self.names[name] = error

    @contextmanager
    def at(self, field: str) -> Iterator[None]:
        self.field, self.tape.faults = field, []
        try:
            with np.errstate(all="ignore"):
                yield
        except FormulaError as error:
            raise JobError(field, str(error)) from None

    def look_up(self, name: str) -> Value:
        if name not in self.names:
            self.names[name] = self._find(name), []
        entry = self.names[name]
        if isinstance(entry, JobError):
            raise entry.with_traceback(None)
        self.tape.faults += entry[1]
        return entry[0]

    def objective(self, formula: Formula, sign: float) -> Value:
        with self.at(formula.field):
            value = self.lowering.value(formula.tree).numeric()
            if value.data.size != 1:
                raise FormulaError(f"gives {describe(value)}, and an objective is one number; use sum, max or an index")
            return self.guard(value if sign > 0 else -value)

    def constraint(self, formula: Formula) -> list[Excess]:
        with self.at(formula.field):
            tree = formula.tree
            if isinstance(tree, ast.Name) and tree.id in self.sheet.defined:
                tree = self.sheet.defined[tree.id].tree
            parts = excesses(self.lowering, tree, self.sheet.tolerance)
            return [Excess(self.guard(columns), paired) for columns, paired in parts]

    def guard(self, value: Value) -> Value:
        """NaN, and so a failed row, where an index of the current formula was out of range."""
        return select(fault(self.tape), value.lift(np.nan), value) if self.tape.faults else value

    def program(self, objectives: list[Value], constraints: list[Excess]) -> Program:
        parts = objectives + [excess.columns for excess in constraints]
        results = join(np.concatenate, [part.arranged(part.data.ravel()) for part in parts])
        columns = results.data.size - len(objectives)
        return Program(self.tape, results.packed(), len(objectives), columns, equality_columns(constraints))

    def check_parts(self, formula: Formula, waiting: set[str]) -> None:
        """Lowers the largest parts of a formula that need no output, for the faults that this finds."""
        nodes = [formula.tree]
        for node in nodes:
            nodes += children(node)
        blocked: set[ast.expr] = set()
        for node in reversed(nodes):
            if getattr(node, "id", None) in waiting or blocked.intersection(children(node)):
                blocked.add(node)
        pending = [formula.tree]
        with self.at(formula.field):
            for node in pending:
                if node in blocked or isinstance(node, ast.Slice | ast.Tuple | ast.List | ast.Constant):
                    pending += [node.test] if isinstance(node, ast.IfExp) else children(node)
                else:
                    self.lowering.value(node)

    def _find(self, name: str) -> Value:
        sheet = self.sheet
        if variable := sheet.variables.get(name):
            if variable.kind in ("tree", "machine"):
                raise FormulaError(f"{name} is a {variable.kind}, which only an evaluator can use")
            options = tuple(variable.options) if isinstance(variable, Choice) and not variable.numeric else None
            spec = sheet.specs[name]
            is_bit = spec.type == "bit" or (spec.type == "choice" and set(spec.options) <= {0, 1})
            cells = self.inputs[variable.values].reshape(variable.shape)
            return Value(self.tape, cells, "bit" if is_bit else "number", options)
        if name in sheet.constants or name in CONSTANTS:
            numbers = np.asarray(sheet.constants.get(name, CONSTANTS.get(name)))
            return Value(self.tape, np.asarray(numbers, np.float64), "truth" if numbers.dtype == bool else "number")
        if sheet.has_evaluator:
            raise MissingOutput(self.field, name)
        if name in FUNCTIONS:
            raise FormulaError(f"{name} is a function; call it, as in {name}(x)")
        raise FormulaError(unknown("name", name, [*sheet.variables, *sheet.constants, *sheet.defined, *CONSTANTS]))


def _denominator(spec: VariableSpec) -> int:
    if spec.type == "real":
        return denominator_of(np.append(spec.low or 0.0, spec.step)) if spec.step else CONTINUOUS
    if spec.type == "choice":
        return denominator_of(np.array([option for option in spec.options if isinstance(option, float)]))
    return 1


def _show(number: float, kind: str, options: tuple[Any, ...] | None) -> Any:
    if options is None:
        return bool(number) if kind == "truth" else number
    return options[int(number)] if number >= 0 else None


def _as_field(numbers: Floats, value: Value) -> Any:
    """Whole numbers have no point, since a program may read them as integers."""
    cells = [_show(x, value.kind, value.options) for x in numbers.ravel().tolist()]
    cells = [int(x) if type(x) is float and x.is_integer() and abs(x) <= limits.WHOLE_NUMBER else x for x in cells]
    return np.array(cells, object).reshape(value.shape).tolist()
