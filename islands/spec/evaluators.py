"""The kinds of evaluator."""

from typing import Annotated, Literal

from pydantic import Field

from islands.spec.base import Model, Number, Whole


class _Evaluator(Model):
    timeout: Number | None = Field(None, gt=0, description="Seconds allowed for one call.")
    retries: Whole = Field(1, ge=0, le=100, description="Further tries after an error or a crash.")
    resources: dict[str, Annotated[Number, Field(ge=0)]] = Field(
        {}, description="What one call needs: cpus, gpus, memory_gb, and the service's named limits."
    )
    noisy: bool = Field(False, description="The same candidate scores differently each time.")


class PythonSpec(_Evaluator):
    """Calls a Python function with the variables as keyword arguments."""

    type: Literal["python"]
    function: str = Field(description='"module:name", from `files` or installed on the workers.')
    batch: bool = Field(False, description="Every argument and output has a leading axis of candidates.")


class CommandSpec(_Evaluator):
    """Runs a program in a fresh folder that holds `files`."""

    type: Literal["command"]
    argv: list[str] = Field(min_length=1, description="The program and its arguments; {name} stands for a variable.")
    templates: list[str] = Field([], description="Files in which {name} stands for a variable.")
    output: str | None = Field(None, description="The file to read in place of standard output.")


class MatchSpec(_Evaluator):
    """Calls `function(a, b)`, which returns a positive number, zero or a negative one for a's win, draw or loss."""

    type: Literal["match"]
    function: str = Field(description='"module:name", from `files` or installed on the workers.')


EvaluatorSpec = Annotated[PythonSpec | CommandSpec | MatchSpec, Field(discriminator="type")]
