"""Trees and machines."""

import keyword
import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, field_validator, model_validator

from islands.core import limits
from islands.errors import JobError, unknown
from islands.programs.functions import FUNCTIONS, NAMES
from islands.spec.base import Model, Number, Whole

_USUAL_SIZE = 255
_OWN_FUNCTION = re.compile(r"(\w+)/([0-9]{1,3})")

Symbols = (
    Annotated[StrictInt, Field(ge=1, le=limits.PROGRAM_SYMBOLS)]
    | Annotated[list[StrictInt | str], Field(min_length=1, max_length=limits.PROGRAM_SYMBOLS)]
)


class TreeSpec(Model):
    """A program, for genetic programming."""

    type: Literal["tree"]
    inputs: list[str] = Field(
        ["x"], max_length=limits.PROGRAM_SYMBOLS, description="The names of the leaves, or a count for x0, x1, ..."
    )
    functions: list[str] = Field(
        ["add", "sub", "mul", "div"],
        min_length=1,
        max_length=limits.PROGRAM_SYMBOLS,
        description='Built-in functions by name or symbol, and your own as "name/number of arguments".',
    )
    constants: StrictBool | Annotated[list[Number], Field(min_length=2, max_length=2)] | None = Field(
        None, description="The range of random constants, or false. By default [-2, 2] if a function is arithmetic."
    )
    max_depth: Whole = Field(8, ge=1, le=limits.TREE_DEPTH, description="The most steps from the root to a leaf.")
    max_size: Whole | None = Field(
        None, ge=1, le=limits.TREE_NODES, description=f"The most nodes; by default {_USUAL_SIZE}, or all that fit."
    )

    @field_validator("inputs", mode="before", json_schema_input_type=int | list[str])
    @classmethod
    def _name_counted_inputs(cls, value: Any) -> Any:
        counted = type(value) is int and 0 <= value <= limits.PROGRAM_SYMBOLS
        return [f"x{n}" for n in range(value)] if counted else value

    @model_validator(mode="after")
    def _settle(self) -> Self:
        arities = self.arities()
        taken = set(arities)
        for n, name in enumerate(self.inputs):
            _check_name(name, f"inputs.{n}")
            if name in taken:
                raise JobError(f"inputs.{n}", f"{name!r} already names an input or a function; rename it")
            taken.add(name)
        if self.constants is None:
            self.constants = any(name in FUNCTIONS and not FUNCTIONS[name].logical for name in arities)
        if self.constants is True:
            self.constants = [-2.0, 2.0]
        if (
            self.constants
            and not -limits.TREE_CONSTANT <= self.constants[0] <= self.constants[1] <= limits.TREE_CONSTANT
        ):
            raise JobError("constants", f"should be [low, high], in that order, within +-{limits.TREE_CONSTANT:g}")
        if not self.inputs and not self.constants:
            raise JobError("inputs", "is empty, and a tree needs leaves; name an input or allow constants")
        full = sum(max(arities.values()) ** depth for depth in range(self.max_depth + 1))
        self.max_size = min(self.max_size or _USUAL_SIZE, full)
        return self

    def arities(self) -> dict[str, int]:
        """The number of arguments of each function, by its usual name."""
        arities: dict[str, int] = {}
        for n, entry in enumerate(self.functions):
            field = f"functions.{n}"
            if own := _OWN_FUNCTION.fullmatch(entry):
                name, arity = own[1], int(own[2])
                if name in NAMES:
                    raise JobError(field, f"{name!r} is built in; remove /{arity}, or give yours another name")
                _check_name(name, field)
                if not 1 <= arity <= limits.TREE_ARITY:
                    raise JobError(field, f"takes from 1 to {limits.TREE_ARITY} arguments; leaves go in `inputs`")
            elif entry.lower() in NAMES:
                name = NAMES[entry.lower()]
                arity = FUNCTIONS[name].arity
            else:
                own_form = 'write one of your own as "name/2", with its number of arguments'
                raise JobError(field, f"{unknown('function', entry, FUNCTIONS)} ({own_form})")
            if name in arities:
                raise JobError(field, f"names {name} a second time; remove the repeat")
            arities[name] = arity
        return arities


class MachineSpec(Model):
    """A finite-state machine, for evolutionary programming."""

    type: Literal["machine"]
    states: Whole = Field(8, ge=1, le=limits.GENES, description="The most states.")
    inputs: Symbols = Field(2, description="The symbols that it reads: their names, or a count for 0, 1, ...")
    outputs: Symbols = Field(2, description="The symbols that it writes: their names, or a count for 0, 1, ...")

    @model_validator(mode="after")
    def _check_symbols(self) -> Self:
        for field, symbols in (("inputs", self.inputs), ("outputs", self.outputs)):
            if isinstance(symbols, list) and len(set(symbols)) < len(symbols):
                raise JobError(field, "holds a symbol twice; remove the repeat")
            if isinstance(symbols, list) and any(isinstance(s, int) and abs(s) > limits.WHOLE_NUMBER for s in symbols):
                raise JobError(field, "whole numbers must lie within +-2**53; give larger ones as text")
        inputs = self.inputs if isinstance(self.inputs, int) else len(self.inputs)
        if 2 * self.states * inputs > limits.GENES:
            raise JobError("states", f"times the number of inputs must be at most {limits.GENES // 2:,}; use fewer")
        return self


def _check_name(name: str, field: str) -> None:
    plain = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.normalize("NFKC", name) == name
    if not plain or len(name) > limits.TREE_TEXT_PER_NODE // 2:
        raise JobError(field, f"a name is up to {limits.TREE_TEXT_PER_NODE // 2} letters, digits and _, and no keyword")
