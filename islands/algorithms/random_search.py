"""Pure random search (Brooks, 1958), the baseline for comparisons."""

from dataclasses import dataclass
from typing import Any

from islands.algorithms.base import Context, Demand, IslandLayout
from islands.algorithms.evolutionary.pareto.survival import best_first
from islands.algorithms.overlapping import Overlapping
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.problems.base import Problem

_SIZE, _FORMULA_SIZE = 16, 256  # a batch of formulas must be long enough to hide the time spent in Python


@stored("random")
@dataclass(slots=True)
class Kept:
    best: Population


class RandomSearch(Overlapping[Kept]):
    """Draws every candidate uniformly, whatever came before. It shows what a search gains over chance."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.batch_limit = max(self.size, context.parallelism or 1)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        if problem.has_evaluator:
            return IslandLayout(count=1, size=_SIZE, interval=10, migrants=0, fixed_size=False)
        return IslandLayout(count=parallelism or 1, size=_FORMULA_SIZE, interval=10, migrants=0)

    def begin(self, rng: Rng) -> Kept:
        return Kept(Population.empty(self.space.width, len(self.problem.objectives)))

    def propose(self, state: Kept, count: int, demand: Demand, rng: Rng) -> tuple[Floats, None]:
        return sample(self.space, count, rng), None

    def update(self, state: Kept, notes: None, scored: Scored, rng: Rng) -> None:
        self.immigrate(state, scored, rng)

    def immigrate(self, state: Kept, results: Population, rng: Rng) -> None:
        known = Population.join([state.best, results])
        state.best = known.take(best_first(known, self.size))

    def members(self, state: Kept) -> Population:
        return state.best
