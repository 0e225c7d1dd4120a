"""Opens a job's evaluator."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from islands.evaluators.base import Evaluator
from islands.evaluators.checks import check_evaluator
from islands.evaluators.dispatcher import Dispatcher
from islands.evaluators.hosts import Child, ThisProcess
from islands.evaluators.wire import Setup
from islands.space import Space
from islands.spec.evaluators import EvaluatorSpec

__all__ = ["check_evaluator", "open_evaluator"]


def open_evaluator(
    spec: EvaluatorSpec,
    space: Space,
    folder: Path,
    environment: Mapping[str, str] = {},
    function: Callable[..., Any] | None = None,
) -> Evaluator:
    """Starts nothing until the first call.

    `folder` holds the job's files and is only read. `environment` is added to the child's. `function` takes the place
    of `spec.function`, and runs in this process unless there is a timeout.
    """
    setup = Setup(spec.model_dump(), list(space.variables), folder.absolute())
    if function is not None and spec.timeout is None:
        return Dispatcher(spec, space, ThisProcess(setup, function))
    return Dispatcher(spec, space, Child(setup, environment, function))
