"""Calls the evaluator for candidates that have not been paid for."""

import numpy as np

from islands.arrays import Bools, Floats, Ints
from islands.engine.records import Calls
from islands.evaluators.base import SLOW_SECONDS, Evaluator
from islands.evaluators.outcomes import Outcomes
from islands.plain import unpack

# Storing a candidate takes some 20 us, so those of a long batch are stored one by one only if each cost this much.
WORTH_STORING_SECONDS = 1e-4


def seeds_of(keys: Ints) -> Ints:
    """31 bits, which every generator and every simulator's integer takes."""
    return keys & 0x7FFFFFFF


def is_paid(outcomes: Outcomes, batch: bool) -> Bools:
    """Which calls are stored at once and never made again."""
    if batch and outcomes.seconds.sum() >= SLOW_SECONDS:
        return outcomes.seconds >= WORTH_STORING_SECONDS
    return outcomes.seconds >= SLOW_SECONDS


def split_calls(calls: Calls, keys: Ints, batch: bool) -> tuple[dict[int, Calls], list[Calls]]:
    """The paid calls one by one under their keys, and the cheap ones together."""
    if calls.outcomes.seconds.sum() < SLOW_SECONDS:
        return {}, [calls]

    def part(rows: list[int]) -> Calls:
        return Calls(calls.places[rows], calls.genes[rows], Outcomes.of([calls.outcomes.row(row) for row in rows]))

    paid = is_paid(calls.outcomes, batch)
    if not paid.any():
        return {}, [calls]
    cheap = np.flatnonzero(~paid).tolist()
    return {int(keys[row]): part([row]) for row in np.flatnonzero(paid).tolist()}, [part(cheap)] if cheap else []


class Caller:
    """Makes the calls of one task that runs whole generations on a worker."""

    def __init__(self, evaluator: Evaluator, batch: bool, known: bytes | None) -> None:
        self._evaluator = evaluator
        self._batch = batch
        self._known_keys: Ints
        self._known: Outcomes
        self._known_keys, self._known = unpack(known) if known else (np.empty(0, np.int64), Outcomes.of([]))
        self.paid: dict[int, Calls] = {}
        self.cheap: list[Calls] = []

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
        paid, cheap = split_calls(Calls(places[:made], genes[:made].copy(), outcomes), keys, self._batch)
        self.paid |= paid
        self.cheap += cheap
        return outcomes
