"""One run as the controller sees it: packed islands, migrants in transit, and the ledger."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from islands.core.serialization import stored
from islands.engine.budget import UNLIMITED, Budget
from islands.engine.finale import finale_share
from islands.engine.ledger import Ledger, Rules
from islands.engine.migration import Post
from islands.engine.plan import Plan
from islands.engine.tasks import Advance, Finale, Report, Seat
from islands.spec.job import Stop

_LOOKAHEAD = 200_000  # positions that may wait for a slow island, which bounds the ledger's memory
_GRACE_SECONDS = 0.25  # for epochs that end at `stop.seconds` to come back and be counted
_LOADING_SECONDS = 1.0  # a shorter wait for kernels is only their loading from the cache
_GIVE_UP_CALLS = 100
_GIVE_UP_FORMULAS = 10_000


@stored("run")
@dataclass(slots=True)
class RunState:
    number: int
    finale: Finale | None
    seats: list[Seat]
    post: Post
    ledger: Ledger
    seconds: float = 0.0
    ended: str | None = None  # the key of `stop` that was met, or "failures"

    @staticmethod
    def new(plan: Plan, number: int, finale: Finale | None = None) -> "RunState":
        count = 1 if finale else plan.layout.count
        ledger = Ledger.empty(plan.job.runs, count, plan.noted_width(finale is not None), len(plan.problem.objectives))
        return RunState(number, finale, [Seat() for _ in range(count)], Post({}), ledger)


class Run:
    def __init__(self, plan: Plan, state: RunState) -> None:
        self.state = state
        self.count = len(state.seats)
        self.stop = Stop.model_validate({"evaluations": state.finale.evaluations}) if state.finale else plan.job.stop
        self.rules = _rules(plan, self.stop, state.finale is not None)
        self.busy: set[int] = set()
        self.started = state.seconds > 0
        self._routes = plan.routes(state.number)
        self._migrates = self.count > 1 and plan.layout.migrants > 0 and plan.job.islands.topology != "none"
        limits = [state.finale.evaluations] if state.finale else [each.batch_limit for each in plan.algorithms]
        self.budget = Budget(self.rules.evaluations, 0, UNLIMITED, [0, *accumulate(limits)], plan.batch)
        for island, seat in enumerate(state.seats):
            self.budget.finish(island, seat.generation, seat.evaluations)
        self._positions = np.array([seat.generation * self.count + n for n, seat in enumerate(state.seats)])
        self._compiling: defaultdict[int, float] = defaultdict(float)  # seconds, by the first island of a group
        self._counted: tuple[int, int] | None = None
        self._count()

    @property
    def hindmost(self) -> int:
        """The island that the count is waiting for."""
        return int(self._positions.argmin())

    def position(self, island: int) -> int:
        return self.state.seats[island].generation * self.count + island

    def granted(self, island: int) -> int:
        """How many candidates of the generation that an island has asked for may be evaluated."""
        return self.budget.grant(self.position(island), self.state.seats[island].asked)

    def can_go(self, island: int) -> bool:
        seat = self.state.seats[island]
        if self._overtime() >= 0:
            return False
        if seat.asked:
            return self.granted(island) > seat.scored
        if not self.budget.grant(self.position(island), 1):
            return False
        wave = self._migrates and self._routes.arriving(seat.generation)
        return not wave or self.state.post.has_arrived(self._routes, wave, island)

    def group(self, groups: int) -> list[int]:
        """Idle islands to send to one worker, if the run is cut into this many. Neighbours go together, since
        migrants between them need not pass through the controller."""
        for island in self._positions.argsort().tolist():
            if island not in self.busy and self.can_go(island):
                part = island * groups // self.count
                members = range(-(-part * self.count // groups), -(-(part + 1) * self.count // groups))
                return [member for member in members if member not in self.busy]
        return []

    def lend(self, islands: list[int], seconds: float, on_worker: bool) -> Advance:
        state = self.state
        self.busy.update(islands)
        self.started = True
        if self.stop.seconds is not None:
            seconds = min(seconds, self._seconds_left())
        return Advance(
            run=state.number,
            finale=state.finale,
            seats={island: state.seats[island] for island in islands},
            post=state.post.part(islands),
            budget=replace(self.budget),
            target=self.rules.target,
            stagnation=self.rules.stagnation,
            seconds=seconds,
            stint=self._stint(len(islands)) if on_worker else UNLIMITED,
            on_worker=on_worker,
            may_ask=True,
            outcomes={},
            known=None,
        )

    def _stint(self, islands: int) -> int:
        """Half of what a group could run on the migrants that it has. A group that ran until it had to wait would
        leave its neighbours waiting meanwhile, and the workers would end up taking turns."""
        if not self._migrates or islands == self.count:
            return UNLIMITED
        return islands * self._routes.lead(islands) // 2

    def take_back(self, report: Report) -> None:
        state = self.state
        self.busy.difference_update(report.seats)
        if report.compiling > _LOADING_SECONDS:
            self._compiling[min(report.seats)] += report.compiling
        state.post.merge(report.post)
        for island, seat in report.seats.items():
            old, state.seats[island] = state.seats[island], seat
            self.budget.finish(island, seat.generation - old.generation, seat.evaluations - old.evaluations)
            self._positions[island] = self.position(island)
            state.post.discard(self._routes, island, seat.generation - (not seat.asked))
        state.ledger.add(report.trace)
        self._count()

    def pass_time(self, seconds: float) -> None:
        if self.started and not self.state.ended:
            self.state.seconds += seconds
            if self._overtime() >= (_GRACE_SECONDS if self.busy else 0):
                self.state.ended = "seconds"

    def _overtime(self) -> float:
        """Negative within `stop.seconds`, and also while there is no answer to give, as when kernels are compiling."""
        if self.stop.seconds is None or not len(self.state.ledger.best):
            return -1.0
        return -self._seconds_left()

    def _seconds_left(self) -> float:
        """Compiling is not charged, or a first job would spend all of its time on it and give a poor answer."""
        assert self.stop.seconds is not None
        return self.stop.seconds + max(self._compiling.values(), default=0.0) - self.state.seconds

    @property
    def progress(self) -> float:
        state, stop = self.state, self.stop
        if state.ended and state.ended != "failures":
            return 1.0
        shares = [state.ledger.evaluations / stop.evaluations if stop.evaluations else 0.0]
        if stop.generations is not None:
            shares.append(state.ledger.base / (stop.generations + 1))
        if stop.seconds is not None:
            shares.append(state.seconds / stop.seconds)
        return min(max(shares), 1.0)

    def _count(self) -> None:
        ledger, rules, budget = self.state.ledger, self.rules, self.budget
        island = self.hindmost
        reach = self.position(island), self.state.seats[island].scored
        if reach != self._counted and not self.state.ended:
            self._counted = reach
            self.state.ended = ledger.count(rules, *reach)
        budget.end = reach[0] + _LOOKAHEAD
        if rules.generations is not None:
            budget.end = min(budget.end, (rules.generations + 1) * self.count)
        if rules.target is not None:
            budget.end = min(budget.end, ledger.first_at_target(rules.target) + 1)
        if rules.stagnation is not None:
            budget.stale = (ledger.improved + rules.stagnation + 1) * self.count


def _rules(plan: Plan, stop: Stop, is_finale: bool) -> Rules:
    problem = plan.problem
    uncertain = problem.noisy or problem.match
    evaluations = stop.evaluations or UNLIMITED
    if uncertain and not is_finale:
        evaluations -= finale_share(evaluations)
    return Rules(
        generations=stop.generations,
        evaluations=evaluations,
        target=None if stop.target is None else stop.target * problem.objectives[0].sign,
        stagnation=stop.stagnation,
        give_up=_GIVE_UP_CALLS if problem.has_evaluator else _GIVE_UP_FORMULAS,
        keeps_front=len(problem.objectives) > 1 and not uncertain,
        keeps_finalists=uncertain,
    )
