"""The kinds of variable."""

from collections.abc import Collection
from decimal import Decimal
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator

from islands.core import limits
from islands.errors import JobError, unknown
from islands.spec.base import Model, Number, Whole
from islands.spec.programs import MachineSpec, TreeSpec

Size = Annotated[Whole, Field(ge=1, le=limits.GENES)]
Numbers = Number | list[Number]

LARGEST_BOUND = 1e150


def decimals(number: float) -> int:
    """How many it takes to write the number."""
    return max(0, -int(Decimal(repr(number)).as_tuple().exponent))


def require_all(solution: Collection[str], variables: Collection[str], field: str) -> None:
    """Refuses a solution, which stands at `field` in the job, unless it names exactly the variables."""
    for name in solution:
        if name not in variables:
            raise JobError(f"{field}.{name}", unknown("variable", name, variables))
    for name in variables:
        if name not in solution:
            raise JobError(f"{field}.{name}", "is missing; give every variable")


class _Range(Model):
    low: Numbers | None = Field(
        None, description="The least value, or a list with one for each element. With a start it may be left out."
    )
    high: Numbers | None = Field(None, description="The greatest value, likewise.")
    around: Numbers | None = Field(None, description="The start that `scale` is about; by default from `initial`.")
    scale: Numbers | None = Field(
        None,
        description="How far from the start to look first; 0 looks evenly between the bounds. "
        "By default half the start's size, where a bound is absent or vastly wider.",
    )
    size: Size | None = Field(None, description="Makes the variable an array of this length.")
    log: bool = Field(False, description="Searches on a logarithmic scale.")
    step: Number | None = Field(None, gt=0, description="Allows only low, low + step, low + 2 * step, ...")
    encoding: Literal["binary", "gray"] | None = Field(None, description="Stores the number as a bit string.")
    bits: Whole | None = Field(None, ge=1, le=52, description="The length of that bit string.")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        for name in ("low", "high", "around", "scale"):
            numbers = getattr(self, name)
            if isinstance(numbers, list):
                self.size = self.size or max(len(numbers), 1)
                if len(numbers) != self.size:
                    raise JobError(name, f"has {len(numbers)} values; give one number, or a list of {self.size}")
            if numbers is not None and np.abs(numbers).max() > LARGEST_BOUND:
                raise JobError(name, "must lie within +-1e150")
        low, high = np.array(self.low, np.float64), np.array(self.high, np.float64)  # NaN if absent, which passes
        if (low > high).any():
            raise JobError("low", "is above high; swap them")
        for name in ("low", "high", "around"):
            if self.log and (np.array(getattr(self, name), np.float64) <= 0).any():
                raise JobError(name, "must be above 0 on a log scale")
        if (np.asarray(self.scale or 0) < 0).any():
            raise JobError("scale", "must be 0 or more")
        if self.log and self.step:
            raise JobError("step", "cannot be used with log; remove one of them")
        if self.step and ((high - low) / self.step > limits.WHOLE_NUMBER / 2).any():
            raise JobError("step", "is too fine for this range; raise it or remove it")
        if self.bits and not self.encoding:
            raise JobError("bits", 'needs encoding = "binary" or "gray"')
        return self


class RealSpec(_Range):
    """A real number between two bounds, both included."""

    type: Literal["real"]


class IntSpec(_Range):
    """A whole number between two bounds, both included."""

    type: Literal["int"]

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        for name in ("low", "high", "step"):
            value = np.asarray(getattr(self, name) or 0)
            if (value % 1 != 0).any() or (np.abs(value) >= limits.WHOLE_NUMBER / 2).any():
                raise JobError(name, 'must be a whole number within +-2**52; for others use type = "real"')
        return self


class BitSpec(Model):
    """0 or 1."""

    type: Literal["bit"]
    size: Size | None = Field(None, description="Makes the variable an array of this length.")


class ChoiceSpec(Model):
    """One of several options, in no order."""

    type: Literal["choice"]
    options: list[StrictBool | StrictInt | StrictFloat | str | None] = Field(
        min_length=1, max_length=limits.GENES, description="Text, numbers, true and false, or null."
    )
    size: Size | None = Field(None, description="Makes the variable an array of this length.")

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if len(set(self.options)) < len(self.options):
            raise JobError("options", "holds an option twice; remove the repeat")
        if any(isinstance(option, int) and abs(option) > limits.WHOLE_NUMBER for option in self.options):
            raise JobError("options", "whole numbers must lie within +-2**53; give larger ones as text")
        return self


class PermutationSpec(Model):
    """An order of the numbers from 0 to size - 1."""

    type: Literal["permutation"]
    size: Size = Field(description="How many different items there are.")
    repeat: Size = Field(1, description="How often each item appears, as a job does once for each of its steps.")


VariableSpec = Annotated[
    RealSpec | IntSpec | BitSpec | ChoiceSpec | PermutationSpec | TreeSpec | MachineSpec, Field(discriminator="type")
]
