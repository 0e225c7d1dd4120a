"""The contract between an evaluator and the engine."""

from abc import ABC, abstractmethod

from islands.core.arrays import Floats, Ints
from islands.evaluators.outcomes import Outcomes

SLOW_SECONDS = 0.01  # a call that takes this long is stored at once, and never made again


class Interrupted(Exception):
    """`Evaluator.interrupt` ended the call."""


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
        """From any thread: ends the running call's whole process tree. The evaluator cannot be used again."""

    @abstractmethod
    def close(self) -> None:
        """Ends every process that it started."""
