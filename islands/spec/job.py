"""A job. `problem` and `algorithm` stay tables here: their registrations validate them in islands.engine.plan."""

import keyword
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from islands.core import limits
from islands.errors import JobError
from islands.spec.base import Model, Number, Whole
from islands.spec.evaluators import EvaluatorSpec
from islands.spec.variables import VariableSpec

TopologyName = Literal["ring", "torus", "star", "full", "random", "none"]
_COUNT = 2**53
Parallelism = Annotated[Whole, Field(ge=1, le=100_000)] | Literal["auto"]


class Upload(Model):
    upload: str = Field(description="The id that POST /v1/files returned.")
    executable: bool = Field(False, description="Gives the file its run bit.")


class IslandsSpec(Model):
    count: Whole | None = Field(None, ge=1, le=limits.ISLANDS, description="How many islands there are.")
    size: Whole | None = Field(None, ge=1, le=limits.ISLAND_SIZE, description="Individuals on each island.")
    fixed_size: bool | None = Field(
        None,
        description="Whether generations come one at a time, of `size`. By default so when you give `count` or `size`.",
    )
    topology: TopologyName = Field("ring", description="Which islands send migrants to which.")
    interval: Whole | None = Field(None, ge=1, le=10**9, description="Generations between migrations.")
    migrants: Whole | None = Field(None, ge=0, description="Individuals sent to each neighbour.")
    delay: Whole = Field(1, ge=0, le=1000, description="Intervals that migrants spend in transit.")


class Stop(Model):
    """The first of these to be met ends the run."""

    generations: Whole | None = Field(None, ge=0, le=10**12, description="Generations after the first population.")
    evaluations: Whole | None = Field(None, ge=1, le=_COUNT, description="Candidates scored; never exceeded.")
    seconds: Number | None = Field(None, gt=0, description="Running time.")
    target: Number | None = Field(None, description="A value of the one objective, met by a feasible solution.")
    stagnation: Whole | None = Field(None, ge=1, le=10**12, description="Generations without a better best.")
    convergence: Whole | None = Field(
        None, ge=1, le=_COUNT, description="Evaluations, which double while their last quarter gains over 0.1%."
    )

    @property
    def budget(self) -> int | None:
        """The evaluations that a run can count on."""
        return min(filter(None, [self.evaluations, self.convergence]), default=None)


class Job(Model):
    name: str | None = Field(None, max_length=200, description="A label for lists and the dashboard.")
    variables: dict[str, VariableSpec] = Field({}, max_length=limits.VARIABLES, description="What is searched.")
    minimize: str | dict[str, str] | None = Field(None, description="A formula, or a table of name to formula.")
    maximize: str | dict[str, str] | None = Field(None, description="A formula, or a table of name to formula.")
    constraints: list[str] = Field([], description="Comparisons that a feasible solution meets.")
    tolerance: Number = Field(1e-6, ge=0, description="How closely a constraint with == must hold.")
    define: dict[str, Any] = Field({}, description='Name to number, nested list, formula or {"file": NAME}.')
    evaluator: EvaluatorSpec | None = Field(None, description="Turns variables into named outputs.")
    files: dict[str, str | Upload] = Field(
        {}, max_length=limits.FILES, description="Relative name to text or to an upload."
    )
    problem: dict[str, Any] | None = Field(None, description="A ready-made problem, in place of variables.")
    algorithm: dict[str, Any] | list[dict[str, Any]] = Field(
        {"name": "auto"}, description="The method. A list gives the islands different ones in turn."
    )
    islands: IslandsSpec = Field(default_factory=lambda: IslandsSpec.model_validate({}), description="The layout.")
    parallelism: Parallelism | None = Field(
        None, description='How many calls run at once; "auto" follows the workers, and is the default without a seed.'
    )
    repeatable: bool | None = Field(
        None,
        description="Whether results are used in a fixed order, and not as they arrive. By default so with a seed.",
    )
    stop: Stop = Field(default_factory=lambda: Stop.model_validate({}), description="When the run ends.")
    priority: Whole = Field(0, ge=-(10**9), le=10**9, description="Freed workers go to the highest.")
    initial: list[dict[str, Any]] = Field(
        [], max_length=limits.INITIAL_SOLUTIONS, description="Known solutions, dealt to the islands in turn."
    )
    seed: Whole | None = Field(None, ge=0, lt=2**64, description="Drawn and reported when absent.")
    runs: Whole = Field(1, ge=1, le=limits.RUNS, description="Independent repeats; `stop` applies to each.")
    watch: list[str] = Field([], max_length=100, description='Schemata such as "1**0*" to follow in the history.')

    @field_validator("algorithm", mode="before")
    @classmethod
    def _allow_bare_names(cls, value: Any) -> Any:
        if isinstance(value, list):
            if not value:
                raise ValueError("is an empty list; name an algorithm or leave the key out")
            return [{"name": entry} if isinstance(entry, str) else entry for entry in value]
        return {"name": value} if isinstance(value, str) else value

    @field_validator("parallelism", mode="before")
    @classmethod
    def _name_both_forms(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "auto" and not value.strip().isdecimal():
            raise ValueError(f'should be a number of calls or "auto", not {value!r:.60}')
        return value

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        for name in self.variables:
            if not name.isidentifier() or keyword.iskeyword(name) or unicodedata.normalize("NFKC", name) != name:
                raise JobError(f"variables.{name}", "a name is letters, digits and _, and not a Python keyword")
        if self.problem is None and not self.variables:
            raise JobError("variables", "is missing; add variables, or a ready-made `problem`")
        if self.problem is not None:
            for key in ("variables", "minimize", "maximize", "constraints", "define", "evaluator"):
                if getattr(self, key):
                    raise JobError(key, "cannot be used with a ready-made `problem`; remove one of them")
        return self
