"""One run as the controller sees it: which islands may go on, and whether it has met its stop."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from math import inf

import numpy as np

from islands.engine.checkpoint import RunState
from islands.engine.delivery import Delivery
from islands.engine.plan import Plan
from islands.engine.progress import Rules
from islands.engine.quota import UNLIMITED, Quota
from islands.engine.tasks import EpochReport, EpochTask
from islands.spec.job import Stop

_LOOKAHEAD = 200_000  # positions that may wait for a slow island, which bounds the memory of the count
_GRACE_SECONDS = 0.25  # for epochs that end at `stop.seconds` to come back and be counted
_LOADING_SECONDS = 1.0  # a shorter wait for kernels is only their loading from the cache
_LEAST_GIVE_UP = 100


class Run:
    def __init__(self, plan: Plan, state: RunState) -> None:
        self._plan, self.state = plan, state
        self.count = len(state.islands)
        self.stop = plan.job.stop
        if finalists := state.finalists:
            self.stop = Stop.model_validate({"evaluations": finalists.evaluations, "seconds": finalists.seconds})
        self.busy: set[int] = set()
        self.started = state.seconds > 0
        self._topology = plan.topology(state.number, state.first_generation)
        self._migrates = self.count > 1 and self._topology.migrates
        limits = [finalists.evaluations] if finalists else [each.batch_limit for each in plan.algorithms]
        self._quota = Quota(0, 0, UNLIMITED, [0, *accumulate(limits)], plan.batch)
        for index, island in enumerate(state.islands):
            self._quota.finish(index, island.generation, island.evaluations)
        self._positions = np.array([self.position(index) for index in range(self.count)])
        self._compiling: defaultdict[int, float] = defaultdict(float)  # seconds, by the first island of a group
        self.recount()

    @property
    def slowest(self) -> int:
        """The island that the count is waiting for."""
        return int(self._positions.argmin())

    @property
    def compiling_seconds(self) -> float:
        return max(self._compiling.values(), default=0.0)

    def position(self, island: int) -> int:
        return self.state.islands[island].generation * self.count + island

    def allowed(self, island: int) -> int:
        """How many of an island's pending candidates may be evaluated."""
        snapshot = self.state.islands[island]
        return self._quota.grant(self.position(island), snapshot.sizes) - snapshot.scored

    def may_ask(self, island: int) -> bool:
        """Whether the quota has room beyond an island's pending candidates."""
        sizes = self.state.islands[island].sizes
        return self._quota.grant(self.position(island), [*sizes, 1]) > sum(sizes)

    def can_go(self, island: int) -> bool:
        snapshot = self.state.islands[island]
        if snapshot.exhausted or (len(self.state.progress.best) and self.seconds_left <= 0):
            return False
        if snapshot.sizes:
            return self.allowed(island) > 0
        round = self._migrates and self._topology.arriving(snapshot.generation)
        return self.may_ask(island) and (not round or self.state.mailbox.has_arrived(self._topology, round, island))

    def group(self, groups: int, held: set[int]) -> list[int]:
        """Idle islands, none of them `held`, to send to one worker if the run is cut into this many. Neighbours go
        together, since migrants between them need not pass through the controller."""
        held = held | self.busy
        for island in self._positions.argsort().tolist():
            if island not in held and self.can_go(island):
                part = island * groups // self.count
                members = range(-(-part * self.count // groups), -(-(part + 1) * self.count // groups))
                return [member for member in members if member not in held]
        return []

    def task(self, islands: list[int], seconds: float, delivery: Delivery, on_worker: bool) -> EpochTask:
        state = self.state
        self.busy.update(islands)
        self.started |= on_worker  # a step may first have to wait for its process
        snapshots = {island: state.islands[island] for island in islands}
        return EpochTask(
            run=state.number,
            finalists=state.finalists,
            first_generation=state.first_generation,
            islands={n: replace(each, population=None) if each.private else each for n, each in snapshots.items()},
            mailbox=state.mailbox.part(islands),
            unheard={island: list(state.unheard[island]) for island in islands if island in state.unheard},
            quota=replace(self._quota),
            delivery=delivery,
            target=self.rules.target,
            target_from=self.rules.target_from,
            stagnation=self.rules.stagnation,
            seconds=min(seconds, self.seconds_left),
            lead=self._lead(len(islands)) if on_worker else UNLIMITED,
            on_worker=on_worker,
        )

    def take_back(self, task: EpochTask, report: EpochReport) -> None:
        state = self.state
        if report.compiling > _LOADING_SECONDS and self.started:
            self._compiling[min(report.islands)] += report.compiling
        self.started = True
        state.mailbox.merge(report.mailbox)
        for island, heard in task.unheard.items():
            del state.unheard[island][: len(heard)]
        for island, new in report.islands.items():
            old, state.islands[island] = state.islands[island], new
            new.population = new.population or old.population
            self._quota.finish(island, new.generation - old.generation, new.evaluations - old.evaluations)
            self._positions[island] = self.position(island)
            state.mailbox.discard(self._topology, island, new.generation - (not new.sizes))
        state.progress.add(report.trace)
        self._count()

    def is_out_of_time(self, wait_for_answer: float) -> bool:
        """A run with no answer to give goes on past `stop.seconds` for up to `wait_for_answer`."""
        grace = _GRACE_SECONDS * bool(self.busy) if len(self.state.progress.best) else wait_for_answer
        return self.seconds_left + grace <= 0

    def recount(self) -> None:
        """Takes up a change to the run's budget or to what it has counted."""
        self.rules = self._rules()
        self._quota.evaluations = self.rules.evaluations - self.state.carried
        self._counted: tuple[int, int] | None = None
        self._count()

    @property
    def share_done(self) -> float:
        state, stop = self.state, self.stop
        if state.ended and state.ended != "failures":
            return 1.0
        shares = [state.progress.evaluations / self._budget if self._budget < UNLIMITED else 0.0]
        if stop.generations is not None:
            shares.append(state.progress.base / (stop.generations + 1))
        if stop.seconds is not None:
            shares.append(state.seconds / stop.seconds)
        return min(max(shares), 1.0)

    @property
    def _budget(self) -> int:
        stage = self.stop.convergence << self.state.extensions if self.stop.convergence else UNLIMITED
        return min(self.stop.evaluations or UNLIMITED, stage)

    @property
    def seconds_left(self) -> float:
        """Compiling is not charged, or a first job would spend all of its time on it and give a poor answer."""
        return inf if self.stop.seconds is None else self.stop.seconds + self.compiling_seconds - self.state.seconds

    def _lead(self, islands: int) -> int:
        """Half of what a group could run on the migrants that it has. A group that ran until it had to wait would
        leave its neighbours waiting meanwhile, and the workers would end up taking turns."""
        if not self._migrates or islands == self.count:
            return UNLIMITED
        return islands * self._topology.lead(islands) // 2

    def _count(self) -> None:
        state, rules, quota, progress = self.state, self.rules, self._quota, self.state.progress
        slowest = state.islands[self.slowest]
        reach = self.position(self.slowest), slowest.scored
        if reach != self._counted and not state.ended:
            self._counted = reach
            state.ended = progress.count(rules, *reach)
            if state.ended == "evaluations" and self._budget < (self.stop.evaluations or UNLIMITED):
                if progress.still_improving or progress.evaluations > rules.evaluations:
                    state.ended, state.extensions = None, state.extensions + 1
                    return self.recount()
                state.ended = "convergence"
        if slowest.exhausted and not state.ended:
            state.ended = "exhausted"
        quota.end = reach[0] + _LOOKAHEAD
        if rules.generations is not None:
            quota.end = min(quota.end, (rules.generations + 1) * self.count)
        if rules.target is not None:
            quota.end = min(quota.end, progress.first_at_target(rules) + 1)
        if rules.stagnation is not None:
            quota.stale = (progress.improved + rules.stagnation + 1) * self.count

    def _rules(self) -> Rules:
        plan, state, stop = self._plan, self.state, self.stop
        reserve = 0 if state.finalists else plan.policy.reserve(self._budget) + state.check_evaluations
        return Rules(
            policy=plan.policy,
            generations=stop.generations,
            evaluations=self._budget - reserve,
            target=None if state.finalists else plan.target,
            target_from=state.target_from * self.count,
            stagnation=stop.stagnation,
            give_up=stop.evaluations or max(plan.algorithms[0].context.horizon, _LEAST_GIVE_UP),
        )
