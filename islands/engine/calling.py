"""Makes calls for an epoch on a worker, and logs the calls of any task."""

from collections import deque
from collections.abc import Callable

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats, Ints
from islands.core.serialization import pack, unpack
from islands.engine.records import CallBlock, CallReport, Calls, Control
from islands.engine.tasks import Batch, KnownCalls
from islands.evaluators.base import SLOW_SECONDS
from islands.evaluators.outcomes import Outcomes

# Storing a candidate takes some 20 us, so those of a long batch are stored one by one only if each cost this much.
WORTH_STORING_SECONDS = 1e-4
_NO_NUMBER = "its reply held no finite number"


def seeds_of(keys: Ints) -> Ints:
    """31 bits, which every generator and every simulator's integer takes."""
    return keys & 0x7FFFFFFF


def failed_rows(outcomes: Outcomes) -> list[int]:
    """The calls that gave no reply, or one of numbers that are all infinite or NaN."""
    hollow = []
    for cells in outcomes.columns.values():
        if not isinstance(cells, np.ndarray) or cells.dtype.kind != "f" or (finite := np.isfinite(cells)).all():
            return sorted(outcomes.failed)
        hollow.append(~finite.reshape(len(cells), -1).any(axis=1))
    return sorted({*np.flatnonzero(np.all(hollow, axis=0) if hollow else []).tolist(), *outcomes.failed})


class CallLog:
    """Adds up calls into a report. Of the cheap ones it holds only as many as are ever kept."""

    def __init__(self, batch: bool) -> None:
        self._batch = batch
        self.paid: dict[int, Calls] = {}
        self._cheap: deque[Calls] = deque()
        self._failures: list[tuple[int, Calls]] = []  # each with the number of cheap calls before its group
        self._kept = self._kept_bytes = self._cheap_count = self._streak = 0
        self._seconds = self._longest = 0.0
        self._control: Control | None = None
        self._streak_keys: list[int] = []
        self._cause = ""

    def add(self, calls: Calls, keys: Ints) -> None:
        seconds = calls.outcomes.seconds
        total = float(seconds.sum())
        self._seconds += total
        paid: list[int] = []
        if total >= SLOW_SECONDS:
            self._longest = max(self._longest, float(seconds.max()))
            paid = np.flatnonzero(seconds >= (WORTH_STORING_SECONDS if self._batch else SLOW_SECONDS)).tolist()
        failed = failed_rows(calls.outcomes)
        self._follow_streak(calls, keys, failed, paid)
        if cheap_failures := failed and sorted(set(failed).difference(paid)):
            self._failures.append((self._cheap_count, calls.part(cheap_failures)))
        if not paid:
            return self._add_cheap(calls)
        self.paid |= {int(keys[row]): calls.part([row]) for row in paid}
        if len(paid) < len(calls):
            self._add_cheap(calls.part(np.delete(np.arange(len(calls)), paid).tolist()))

    @property
    def cheap(self) -> list[Calls]:
        return [*(calls for before, calls in self._failures if before < self._cheap_count - self._kept), *self._cheap]

    def report(self) -> CallReport:
        calls = self.cheap
        failed = [failures for _, failures in self._failures]
        block = CallBlock(sum(map(len, calls)), pack(calls), sum(map(len, failed)), pack(failed))
        streak = self._streak, self._streak_keys, self._cause
        return CallReport(self.paid, block, self._cheap_count, self._seconds, self._longest, self._control, *streak)

    def _follow_streak(self, calls: Calls, keys: Ints, failed: list[int], paid: list[int]) -> None:
        last = end = len(calls.genes) - 1  # the last that worked
        for row in reversed(failed):
            last -= row == last
        if last >= 0:
            self._streak, self._streak_keys = 0, []
            if self._control is None:
                seconds = float(calls.outcomes.seconds[last])
                self._control = Control(calls.places[[last]], calls.genes[[last]], int(keys[last]), seconds)
        if last < end:
            self._streak += end - last
            self._streak_keys += [int(keys[row]) for row in paid if row > last]
            self._cause = calls.outcomes.failed.get(end, ["nan", _NO_NUMBER])[1]

    def _add_cheap(self, calls: Calls) -> None:
        self._cheap.append(calls)
        self._cheap_count += (count := len(calls.genes))
        self._kept += count
        self._kept_bytes += calls.genes.nbytes
        while len(self._cheap) > 1 and (
            self._kept - len(self._cheap[0].genes) >= limits.CHEAP_CALLS_KEPT
            or self._kept_bytes > limits.CHEAP_CALL_BYTES_KEPT
        ):
            dropped = self._cheap.popleft()
            self._kept -= len(dropped)
            self._kept_bytes -= dropped.genes.nbytes


class Caller:
    """Makes the calls of one task that runs whole generations on a worker."""

    def __init__(self, evaluate: Callable[[Floats, Ints], Outcomes], batch: bool, known: KnownCalls | None) -> None:
        self._evaluate = evaluate
        self.log = CallLog(batch)
        self._known = known or KnownCalls(np.empty(0, np.int64), [])
        self._order = self._known.keys.argsort()
        self._sorted_keys = self._known.keys[self._order]

    def call(self, run: int, island: int, batch: Batch, values: Floats) -> Outcomes:
        """The outcomes of all the candidates, or of the first few."""
        genes, keys = batch.genes, batch.keys
        places = np.empty((len(keys), 4), np.int64)
        places[:] = run, batch.generation, island, 0
        places[:, 3] = batch.indices
        if len(self._sorted_keys):
            slots = self._sorted_keys.searchsorted(keys).clip(max=len(self._sorted_keys) - 1)
            new = self._sorted_keys[slots] != keys
            if not new.all():
                made = self._call(places[new], genes[new], values[new], keys[new]) if new.any() else Outcomes.of([])
                order = new.cumsum() - 1
                return Outcomes.of(
                    [
                        made.row(order[row]) if new[row] else unpack(self._known.outcomes[self._order[slots[row]]])
                        for row in np.flatnonzero(order < len(made))
                    ]
                )
        return self._call(places, genes, values, keys)

    def _call(self, places: Ints, genes: Floats, values: Floats, keys: Ints) -> Outcomes:
        outcomes = self._evaluate(values, keys)
        made = len(outcomes)
        self.log.add(Calls(places[:made], genes[:made].copy(), outcomes), keys)
        return outcomes
