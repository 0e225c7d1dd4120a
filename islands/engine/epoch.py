"""The one loop: ask, score, tell and migrate, for a group of islands."""

import heapq
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from islands.algorithms.base import Algorithm, Demand
from islands.core.arrays import Floats, Ints, Rng
from islands.core.keys import candidate_keys
from islands.core.population import Population, Scored, join_scored
from islands.core.rng import stream
from islands.core.serialization import pack, stored, unpack
from islands.engine.calling import Caller
from islands.engine.plan import Plan, method_name
from islands.engine.recorder import Recorder, review
from islands.engine.reevaluation import SuccessiveHalving, name_finalists
from islands.engine.tasks import Batch, EpochReport, EpochTask, IslandSnapshot
from islands.evaluators.outcomes import Outcomes

_TURN_SECONDS = 0.002  # long enough to keep an island in the processor's cache, short enough to keep a group abreast
_SHORTEST_LEAD_SECONDS = 0.02
_NONE = np.empty(0, np.int64)


@stored("island")
@dataclass(slots=True)
class _Private:
    """The part of an island that only an epoch reads."""

    rng: Rng
    state: Any  # the method's
    best: Floats  # the violation and objective of the best that it has evaluated or been sent
    front: Floats  # objectives only: a filter for what is worth reporting
    asked: int = 0
    immigrants: int = 0
    declined: bool = False  # the method gave no candidates, and has heard nothing since
    # The scores of the oldest open generation so far, and how many of those parts the method has been told.
    ids: list[Ints] = field(default_factory=list)
    parts: list[Scored] = field(default_factory=list)
    told: int = 0


class Epoch:
    """Carries out one `EpochTask`."""

    def __init__(self, plan: Plan, task: EpochTask, caller: Caller | None) -> None:
        self.plan, self.task, self.caller = plan, task, caller
        self.algorithms: list[Algorithm] = plan.algorithms
        if task.finalists:
            self.algorithms = [SuccessiveHalving(plan.algorithms[0].context, task.finalists.evaluations)]
        self.topology = plan.topology(task.run, task.first_generation)
        self.recorder = Recorder(plan.reported_width(task.finalists is not None), len(plan.problem.objectives))
        self.improved = np.empty(max(algorithm.batch_limit for algorithm in self.algorithms), np.int64)
        self.salt = stream(plan.seed)[0]

    def run(self) -> EpochReport:
        islands = {index: _Island(self, index, snapshot) for index, snapshot in self.task.islands.items()}
        began, quota = perf_counter(), self.task.quota
        deadline, lead_end = began + self.task.seconds, quota.finished + self.task.lead
        ready = sorted((island.snapshot.generation, index) for index, island in islands.items())
        blocked: list[tuple[int, int]] = []
        moved = False
        while ready:
            index = heapq.heappop(ready)[1]
            snapshot = islands[index].snapshot
            before = snapshot.generation, snapshot.scored
            snapshot.waiting = not islands[index].take_turn(min(perf_counter() + _TURN_SECONDS, deadline))
            if snapshot.waiting:
                blocked.append((snapshot.generation, index))
            else:
                heapq.heappush(ready, (snapshot.generation, index))
            moved = moved or before != (snapshot.generation, snapshot.scored)
            if quota.finished >= lead_end:
                deadline = min(deadline, began + _SHORTEST_LEAD_SECONDS)
            if moved and (perf_counter() >= deadline or self.recorder.full or (self.caller and self.caller.log.paid)):
                break
            if moved and not ready:  # what moved may have sent migrants, or left quota unspent
                ready, blocked, moved = sorted(blocked), [], False
        snapshots = {index: island.put_away() for index, island in islands.items()}
        trace = self.recorder.trace(self.plan.policy.needs_only_leaders)
        return EpochReport(snapshots, self.task.mailbox, trace, self.caller.log.report() if self.caller else None)


class _Island:
    """One island, for the length of an epoch."""

    def __init__(self, epoch: Epoch, index: int, snapshot: IslandSnapshot) -> None:
        self._epoch, self._task, self._index = epoch, epoch.task, index
        self._problem, self._policy = epoch.plan.problem, epoch.plan.policy
        self._algorithm, self._count = epoch.algorithms[index], len(epoch.algorithms)
        self._migrates = self._count > 1 and epoch.topology.migrates
        self._names_finalists = not (self._policy.trusts_scores or epoch.task.finalists)
        self._arrived = dict(epoch.task.outcomes.get(index, {}))
        self.snapshot = replace(snapshot, sizes=list(snapshot.sizes), pending=list(snapshot.pending), waiting=False)
        self._private: _Private = unpack(snapshot.private) if snapshot.private else self._start()
        for results in epoch.task.unheard.get(index, ()):
            self._accept(results)

    def take_turn(self, until: float) -> bool:
        """Runs generations until the time given. False if the island has to wait for something."""
        snapshot, demand = self.snapshot, self._task.delivery.serial_demand(self._algorithm)
        while True:
            position = snapshot.generation * self._count + self._index
            if demand is None:
                self._ask_ahead(position)
            elif not (snapshot.sizes or self._private.declined) and (room := self._task.quota.room(position)) > 0:
                if (genes := self._ask(demand)) is None:
                    return False
                if len(genes) <= room and not self._problem.has_evaluator:  # a generation may take only microseconds
                    self._run_formulas(position, genes)
                    if perf_counter() >= until:
                        return True
                    continue
                self._add_pending(genes)
            if not (snapshot.pending and self._deliver(position)):
                return False
            if perf_counter() >= until:
                return True

    def put_away(self) -> IslandSnapshot:
        snapshot = self.snapshot
        snapshot.private, snapshot.method = pack(self._private), method_name(self._algorithm)
        snapshot.pending = [replace(batch, genes=batch.genes.copy()) for batch in snapshot.pending]
        if snapshot.generation > self._task.first_generation and not self._task.finalists:
            members = self._algorithm.population(self._private.state)
            snapshot.population = pack(Population(members.genes, members.objectives, members.violation))
        return snapshot

    def _start(self) -> _Private:
        plan, task = self._epoch.plan, self._task
        path = [task.run, self._index, task.finalists is not None]
        initial = task.finalists.finalists if task.finalists else plan.initial[self._index :: self._count]
        if self.snapshot.population:  # it takes over from a method whose state can no longer be read
            members: Population = unpack(self.snapshot.population)
            initial = members.genes[members.ranking()[: self._algorithm.size * plan.layout.fixed_size]]
            path.append(task.first_generation)
        rng = stream(plan.seed, *path)
        state = self._algorithm.start(initial.copy(), rng)
        return _Private(rng, state, np.full(2, np.inf), np.empty((0, len(self._problem.objectives))))

    def _ask_ahead(self, position: int) -> None:
        """Asks for all that may be out at once."""
        snapshot, private, delivery, quota = self.snapshot, self._private, self._task.delivery, self._task.quota
        if delivery.on_arrival and self._arrived:  # it hears all that it can before it asks
            return
        while not private.declined:
            untold = sum(snapshot.sizes) - snapshot.scored * delivery.on_arrival
            if not (demand := delivery.demand(self._algorithm, private.state, untold)):
                return
            if delivery.on_arrival or not untold:  # on a fixed lag, a stop must not change the order of asks and tells
                room = quota.grant(position, [*snapshot.sizes, demand.most]) - sum(snapshot.sizes)
                if room <= 0:
                    return
                if delivery.on_arrival:
                    demand = Demand(room, room, demand.parallelism)
            if snapshot.pending:  # the method may write its next candidates over these
                snapshot.pending[-1] = replace(snapshot.pending[-1], genes=snapshot.pending[-1].genes.copy())
            if (genes := self._ask(demand)) is not None:
                self._add_pending(genes)

    def _ask(self, demand: Demand) -> Floats | None:
        """None if the method has none now, or migrants that are due have not arrived."""
        private = self._private
        if self._migrates and not self._take_in():
            return None
        genes = self._algorithm.ask(private.state, demand, private.rng)
        if 0 < len(genes) <= demand.most:
            return genes
        if len(genes):
            raise RuntimeError(f"{type(self._algorithm).__name__} gave {len(genes)} candidates for {demand.most}")
        private.declined, self.snapshot.exhausted = True, not self.snapshot.sizes
        return None

    def _run_formulas(self, position: int, genes: Floats) -> None:
        private, scored = self._private, self._problem.score(genes, None)
        mean = self._record(position, scored, None)
        ids, private.asked = np.arange(private.asked, private.asked + len(genes)), private.asked + len(genes)
        self._algorithm.tell(private.state, ids, scored, private.rng)
        self._close_generation(position, len(genes), mean)

    def _add_pending(self, genes: Floats) -> None:
        snapshot, sizes, delivery = self.snapshot, self.snapshot.sizes, self._task.delivery
        # As results arrive, candidates are asked for one by one, and a generation is about a round of them.
        if not (delivery.on_arrival and sizes and sizes[-1] < delivery.parallelism):
            sizes.append(0)
        snapshot.pending.append(self._batch(genes, snapshot.generation + len(sizes) - 1, sizes[-1]))
        sizes[-1] += len(genes)

    def _batch(self, genes: Floats, generation: int, start: int) -> Batch:
        private, task = self._private, self._task
        ids = np.arange(private.asked, private.asked + len(genes))
        private.asked += len(genes)
        if not self._problem.has_evaluator:
            return Batch(ids, genes, _NONE, _NONE, generation)
        salt = self._epoch.salt
        if self._problem.noisy:  # each sample is a call of its own
            sample = task.run, self._index, task.finalists.number if task.finalists else 0, generation
            salt = stream(self._epoch.plan.seed, *sample, *[start] * (start > 0))[0]
        keys = candidate_keys(self._problem.values(genes), salt, self._problem.noisy)
        return Batch(ids, genes, keys, np.arange(start, start + len(genes)), generation)

    def _take_in(self) -> bool:
        """False if migrants that are due have not arrived."""
        topology, mailbox, size = self._epoch.topology, self._task.mailbox, self._algorithm.size
        if not (round := topology.arriving(self.snapshot.generation)):
            return True
        if not mailbox.has_arrived(topology, round, self._index):
            return False
        if groups := [group for group in mailbox.collect(round, self._index) if len(group)]:
            scored = [group for group in groups if isinstance(group, Scored)]
            migrants = join_scored(scored) if len(scored) == len(groups) else Population.join(groups)
            if len(migrants) > size:
                migrants = migrants.take(migrants.ranking()[:size])
            self._private.immigrants += len(migrants)
            self._accept(migrants)
        return True

    def _accept(self, results: Population) -> None:
        private = self._private
        review(results.objectives, results.violation, private.best, np.empty(len(results), np.int64))
        self._algorithm.accept(private.state, results, private.rng)

    def _deliver(self, position: int) -> bool:
        """Scores the next results of the oldest open generation. False if there are none to be had."""
        snapshot, private = self.snapshot, self._private
        size, start = snapshot.sizes[0], snapshot.scored
        most = self._task.quota.grant(position, snapshot.sizes[:1]) - start
        if most <= 0 or not (taken := self._take(most)):
            return False
        batch, outcomes = taken
        if outcomes is not None:  # scoring marks replies that do not fit, and those that are stored must stay whole
            outcomes = Outcomes(outcomes.columns, outcomes.seconds, dict(outcomes.failed))
        scored = self._problem.score(batch.genes, outcomes)
        mean = self._record(position, scored, outcomes)
        if len(batch.ids) == size:
            self._algorithm.tell(private.state, batch.ids, scored, private.rng)
        else:
            snapshot.scored += len(batch.ids)
            private.ids.append(batch.ids)
            private.parts.append(scored.take(np.arange(len(batch.ids))))
            if snapshot.scored < size and not self._task.delivery.on_arrival:
                return True
            ids, untold = np.concatenate(private.ids[private.told :]), join_scored(private.parts[private.told :])
            self._algorithm.tell(private.state, np.sort(ids), untold.take(ids.argsort()), private.rng)
            private.told = len(private.parts)
            if snapshot.scored == size:
                whole = Population.join(private.parts)
                mean = review(whole.objectives, whole.violation, np.zeros(2), np.empty(size, np.int64))[2]
                private.ids, private.parts, private.told, snapshot.scored = [], [], 0, 0
        private.declined = False
        if not snapshot.scored:
            self._close_generation(position, snapshot.sizes.pop(0), mean)
        return True

    def _take(self, most: int) -> tuple[Batch, Outcomes | None] | None:
        """Removes up to this many pending candidates that can be scored now, and gives them with their outcomes."""
        pending, caller = self.snapshot.pending, self._epoch.caller
        batch, outcomes = pending[0], None
        if self._problem.has_evaluator and caller is None:
            return self._take_arrived(most)
        if most < len(batch.ids):
            batch = batch.take(slice(most))
        if caller is not None:
            if caller.log.paid:  # the controller stores those before anything else is spent
                return None
            outcomes = caller.call(self._task.run, self._index, batch, self._problem.values(batch.genes))
            if len(outcomes) < len(batch.ids):
                batch = batch.take(slice(len(outcomes)))
        pending[:1] = [] if batch is pending[0] else [pending[0].take(slice(len(batch.ids), None))]
        return batch, outcomes

    def _take_arrived(self, most: int) -> tuple[Batch, Outcomes] | None:
        pending, on_arrival = self.snapshot.pending, self._task.delivery.on_arrival
        for place, batch in enumerate(pending if on_arrival and self._arrived else pending[:1]):
            arrived = [id in self._arrived for id in batch.ids.tolist()]
            if any(arrived if on_arrival else arrived[:1]):
                rows = np.flatnonzero(arrived if on_arrival else np.logical_and.accumulate(arrived))[:most]
                rest = batch.take(np.delete(np.arange(len(batch)), rows))
                pending[place : place + 1] = [rest] if len(rest) else []
                return batch.take(rows), Outcomes.of([self._arrived.pop(id) for id in batch.ids[rows].tolist()])
        return None

    def _record(self, position: int, scored: Scored, outcomes: Outcomes | None) -> float:
        """Notes failures and the candidates that may belong in the result, and returns the mean objective."""
        private, recorder, start = self._private, self._epoch.recorder, self.snapshot.scored
        improved, failed, mean = review(scored.objectives, scored.violation, private.best, self._epoch.improved)
        if failed:
            recorder.note_failures(position, start, scored.violation, outcomes)
        if improved or not self._policy.needs_only_leaders:
            first = not self.snapshot.generation or self._task.finalists is not None
            rows, private.front = self._policy.contenders(private.front, scored, self._epoch.improved[:improved], first)
            for row in rows.tolist():
                recorder.note(position, start + row, scored, row, outcomes)
            if len(rows):
                self._anticipate_stops(position)
        return mean

    def _anticipate_stops(self, position: int) -> None:
        """Guesses at the stops that only the controller can judge, to spend little beyond them."""
        task, best = self._task, self._private.best
        if task.target is not None and position >= task.target_from and best[0] == 0 and best[1] <= task.target:
            task.quota.end = min(task.quota.end, position + 1)
        if task.stagnation is not None:
            task.quota.stale = max(task.quota.stale, (self.snapshot.generation + task.stagnation + 1) * self._count)

    def _close_generation(self, position: int, size: int, mean: float) -> None:
        snapshot, private, algorithm, epoch = self.snapshot, self._private, self._algorithm, self._epoch
        if self._names_finalists and snapshot.generation:
            finalists = name_finalists(algorithm, private.state)
            private.best[:] = np.inf
            review(finalists.objectives, finalists.violation, private.best, np.empty(len(finalists), np.int64))
            for row in np.flatnonzero(finalists.violation < np.inf).tolist():
                epoch.recorder.note(position, size - 1, finalists, row, None)
            self._anticipate_stops(position)
        epoch.recorder.rows += (position, size, *private.best.tolist(), mean, private.immigrants)
        if epoch.plan.job.watch and not self._task.finalists:
            epoch.recorder.figures[position] = algorithm.figures(private.state)
        if self._migrates and (round := epoch.topology.departing(snapshot.generation)):
            migrants = algorithm.emigrants(private.state, epoch.plan.layout.migrants)
            self._task.mailbox.send(epoch.topology, round, self._index, migrants)
        self._task.quota.finish(self._index, 1, size)
        snapshot.evaluations += size
        snapshot.generation += 1
