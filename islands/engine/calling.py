"""Makes calls for an epoch on a worker, and logs the calls of any task."""

from collections import deque
from collections.abc import Callable

import numpy as np

from islands.core import limits
from islands.core.arrays import Bools, Floats, Ints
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


def worked(outcomes: Outcomes) -> Bools:
    """The calls that replied with anything but numbers that are all infinite or NaN."""
    sound = np.zeros(len(outcomes), np.bool_)
    for cells in outcomes.columns.values():
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
            finite = np.isfinite(cells)
            sound |= finite if finite.ndim == 1 else finite.any(axis=tuple(range(1, finite.ndim)))
        else:
            sound[:] = True
    if outcomes.failed:
        sound[list(outcomes.failed)] = False
    return sound


class CallLog:
    """Adds up calls into a report. Of the cheap ones it holds only as many as are ever kept."""

    def __init__(self, batch: bool) -> None:
        self._batch = batch
        self.paid: dict[int, Calls] = {}
        self._cheap: deque[Calls] = deque()
        self._dropped_failures: list[Calls] = []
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
        self._follow_streak(calls, keys, paid)
        if paid:
            self.paid |= {int(keys[row]): calls.part([row]) for row in paid}
            calls = calls.part(np.delete(np.arange(len(calls)), paid).tolist())
        if len(calls):
            self._add_cheap(calls)

    @property
    def cheap(self) -> list[Calls]:
        return [*self._dropped_failures, *self._cheap]

    def report(self) -> CallReport:
        calls = self.cheap
        failed = [failures for each in calls if (failures := _failures(each))]
        block = CallBlock(sum(map(len, calls)), pack(calls), sum(map(len, failed)), pack(failed))
        streak = self._streak, self._streak_keys, self._cause
        return CallReport(self.paid, block, self._cheap_count, self._seconds, self._longest, self._control, *streak)

    def _follow_streak(self, calls: Calls, keys: Ints, paid: list[int]) -> None:
        sound = worked(calls.outcomes)
        last = len(sound) - 1 if sound[-1] else int(np.flatnonzero(sound).max(initial=-1))
        if last >= 0:
            self._streak, self._streak_keys = 0, []
            if self._control is None:
                self._control = Control(calls.genes[[last]], int(keys[last]), float(calls.outcomes.seconds[last]))
        if not sound[-1]:
            self._streak += len(sound) - 1 - last
            self._streak_keys += [int(keys[row]) for row in paid if row > last]
            self._cause = calls.outcomes.failed.get(len(sound) - 1, ["nan", _NO_NUMBER])[1]

    def _add_cheap(self, calls: Calls) -> None:
        self._cheap.append(calls)
        self._cheap_count += len(calls)
        self._kept += len(calls)
        self._kept_bytes += calls.genes.nbytes
        while len(self._cheap) > 1 and (
            self._kept - len(self._cheap[0]) >= limits.CHEAP_CALLS_KEPT
            or self._kept_bytes > limits.CHEAP_CALL_BYTES_KEPT
        ):
            dropped = self._cheap.popleft()
            self._kept -= len(dropped)
            self._kept_bytes -= dropped.genes.nbytes
            if failures := _failures(dropped):
                self._dropped_failures.append(failures)


def _failures(calls: Calls) -> Calls | None:
    sound = worked(calls.outcomes)
    return None if sound.all() else calls.part(np.flatnonzero(~sound).tolist())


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
