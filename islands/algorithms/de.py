"""`de`: a portfolio of one member."""

from dataclasses import replace
from typing import Any

from islands.algorithms.base import Algorithm, Demand, IslandLayout, record_of
from islands.algorithms.numeric.lshade import LShade, Shade
from islands.algorithms.numeric.member import require_numeric
from islands.algorithms.portfolio import Member, Portfolio
from islands.core.arrays import Rng
from islands.problems.base import Problem

# The default population. The paper has 18 for each gene; the rest is tuned on BBOB.
_MEMBERS_A_GENE, _USUAL_MEMBERS, _FEWEST_MEMBERS = 18, (180, 1_000), 16
_GENERATIONS = 400  # that the budget should give it
_GENES = 2**20
_SHRINKING, _ISLAND_SHRINKING = 8, 2


class _WholeBudget(LShade):
    def next_run(self, demand: Demand, rng: Rng) -> Shade:
        record, size = record_of(demand), max(self.size, demand.parallelism)
        last_size = size // (_ISLAND_SHRINKING if self.context.layout.count > 1 else _SHRINKING)
        if not self.context.layout.fixed_size:
            last_size = max(last_size, demand.parallelism)
        run = Shade.begin(self.box, size, last_size, self.remaining(record), self.problem.noisy, rng)
        if record.spent <= size:  # the first run, so these are the initial rows
            initial = [*record.results.genes, *record.pending][:size]
            run.members.genes[: len(initial)] = initial or self.nobody.genes
        return run

    def state_bytes(self) -> int:
        return 2 * 8 * self.size * (self.box.width + 4)


class De(Portfolio):
    """L-SHADE (Tanabe and Fukunaga, 2014): F and CR follow what succeeded, and the population shrinks as the horizon
    nears. A population that converges early, or outlives the horizon, starts afresh."""

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        require_numeric("de", problem)
        return cls

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        width, layout = problem.space.width, super().layout(settings, problem, horizon, parallelism)
        size = min(max(_MEMBERS_A_GENE * width, _USUAL_MEMBERS[0]), _USUAL_MEMBERS[1], _GENES // width)
        return replace(layout, size=max(min(size, horizon // layout.count // _GENERATIONS), _FEWEST_MEMBERS))

    def choose_members(self) -> list[Member]:
        return [Member(_WholeBudget(self.settings, self.context), supplies_population=True)]

    def usual_parallelism(self) -> int:
        return self.size // 2 if self.costly else 1
