"""Lays a job's variables out as the columns of one matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, get_args

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError
from islands.space.discrete import Bit, Choice, Permutation
from islands.space.machine import MachineVariable
from islands.space.numbers import EncodedNumber, plain_number
from islands.space.tree import TreeVariable
from islands.space.variable import Kind, Variable
from islands.spec.variables import VariableSpec, require_all

STRING_KINDS: tuple[Kind, ...] = ("real", "int", "bit", "choice")


@dataclass(frozen=True)
class Block:
    """Columns that an operator varies together: all genes of a string kind, or one permutation, tree or machine."""

    kind: Kind
    columns: slice
    variables: list[Variable]


class Space:
    """Columns are grouped by kind, in the order of `Kind`, and within a kind in the job's order."""

    def __init__(self, specs: Mapping[str, VariableSpec]) -> None:
        self.specs = dict(specs)
        self.variables: dict[str, Variable] = {}
        self.width = 0
        for name, spec in specs.items():
            self._require_room(name, (getattr(spec, "size", 1) or 1) * getattr(spec, "repeat", 1))
            variable = self.variables[name] = _build(spec)
            self._require_room(name, len(variable.low))
            self.width += len(variable.low)

        self._ordered = sorted(self.variables.values(), key=lambda variable: get_args(Kind).index(variable.kind))
        self.blocks: list[Block] = []
        column = self.value_width = 0
        for variable in self._ordered:
            variable.genes = slice(column, column + len(variable.low))
            variable.values = slice(self.value_width, self.value_width + prod(variable.shape))
            column, self.value_width = variable.genes.stop, variable.values.stop
            members = [variable]
            if self.blocks and self.blocks[-1].kind == variable.kind and variable.kind in STRING_KINDS:
                members = self.blocks.pop().variables
                members.append(variable)
            self.blocks.append(Block(variable.kind, slice(members[0].genes.start, column), members))
        self.kinds = frozenset(block.kind for block in self.blocks)
        self.low = np.concatenate([variable.low for variable in self._ordered])
        self.high = np.concatenate([variable.high for variable in self._ordered])
        self._direct = all(variable.direct for variable in self._ordered)

    def decode(self, genes: Floats) -> Floats:
        """The values of a matrix of genes; the same array when no variable needs converting."""
        if self._direct:
            return genes
        return np.hstack([variable.decode(genes[:, variable.genes]) for variable in self._ordered])

    def encode(self, solution: Mapping[str, Any], field: str) -> Floats:
        """The genes of a table of variables that stands at `field` in the job."""
        require_all(solution, self.variables, field)
        genes = np.empty(self.width)
        for name, variable in self.variables.items():
            try:
                genes[variable.genes] = variable.encode(solution[name])
            except ValueError as error:
                raise JobError(f"{field}.{name}", str(error)) from None
        return genes

    def show(self, values: Floats) -> dict[str, Any]:
        """One row of values as a JSON table of variables."""
        return {name: variable.show(values[variable.values]) for name, variable in self.variables.items()}

    def _require_room(self, name: str, genes: int) -> None:
        if self.width + genes > limits.GENES:
            raise JobError(f"variables.{name}", f"a job holds at most {limits.GENES:,} genes in all; use fewer")


def _build(spec: VariableSpec) -> Variable:
    if spec.type == "real" or spec.type == "int":
        return EncodedNumber(spec) if spec.encoding else plain_number(spec)
    if spec.type == "bit":
        return Bit(spec)
    if spec.type == "choice":
        return Choice(spec)
    if spec.type == "permutation":
        return Permutation(spec)
    return TreeVariable(spec) if spec.type == "tree" else MachineVariable(spec)
