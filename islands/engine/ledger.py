"""Counts one run's evaluations in the order generation, island, index, whatever the order in which they arrive."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.serialization import stored
from islands.engine.budget import UNLIMITED
from islands.engine.front import extend_front
from islands.engine.history import History
from islands.engine.records import COLUMNS, POSITION, SIZE, Fault, Notes, Trace

_MOST_CAUSES = 10  # kept for each kind of failure


@dataclass(frozen=True)
class Rules:
    """A run's stop, in the engine's terms, and what its result is drawn from."""

    generations: int | None
    evaluations: int
    target: float | None  # minimised
    stagnation: int | None
    give_up: int  # evaluations after which a run with no success has failed
    keeps_front: bool
    keeps_finalists: bool


@stored("ledger")
@dataclass(slots=True)
class Ledger:
    islands: int
    history: History
    # What is counted.
    best: Notes  # none or one
    front: Notes
    finalists: Notes  # those of each island's latest generation
    # What is reported, from generation `base` on.
    rows: Floats  # by position
    notes: Notes
    faults: list[Fault] = field(default_factory=list)
    figures: dict[int, dict[str, Any]] = field(default_factory=dict)
    base: int = 0
    base_evaluations: int = 0
    # The totals of what is counted.
    evaluations: int = 0
    generation: int = 0
    improved: int = 0  # the last generation with a better best
    failures: dict[str, int] = field(default_factory=dict)
    causes: dict[str, dict[str, int]] = field(default_factory=dict)

    @staticmethod
    def empty(runs: int, islands: int, width: int, objectives: int) -> "Ledger":
        none = Notes.empty(width, objectives)
        history = History.empty(runs, islands, width, COLUMNS)
        return Ledger(islands, history, none, none, none, np.empty((0, COLUMNS)), none)

    def add(self, trace: Trace) -> None:
        if len(trace.rows):
            slots = trace.rows[:, POSITION].astype(np.int64) - self.base * self.islands
            if (missing := slots.max() + 1 - len(self.rows)) > 0:
                self.rows = np.concatenate([self.rows, np.zeros((missing, COLUMNS))])
            self.rows[slots] = trace.rows
        if len(trace.notes):
            self.notes = Notes.join([self.notes, trace.notes])
        self.faults += trace.faults
        self.figures |= trace.figures

    def first_at_target(self, target: float) -> int:
        """The earliest position known to meet the target."""
        return int(self.notes.places[_meets(self.notes, target), 0].min(initial=UNLIMITED))

    def count(self, rules: Rules, reach: int, scored: int) -> str | None:
        """Counts all before position `reach` and the first `scored` of it, or up to a stop, which it then names."""
        origin = self.base * self.islands
        # before[k] is the number of evaluations ahead of position origin + k.
        before = np.append(0, self.rows[: reach - origin, SIZE]).cumsum().astype(np.int64) + self.base_evaluations

        def end_of(generation: int) -> int:
            slot = max((generation + 1) * self.islands - origin, 0)
            return int(before[slot]) if slot < len(before) else UNLIMITED

        known = int(before[-1]) + scored
        due = np.flatnonzero(self.notes.places[:, 0] <= reach)
        numbers = before[self.notes.places[due, 0] - origin] + self.notes.places[due, 1] + 1
        order = numbers.argsort(kind="stable")
        due, numbers = due[order], numbers[order]
        notes = self.notes.take(due)

        stops = {"target": UNLIMITED, "evaluations": rules.evaluations}
        if rules.target is not None:
            met = self.evaluations if _meets(self.best, rules.target).any() else UNLIMITED
            stops["target"] = int(numbers[_meets(notes, rules.target)].min(initial=met))
        if rules.generations is not None:
            stops["generations"] = end_of(rules.generations)
        if not len(self.best) and numbers.min(initial=UNLIMITED) > rules.give_up:
            stops["failures"] = rules.give_up

        earlier_best, taken = self.best, 0
        while True:
            if rules.stagnation is not None:
                stops["stagnation"] = end_of(self.improved + rules.stagnation)
            limit = max(min(known, *stops.values()), self.evaluations)
            within = int(numbers.searchsorted(limit, "right"))
            if within <= taken:
                break
            self._take(rules, notes.take(np.arange(taken, within)))
            taken = within

        self.evaluations = limit
        if limit > self.base_evaluations:
            self.generation = (origin + int(before.searchsorted(limit)) - 1) // self.islands
        if taken:
            self.notes = self.notes.take(np.delete(np.arange(len(self.notes)), due[:taken]))
        self._count_faults(before, origin, reach)
        ends = before[self.islands :: self.islands]
        if closed := int(ends.searchsorted(limit, "right")):
            self._close(ends[:closed], Notes.join([earlier_best, notes.take(np.arange(taken))]), len(earlier_best))
        return next((reason for reason, stop in stops.items() if stop <= limit), None)

    def _take(self, rules: Rules, notes: Notes) -> None:
        """Takes notes, which are in order, into the result."""
        contenders = Notes.join([self.best, notes])
        winner = contenders.members.ranking()[:1]
        if winner[0] >= len(self.best):
            self.improved = int(contenders.places[winner[0], 0]) // self.islands
        self.best = contenders.take(winner)
        if rules.keeps_front:
            members = notes.members
            kept, entered = extend_front(self.front.members.objectives, members.objectives, members.violation)
            self.front = Notes.join([self.front, notes]).take(kept)
            self.improved = int(notes.places[entered, 0].max(initial=self.improved * self.islands)) // self.islands
        if rules.keeps_finalists:
            named = Notes.join([self.finalists, notes])
            positions = named.places[:, 0]
            latest = np.zeros(self.islands, np.int64)
            np.maximum.at(latest, positions % self.islands, positions)
            self.finalists = named.take(np.flatnonzero(positions == latest[positions % self.islands]))

    def _count_faults(self, before: Ints, origin: int, reach: int) -> None:
        later = []
        for fault in sorted(self.faults, key=lambda fault: (fault.position, fault.indices[0])):
            count = 0
            if fault.position <= reach:
                count = int(fault.indices.searchsorted(self.evaluations - before[fault.position - origin]))
            if count:
                self.failures[fault.failure] = self.failures.get(fault.failure, 0) + count
                causes = self.causes.setdefault(fault.failure, {})
                cause = next((known for known in causes if _gist(known) == _gist(fault.cause)), fault.cause)
                if cause in causes or len(causes) < _MOST_CAUSES:
                    causes[cause] = causes.get(cause, 0) + count
            if count < len(fault.indices):
                later.append(Fault(fault.position, fault.indices[count:], fault.failure, fault.cause))
        self.faults = later

    def _close(self, ends: Ints, notes: Notes, earlier: int) -> None:
        """Moves generations, which end at these counts, into the history. The first `earlier` notes precede them."""
        generations = self.history.wanted(self.base, self.base + len(ends) - 1)
        best, genes = np.full((len(generations), 2), np.inf), np.zeros((len(generations), notes.members.genes.shape[1]))
        if len(notes):
            ranking = notes.members.ranking()
            leaders = ranking[np.minimum.accumulate(ranking.argsort())]
            seen = earlier + notes.places[earlier:, 0].searchsorted((generations + 1) * self.islands)
            members = notes.members.take(leaders[seen[seen > 0] - 1])
            best[seen > 0] = np.column_stack([members.violation, members.objectives[:, 0]])
            genes[seen > 0] = members.genes
        figures = {
            generation: [self.figures[generation * self.islands + island] for island in range(self.islands)]
            for generation in (generations.tolist() if self.figures else ())
        }
        slots = generations - self.base
        rows = self.rows[: len(ends) * self.islands].reshape(len(ends), self.islands, COLUMNS)
        self.history.extend(generations, ends[slots], best, genes, rows[slots], figures)

        self.rows = self.rows[len(ends) * self.islands :].copy()
        self.base, self.base_evaluations = self.base + len(ends), int(ends[-1])
        self.figures = {key: value for key, value in self.figures.items() if key >= self.base * self.islands}


def _meets(notes: Notes, target: float) -> np.ndarray:
    return (notes.members.violation == 0) & (notes.members.objectives[:, 0] <= target)


@lru_cache(maxsize=256)
def _gist(cause: str) -> str:
    """A cause without its measurements, so that "diverged at 1.5" and "diverged at 2.25" count as one."""
    return re.sub(r"[- ]*\b\d+\.\d*(e[-+]?\d+)? *", "", cause)
