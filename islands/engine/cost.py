"""Measures what work costs, to choose how it is cut. None of this can change a repeatable answer."""

from math import ceil, inf

from islands.engine.records import CallReport
from islands.evaluators.base import SLOW_SECONDS

_EPOCH_SECONDS = 0.1, 1.0  # least and most; a round trip to a worker is about 2 ms
_EPOCH_SECONDS_A_BYTE = 1e-7  # keeps the packing and sending of state to a few percent
_SETTLED_SECONDS = 0.25
_CHUNK_SECONDS = 0.02
_CHEAP_CALL_SECONDS = 0.001
_MEMORY_CALLS = 1_000
_MOST_PAID_SHARE = 0.2  # a paid call ends an epoch
_UNNOTICED_WAIT = 0.005  # of a call's time


class CostModel:
    def __init__(self) -> None:
        self._calls = self._paid = self._seconds = self._longest = self._step_seconds = 0.0
        self._losses = self._report_bytes = self._careful_calls = 0

    def measure_calls(self, report: CallReport) -> None:
        if self._calls > _MEMORY_CALLS:
            self._calls, self._paid = self._calls / 2, self._paid / 2
            self._seconds, self._longest = self._seconds / 2, self._longest / 2
        self._calls += len(report.paid) + report.cheap_count
        self._careful_calls -= len(report.paid) + report.cheap_count
        self._paid += len(report.paid)
        self._seconds += report.seconds
        self._report_bytes = len(report.cheap.calls)
        self._longest = max(self._longest, report.longest)

    def measure_step(self, seconds: float) -> None:
        """A step that compiled, or was held up, says little of the next."""
        self._step_seconds += 0.1 * (min(seconds, 3 * self._step_seconds + 0.02) - self._step_seconds)

    def epoch_lost(self) -> None:
        """Calls go through the queue for a while, where the one that brings its worker down can be found."""
        self._careful_calls = _MEMORY_CALLS * 2 ** min(self._losses, 10)
        self._losses += 1

    @property
    def call_seconds(self) -> float:
        """The recent mean. The longest is left out: a first call often imports or compiles."""
        return max(self._seconds - self._longest, 1e-9) / (self._calls - 1) if self._calls >= 3 else inf

    @property
    def longest_call(self) -> float | None:
        return max(self._longest, SLOW_SECONDS) if self._calls else None

    def favours_epochs(self, generation_size: int, islands_fill_workers: bool) -> bool:
        if self._careful_calls > 0 or self.call_seconds > _CHEAP_CALL_SECONDS:
            return False
        if self._paid - 1 > _MOST_PAID_SHARE * self._calls:
            return False
        return islands_fill_workers or self.call_seconds * generation_size < SLOW_SECONDS

    def epoch_seconds(self, state_bytes: int, age: float) -> float:
        """Longer when there is much to send, and in a run that is old enough for nobody to be watching closely."""
        wanted = max((state_bytes + self._report_bytes) * _EPOCH_SECONDS_A_BYTE, min(age / 2, _SETTLED_SECONDS))
        return min(max(wanted, _EPOCH_SECONDS[0]), _EPOCH_SECONDS[1])

    def chunk(self, waiting: int, workers: int) -> int:
        """How many calls to send to a worker at once."""
        return max(min(int(_CHUNK_SECONDS / self.call_seconds), ceil(waiting / workers)), 1)

    def spare(self, parallelism: int) -> int:
        """Candidates to have ready for the workers that come free during the next two steps."""
        wait = self._step_seconds / self.call_seconds
        return 0 if wait < _UNNOTICED_WAIT else min(ceil(2 * wait * parallelism) + 1, 2 * parallelism)
