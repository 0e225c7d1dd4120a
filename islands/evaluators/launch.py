"""Opens a job's evaluator."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from islands.evaluators.base import Definition, Evaluator
from islands.evaluators.checks import check_evaluator
from islands.evaluators.dispatcher import Dispatcher
from islands.evaluators.hosts import Child
from islands.evaluators.in_process import ThisProcess
from islands.evaluators.template import Template, read_template
from islands.evaluators.wire import Setup
from islands.processes.threads import thread_environment
from islands.space import Space
from islands.spec.evaluators import EvaluatorSpec

__all__ = ["check_evaluator", "open_evaluator"]


def open_evaluator(
    spec: EvaluatorSpec,
    space: Space,
    folder: Path,
    environment: Mapping[str, str] = {},
    function: Callable[..., Any] | None = None,
    defined: Mapping[str, Definition] = {},
) -> Evaluator:
    """Starts nothing until the first call.

    `folder` holds the job's files and is only read. `environment` is added to the child's. `function` takes the place
    of `spec.function`, and runs in this process unless there is a timeout. `defined` is the problem's.
    """
    setup = Setup(spec.model_dump(), list(space.variables), folder.absolute(), list(defined))
    if function is not None and spec.timeout is None:
        return Dispatcher(spec, space, ThisProcess(setup, function), {})
    if function is None:  # a fork has loaded its libraries already, so its runner limits them instead
        environment = {**thread_environment(setup.threads), **environment}
    return Dispatcher(spec, space, Child(setup, environment, function), _readers(spec, folder, defined))


def _readers(spec: EvaluatorSpec, folder: Path, defined: Mapping[str, Definition]) -> dict[str, Callable[..., Any]]:
    """Only for the names that some field has, since the rest may be large tables."""
    if spec.type != "command" or not defined:
        return {}
    texts = [*spec.argv, *(read_template(folder / name) for name in spec.templates)]
    used = {field.name for text in texts for field in Template(text, defined).fields}
    return {name: read for name in used if (read := defined[name].read)}
