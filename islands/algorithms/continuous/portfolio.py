"""What `auto` runs for one objective over real and whole numbers. docs/auto.md gives the reasons."""

from dataclasses import dataclass, field
from math import inf, sqrt
from typing import Any, Literal

from islands.algorithms.base import Context, IslandLayout
from islands.algorithms.continuous import coordinates, descent, surrogate
from islands.algorithms.continuous.cma import Cma, usual_size
from islands.algorithms.continuous.coordinates import Coordinates
from islands.algorithms.continuous.descent import Descent
from islands.algorithms.continuous.relay import Given, Relay, RelayState, island_layout
from islands.algorithms.continuous.searcher import Searcher, standing
from islands.algorithms.continuous.shade import Shade
from islands.algorithms.continuous.survey import Survey
from islands.core.arrays import Floats, Rng
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.problems.base import Problem

Tactic = Literal["survey", "lines", "descent", "polish", "restart", "shift", "first", "wide", "near", "de"]

# A settled job does not say whether its size was chosen or left out, so the default is one that few would choose.
NOMINAL_SIZE = 23

# Each tactic's claim on the budget, by the kind of landscape.
_SHARES: dict[str, dict[Tactic, float]] = {
    "smooth": {"restart": 3, "wide": 2, "near": 1, "de": 1, "lines": 0.3},
    "rugged": {"restart": 0.05, "wide": 6, "near": 4, "de": 0.5, "lines": 0.2},
    "with whole numbers": {"restart": 0.3, "shift": 2, "wide": 3, "near": 3, "de": 2, "lines": 0.3},
}
# Evaluations for each gene that a tactic counts as spent from the start, so that the cheap ones go first.
_HANDICAPS: dict[Tactic, float] = {"shift": 5, "restart": 10, "lines": 20, "near": 50, "wide": 100, "de": 300}
_FEWEST_STEPS = 8  # that the budget must allow a method which spends an evaluation on each gene at each step


@stored("portfolio")
@dataclass(slots=True)
class Schedule:
    queue: list[Tactic]  # these come next, whatever their record
    wide_size: float
    shares: dict[Tactic, float] = field(default_factory=dict)
    spent: dict[Tactic, float] = field(default_factory=dict)
    rugged: bool = False
    separable: bool = False
    tactic: Tactic = "survey"
    started: int = 0  # the evaluations and generations before the present run, and the best then
    started_generation: int = 0
    violation: float = inf
    value: float = inf


class Portfolio(Relay):
    """Opens with the methods that finish easy problems soonest, then shares the budget among restarts of all kinds."""

    def __init__(self, settings: Any, context: Context) -> None:
        layout = context.layout
        super().__init__(settings, context, steady=(layout.count, layout.size) != (1, NOMINAL_SIZE))
        box, problem, affordable = self.box, self.problem, self.share // _FEWEST_STEPS
        widest = descent.WIDEST_CONSTRAINED if problem.constrained else descent.WIDEST
        self.can_descend = 0 < len(box.reals) <= min(widest, affordable)
        self.can_sweep = box.width <= min(coordinates.WIDEST, affordable) and not problem.constrained
        can_model = problem.has_evaluator and not problem.constrained
        self.model_terms = surrogate.affordable_terms(box.width, context.horizon) if can_model else 0
        # Rows to try at once where one at a time would save evaluations. For a formula, time matters more.
        self.grain = self.size if self.steady else 1 if problem.has_evaluator else 3

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return island_layout(NOMINAL_SIZE, parallelism)

    def new_schedule(self) -> Schedule:
        """Islands open in different ways, since each may get only a few generations."""
        openings: list[list[Tactic]] = [[], ["first"], ["descent"], ["lines"]]
        opening = openings[self.context.island % len(openings)]
        return Schedule([*filter(self._allows, opening), "survey"], float(usual_size(self.box.width)))

    def next_searcher(self, state: RelayState, rng: Rng) -> Searcher:
        if self.problem.noisy:
            return self.next_under_noise(state, 0.2, None, rng)
        schedule: Schedule = state.schedule
        if isinstance(state.searcher, Survey):
            self._plan(schedule, state.searcher)
        elif state.searcher is not None and not isinstance(state.searcher, Given):
            self._review(state, schedule)
        if schedule.queue:
            schedule.tactic = schedule.queue.pop(0)
        else:
            schedule.tactic = min(schedule.shares, key=lambda tactic: schedule.spent[tactic] / schedule.shares[tactic])
        schedule.started, schedule.started_generation = state.used, state.generations
        if len(state.best):
            schedule.violation, schedule.value = standing(state.best)
        return self._begin(state, schedule, rng)

    def _allows(self, tactic: Tactic) -> bool:
        if tactic in ("descent", "polish", "restart", "shift"):
            return self.can_descend
        return self.can_sweep or tactic != "lines"

    def _plan(self, schedule: Schedule, survey: Survey) -> None:
        schedule.rugged, schedule.separable = survey.rugged, survey.separable
        landscape = "with whole numbers" if self.box.has_whole else "rugged" if survey.rugged else "smooth"
        opening: list[Tactic] = ["lines"] if survey.separable else []
        opening += ["descent", "restart", "restart", "first"] if landscape == "smooth" else ["first"]
        schedule.queue += filter(self._allows, opening)
        schedule.shares = {tactic: share for tactic, share in _SHARES[landscape].items() if self._allows(tactic)}
        schedule.spent = {tactic: _HANDICAPS[tactic] * self.box.width for tactic in schedule.shares}

    def _review(self, state: RelayState, schedule: Schedule) -> None:
        """Charges the run that has ended to its tactic. One that found a new best is let off half of its debt."""
        assert state.run_best is not None
        tactic, (violation, value) = schedule.tactic, standing(state.run_best)
        improved = (violation, value + 1e-11 * abs(value)) < (schedule.violation, schedule.value)
        if tactic in schedule.spent:
            overhead = (state.generations - schedule.started_generation) * self._pace(state)
            schedule.spent[tactic] += max(state.used - schedule.started, overhead)
            schedule.spent[tactic] *= 0.5 if improved else 1
        promising = violation < inf and (improved or self.problem.constrained)
        if promising and self.can_descend and not isinstance(state.searcher, Descent):
            schedule.queue.insert(0, "polish")

    def _begin(self, state: RelayState, schedule: Schedule, rng: Rng) -> Searcher:
        box, rival, pace = self.box, self.rival(state), self._pace(state)
        least = max(usual_size(box.width), pace)
        affordable = self.remaining(state) / (36 * sqrt(box.width))  # the population that converges as the budget ends
        match schedule.tactic:
            case "survey":
                return Survey(self.origin(state, rng))
            case "lines":
                return Coordinates.begin(box, self.origin(state, rng), 60 if schedule.separable else 30)
            case "descent":
                return Descent(self.origin(state, rng), self.grain)
            case "polish":
                assert state.run_best is not None
                return Descent(state.run_best.genes[0].copy(), self.grain)
            case "restart":
                return Descent(box.sample(1, rng)[0], self.grain, rival)
            case "shift":
                return Descent(box.nudge(self.origin(state, rng), rng), self.grain, rival)
            case "de":
                budget = max(self.remaining(state) // 3, 100 * box.width)
                size = min(max(20, 2 * pace, budget // 250), self.largest)
                return Shade.begin(box, size, max(self.grain, pace), budget, False, rng)
            case "first":
                schedule.wide_size = min(max(1.5 * least, affordable / 8), 4.0 * least) if schedule.rugged else least
                cma = self._cma(self.origin(state, rng), 0.15, schedule.wide_size)
                cma.follows = True
            case "wide":
                grown = min(4.0 * schedule.wide_size, self.largest)
                schedule.wide_size = max(least, affordable if grown > affordable / 2 else grown)
                sigma = 0.1 * 2 ** generator(rng).random() ** 2
                cma = self._cma(box.sample(1, rng, 0.6)[0], sigma, schedule.wide_size)
                cma.progress.rival = rival
            case "near":
                reach, growth = generator(rng).random(2).tolist()
                crowd = max(least, min(2 * least * 4**growth, affordable))
                cma = self._cma(self.origin(state, rng), 0.1 * 0.05**reach, crowd)
                cma.progress.rival, cma.progress.depth = rival, 1e-3
        if self.problem.constrained and self.can_descend:
            # CMA-ES crawls along a curved boundary that the polish follows at once, so long runs must wait their turn.
            cma.lifetime = max(20 + 10 * box.width, state.used // (2 * cma.size))
        return surrogate.ModelledCma.begin(cma, self.model_terms, self.grain) if self.model_terms else cma

    def _cma(self, mean: Floats, sigma: float, size: float) -> Cma:
        return Cma.begin(self.box, mean, sigma, self.fitted(size))

    def _pace(self, state: RelayState) -> int:
        """The batch that is worth a generation's overhead. It grows, since only cheap jobs ever run for long."""
        return min(state.used // (500 * self.box.width), self.largest // 8)
