"""The contract between an evaluator and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from islands.core.arrays import Floats, Ints
from islands.evaluators.outcomes import Outcomes

SLOW_SECONDS = 0.01  # a call that takes this long is stored at once, and never made again


class Interrupted(Exception):
    """`Evaluator.interrupt` ended the call."""


class Definition(NamedTuple):
    """An entry of `define`, as a command's fields see it."""

    sample: Callable[[], Any]  # JSON data of its type and shape
    read: Callable[[Floats], Any] | None  # its value for one row of values; None if it needs the call's outputs


class Evaluator(ABC):
    """Makes one job's calls on one worker, with the job's timeout and retries."""

    @abstractmethod
    def evaluate(self, values: Floats, seeds: Ints) -> Outcomes:
        """Calls the user's code for each row of values, in order; `seeds` has one entry a row.

        It returns early, with the outcomes of only the first rows, after any call that took SLOW_SECONDS, so that
        the call can be stored. A `batch` function always gets, and answers for, all the rows.
        Raises JobFailed when the code cannot be loaded, and Interrupted after `interrupt`.
        """

    @abstractmethod
    def interrupt(self) -> None:
        """From any thread: ends the running call's whole process tree. The evaluator cannot be used again.

        A plain callable in this process is ended if `evaluate` is on the main thread, and is otherwise waited for.
        """

    @abstractmethod
    def close(self) -> None:
        """Ends every process that it started."""
