"""Measures what work costs, to choose how it is cut. None of this can change an answer."""

from math import ceil

from islands.engine.records import Bill
from islands.evaluators.base import SLOW_SECONDS

_EPOCH_SECONDS = 0.1, 1.0  # least and most; a round trip to a worker is about 2 ms
_EPOCH_SECONDS_A_BYTE = 1e-7  # keeps the packing and sending of state to a few percent
_SETTLED_SECONDS = 0.25
_CHUNK_SECONDS = 0.02
_CHEAP_CALL_SECONDS = 0.001
_MEMORY_CALLS = 1_000


class Pace:
    """The recent mean time of a call. The longest is left out: a first call often imports or compiles."""

    def __init__(self) -> None:
        self._calls = self._seconds = self._longest = 0.0
        self._losses = self._bill_bytes = 0
        self._careful_calls = 0

    def measure(self, bill: Bill) -> None:
        if self._calls > _MEMORY_CALLS:
            self._calls, self._seconds, self._longest = self._calls / 2, self._seconds / 2, self._longest / 2
        self._calls += len(bill.paid) + bill.cheap_count
        self._careful_calls -= len(bill.paid) + bill.cheap_count
        self._seconds += bill.seconds
        self._bill_bytes = len(bill.cheap)
        self._longest = max(self._longest, bill.longest)

    def distrust(self) -> None:
        """A worker was lost during an epoch. Calls go through the queue for a while, where one can be blamed."""
        self._careful_calls = _MEMORY_CALLS * 2 ** min(self._losses, 10)
        self._losses += 1

    @property
    def call_seconds(self) -> float:
        return max(self._seconds - self._longest, 1e-9) / (self._calls - 1) if self._calls >= 3 else float("inf")

    def favours_epochs(self, generation_size: int, islands_fill_workers: bool) -> bool:
        if self._careful_calls > 0 or self.call_seconds > _CHEAP_CALL_SECONDS:
            return False
        return islands_fill_workers or self.call_seconds * generation_size < SLOW_SECONDS

    def epoch_seconds(self, state_bytes: int, age: float) -> float:
        """Longer when there is much to send, and in a run that is old enough for nobody to be watching closely."""
        wanted = max((state_bytes + self._bill_bytes) * _EPOCH_SECONDS_A_BYTE, min(age / 2, _SETTLED_SECONDS))
        return min(max(wanted, _EPOCH_SECONDS[0]), _EPOCH_SECONDS[1])

    def chunk(self, waiting: int, workers: int) -> int:
        """How many calls to send to a worker at once."""
        return max(min(int(_CHUNK_SECONDS / self.call_seconds), ceil(waiting / workers)), 1)
