"""Counts one run's evaluations in the order generation, island, index, whatever the order in which they arrive."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from islands.core.arrays import Bools, Floats, Ints
from islands.core.serialization import stored
from islands.engine.causes import count_cause
from islands.engine.history import History
from islands.engine.policy import OneBest, meets
from islands.engine.quota import UNLIMITED
from islands.engine.records import COLUMNS, POSITION, SIZE, Contenders, Failures, Trace

_BROKEN_AFTER = 100  # first calls that all fail without a reply
_STILL_IMPROVING = 1e-3  # of the best value, gained in the last quarter of a run


@dataclass(frozen=True)
class Rules:
    """A run's stop, in the engine's terms, and what its result is drawn from."""

    policy: OneBest
    generations: int | None
    evaluations: int
    target: float | None  # minimised
    target_from: int  # the first position at which the target can be met
    stagnation: int | None
    give_up: int  # evaluations after which a run with no finite score has failed


@stored("progress")
@dataclass(slots=True)
class Progress:
    islands: int
    history: History
    # What is counted.
    best: Contenders  # none or one
    kept: Contenders  # what the policy keeps beside it
    # What is reported, from generation `base` on.
    rows: Floats  # by position
    contenders: Contenders
    uncounted_failures: list[Failures] = field(default_factory=list)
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
    def empty(runs: int, islands: int, width: int, objectives: int) -> "Progress":
        none = Contenders.empty(width, objectives)
        history = History.empty(runs, islands, width, COLUMNS)
        return Progress(islands, history, none, none, np.empty((0, COLUMNS)), none)

    def add(self, trace: Trace) -> None:
        if len(trace.rows):
            slots = trace.rows[:, POSITION].astype(np.int64) - self.base * self.islands
            if (missing := slots.max() + 1 - len(self.rows)) > 0:
                self.rows = np.concatenate([self.rows, np.zeros((missing, COLUMNS))])
            self.rows[slots] = trace.rows
        if len(trace.contenders):
            self.contenders = Contenders.join([self.contenders, trace.contenders])
        self.uncounted_failures += trace.failures
        self.figures |= trace.figures

    def first_at_target(self, rules: Rules) -> int:
        """The earliest position known to meet the target."""
        return int(self.contenders.places[_meets(self.contenders, rules), 0].min(initial=UNLIMITED))

    def count(self, rules: Rules, reach: int, scored: int) -> str | None:
        """Counts all before position `reach` and the first `scored` of it, or up to a stop, which it then names."""
        origin = self.base * self.islands
        # before[k] is the number of evaluations ahead of position origin + k.
        before = np.append(0, self.rows[: reach - origin, SIZE]).cumsum().astype(np.int64) + self.base_evaluations

        def end_of(generation: int) -> int:
            slot = max((generation + 1) * self.islands - origin, 0)
            return int(before[slot]) if slot < len(before) else UNLIMITED

        known = int(before[-1]) + scored
        due = np.flatnonzero(self.contenders.places[:, 0] <= reach)
        numbers = before[self.contenders.places[due, 0] - origin] + self.contenders.places[due, 1] + 1
        order = numbers.argsort(kind="stable")
        due, numbers = due[order], numbers[order]
        contenders = self.contenders.take(due)

        stops = {"target": UNLIMITED, "evaluations": rules.evaluations}
        if rules.target is not None:
            met = self.evaluations if rules.policy.trusts_scores and _meets(self.best, rules).any() else UNLIMITED
            stops["target"] = int(numbers[_meets(contenders, rules)].min(initial=met))
        if rules.generations is not None:
            stops["generations"] = end_of(rules.generations)
        if not len(self.best):
            give_up = rules.give_up if self._replied(before, origin, reach) else _BROKEN_AFTER
            stops["failures"] = give_up if numbers.min(initial=UNLIMITED) > give_up else UNLIMITED

        earlier_best, taken = self.best, 0
        while True:
            if rules.stagnation is not None:
                stops["stagnation"] = end_of(self.improved + rules.stagnation)
            limit = max(min(known, *stops.values()), self.evaluations)
            within = int(numbers.searchsorted(limit, "right"))
            if within <= taken:
                break
            self._take(rules.policy, contenders.take(np.arange(taken, within)))
            taken = within

        self.evaluations = limit
        if limit > self.base_evaluations:
            self.generation = (origin + int(before.searchsorted(limit)) - 1) // self.islands
        if taken:
            self.contenders = self.contenders.take(np.delete(np.arange(len(self.contenders)), due[:taken]))
        self._count_failures(before, origin, reach)
        ends = before[self.islands :: self.islands]
        if closed := int(ends.searchsorted(limit, "right")):
            counted = Contenders.join([earlier_best, contenders.take(np.arange(taken))])
            self._close(ends[:closed], counted, len(earlier_best))
        return next((reason for reason, stop in stops.items() if stop <= limit), None)

    def adopt(self, policy: OneBest, contenders: Contenders, failed: list[tuple[str, str]]) -> None:
        """Counts at once some results that belong to no generation."""
        self.evaluations += len(contenders) + len(failed)
        self.base_evaluations += len(contenders) + len(failed)
        if len(contenders) and (policy.trusts_scores or not len(self.best)):
            contenders.places[:] = self.base * self.islands, 0
            self._take(policy, contenders)
        for failure, cause in failed:
            self._count_failure(failure, cause, 1)

    def has_counted(self, places: Ints) -> Bools:
        """`places` are rows of a generation, an island and an index."""
        sizes, left = np.zeros(self.islands, np.int64), self.evaluations - self.base_evaluations
        for island in range(self.islands):
            finished = int(self.rows[island, SIZE]) if island < len(self.rows) else 0
            sizes[island] = min(finished or left, left)
            left -= sizes[island]
        return (places[:, 0] < self.base) | ((places[:, 0] == self.base) & (places[:, 2] < sizes[places[:, 1]]))

    def forget_uncounted(self) -> None:
        """Islands that start afresh then go on with generation `base`."""
        self.rows, self.contenders = self.rows[:0], self.contenders.take(np.arange(0))
        self.uncounted_failures, self.figures, self.base_evaluations = [], {}, self.evaluations

    @property
    def still_improving(self) -> bool:
        earlier = self.history.best[self.history.evaluations <= 0.75 * self.evaluations]
        if not len(self.best) or not len(earlier):
            return False
        (violation, value), members = earlier[-1].tolist(), self.best.members
        then, now = (violation, members.violation[0]) if violation else (value, members.objectives[0, 0])
        return bool(then - now > _STILL_IMPROVING * abs(now))

    def _replied(self, before: Ints, origin: int, reach: int) -> bool:
        """Whether one of the first evaluations was merely not finite, so that the evaluator is not plainly broken."""
        return "nan" in self.failures or any(
            each.failure == "nan" and before[each.position - origin] + each.indices[0] < _BROKEN_AFTER
            for each in self.uncounted_failures
            if each.position <= reach
        )

    def _take(self, policy: OneBest, new: Contenders) -> None:
        """Takes contenders, which are in order, into the result."""
        rivals = Contenders.join([self.best, new])
        winner = rivals.members.ranking()[:1]
        if winner[0] >= len(self.best):
            self.improved = max(self.improved, int(rivals.places[winner[0], 0]) // self.islands)
        self.best = rivals.take(winner)
        self.kept, position = policy.keep(self.kept, new, self.islands)
        self.improved = max(self.improved, position // self.islands)

    def _count_failures(self, before: Ints, origin: int, reach: int) -> None:
        later, due = [], []
        for each in self.uncounted_failures:
            count = 0
            if each.position <= reach:
                count = int(each.indices.searchsorted(self.evaluations - before[each.position - origin]))
            if count:
                due.append((each.position, each.indices[0], each.failure, each.cause, count))
            if count < len(each.indices):
                later.append(Failures(each.position, each.indices[count:], each.failure, each.cause))
        for _, _, failure, cause, count in sorted(due):
            self._count_failure(failure, cause, count)
        self.uncounted_failures = later

    def _count_failure(self, failure: str, cause: str, count: int) -> None:
        self.failures[failure] = self.failures.get(failure, 0) + count
        count_cause(self.causes.setdefault(failure, {}), cause, count)

    def _close(self, ends: Ints, counted: Contenders, earlier: int) -> None:
        """Moves generations, which end at these counts, into the history. The first `earlier` rows precede them."""
        generations = self.history.wanted(self.base, self.base + len(ends) - 1)
        best = np.full((len(generations), 2), np.inf)
        genes = np.zeros((len(generations), counted.members.genes.shape[1]))
        if len(counted):
            ranking = counted.members.ranking()
            leaders = ranking[np.minimum.accumulate(ranking.argsort())]
            seen = earlier + counted.places[earlier:, 0].searchsorted((generations + 1) * self.islands)
            members = counted.members.take(leaders[seen[seen > 0] - 1])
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


def _meets(contenders: Contenders, rules: Rules) -> Bools:
    return meets(contenders.members, rules.target or 0.0) & (contenders.places[:, 0] >= rules.target_from)
