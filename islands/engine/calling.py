"""Calls the evaluator for candidates that have not been paid for."""

from collections import deque

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats, Ints
from islands.core.serialization import pack, unpack
from islands.engine.records import Bill, Calls
from islands.evaluators.base import SLOW_SECONDS, Evaluator
from islands.evaluators.outcomes import Outcomes

# Storing a candidate takes some 20 us, so those of a long batch are stored one by one only if each cost this much.
WORTH_STORING_SECONDS = 1e-4


def seeds_of(keys: Ints) -> Ints:
    """31 bits, which every generator and every simulator's integer takes."""
    return keys & 0x7FFFFFFF


class Tally:
    """Adds up calls into a bill. Of the cheap ones it holds only as many as are ever kept."""

    def __init__(self, batch: bool) -> None:
        self._batch = batch
        self.paid: dict[int, Calls] = {}
        self._cheap: deque[Calls] = deque()
        self._kept = self._kept_bytes = self._cheap_count = 0
        self._seconds = self._longest = 0.0

    def add(self, calls: Calls, keys: Ints) -> None:
        seconds = calls.outcomes.seconds
        total = float(seconds.sum())
        self._seconds += total
        if total >= SLOW_SECONDS:
            self._longest = max(self._longest, float(seconds.max()))
            paid = seconds >= (WORTH_STORING_SECONDS if self._batch else SLOW_SECONDS)
            if paid.any():
                self.paid |= {int(keys[row]): calls.part([row]) for row in np.flatnonzero(paid).tolist()}
                if paid.all():
                    return
                calls = calls.part(np.flatnonzero(~paid).tolist())
        self._cheap.append(calls)
        self._cheap_count += len(calls.genes)
        self._kept += len(calls.genes)
        self._kept_bytes += calls.genes.nbytes
        while len(self._cheap) > 1 and (
            self._kept - len(self._cheap[0].genes) >= limits.CHEAP_CALLS_KEPT
            or self._kept_bytes > limits.CHEAP_CALL_BYTES_KEPT
        ):
            dropped = self._cheap.popleft().genes
            self._kept -= len(dropped)
            self._kept_bytes -= dropped.nbytes

    def bill(self) -> Bill:
        return Bill(self.paid, pack(list(self._cheap)), self._kept, self._cheap_count, self._seconds, self._longest)


class Caller:
    """Makes the calls of one task that runs whole generations on a worker."""

    def __init__(self, evaluator: Evaluator, batch: bool, known: bytes | None) -> None:
        self._evaluator = evaluator
        self.tally = Tally(batch)
        self._known_keys: Ints
        self._known: Outcomes
        self._known_keys, self._known = unpack(known) if known else (np.empty(0, np.int64), Outcomes.of([]))

    def call(self, place: tuple[int, int, int, int], genes: Floats, values: Floats, keys: Ints) -> Outcomes:
        """The outcomes of all the candidates, or of the first few. `place` is that of the first."""
        places = np.empty((len(keys), 4), np.int64)
        places[:] = place
        places[:, 3] += np.arange(len(keys))
        if len(self._known_keys):
            slots = self._known_keys.searchsorted(keys).clip(max=len(self._known_keys) - 1)
            new = self._known_keys[slots] != keys
            if not new.all():
                made = self._call(places[new], genes[new], values[new], keys[new]) if new.any() else Outcomes.of([])
                order = new.cumsum() - 1
                return Outcomes.of(
                    [
                        made.row(order[row]) if new[row] else self._known.row(slots[row])
                        for row in np.flatnonzero(order < len(made))
                    ]
                )
        return self._call(places, genes, values, keys)

    def _call(self, places: Ints, genes: Floats, values: Floats, keys: Ints) -> Outcomes:
        outcomes = self._evaluator.evaluate(values, seeds_of(keys))
        made = len(outcomes)
        self.tally.add(Calls(places[:made], genes[:made].copy(), outcomes), keys)
        return outcomes
