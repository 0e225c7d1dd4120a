"""`auto` for one objective over bits, choices or permutations, with or without numbers. docs/discrete.md says why."""

from math import inf, isqrt
from typing import Any

from islands.algorithms.base import IslandLayout
from islands.algorithms.local import gomea
from islands.algorithms.local.annealing import Annealing
from islands.algorithms.local.basin_hopping import BasinHopping
from islands.algorithms.local.gomea import Gomea
from islands.algorithms.local.mixed_lshade import MixedLShade
from islands.algorithms.portfolio import Member, Portfolio
from islands.algorithms.surrogate.members import bayesian_members
from islands.algorithms.surrogate.trust_region import TrustRegion
from islands.problems.base import Problem
from islands.space import Space

# These and the shares are tuned, on drawn instances of benchmarks.combinatorial and benchmarks.mixed_problems.TUNING.
_FEW_OPTIONS = 12  # bits and choices that need no annealing beside numbers
_ISLAND_EVALUATIONS = 5_000  # for each gene, before a formula's budget is worth splitting
# A batch is the root of the budget over one of these. Formulas need longer ones, to hide the time spent in Python.
_ROOTS_PER_ROW = {"numbers": 4, "formulas": 13, "calls": 16}
_LEAST_BATCH, _LARGEST_BATCH = {"formulas": 6, "calls": 4}, 256
_TURN = 8  # batches, or the root of the budget if that is more
_GOMEA_GENES, _GOMEA_EVALUATIONS = 4, 200  # at least; the latter for each gene
_INTERVAL = 200


class DiscreteAuto(Portfolio):
    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        affordable = max(horizon // (_ISLAND_EVALUATIONS * problem.space.width), 1)
        count = 1 if problem.has_evaluator else min(parallelism or 1, affordable)
        cost = "calls" if problem.has_evaluator else "formulas"
        size = isqrt(horizon // count) // _ROOTS_PER_ROW["numbers" if _numbers(problem.space) else cost]
        size = min(max(size, _LEAST_BATCH[cost]), _LARGEST_BATCH)
        return IslandLayout(count, size, _INTERVAL, migrants=1, fixed_size=count > 1)

    def choose_members(self) -> list[Member]:
        job, space, numbers = (self.settings, self.context), self.space, _numbers(self.space)
        turn = max(_TURN * self.size, isqrt(self.budget))
        anneals = not numbers or "permutation" in space.kinds or space.width - numbers > _FEW_OPTIONS
        widest = 0 if numbers or "permutation" in space.kinds else min(gomea.WIDEST, self.budget // _GOMEA_EVALUATIONS)
        regions, modelled = TrustRegion(*job), self.costly and TrustRegion.suits(self.problem, self.budget)
        members = bayesian_members(*job, regions.reserve() * modelled)
        if modelled:
            members.append(Member(regions, 1 if self.problem.constrained else 1 / 3, is_global=False))
        if anneals:
            members.append(Member(Annealing(*job), turn=turn, rebate=0))
        if numbers:
            members.append(Member(MixedLShade(*job, 0.5 if anneals else 1.0), 2 / 3, turn=turn if anneals else inf))
            members.append(Member(BasinHopping(*job), 1 / 3, turn=turn, rebate=0))
        if _GOMEA_GENES <= space.width <= widest:
            members.append(Member(Gomea(*job), 0.2, rugged_share=2, turn=turn, rebate=0))
        return members


def _numbers(space: Space) -> int:
    return max((block.columns.stop for block in space.blocks if block.kind in ("real", "int")), default=0)
