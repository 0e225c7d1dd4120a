"""Chooses the layout and the stages from the job alone."""

from math import ceil, inf, isqrt

from islands.algorithms.base import IslandLayout
from islands.algorithms.discrete.stage import Stage
from islands.algorithms.local import gomea
from islands.algorithms.local.annealing import Annealing
from islands.algorithms.local.basin_hopping import Numbers
from islands.problems.base import Problem
from islands.space import Space

_GUIDED_WIDTH = 64
_GUIDED_SIZE = 500  # larger generations would use up the surrogate's part before it had learned anything
_GUIDED_EVALUATIONS = 5_000  # over all islands, which bounds the time spent on models
_FEW_OPTIONS = 12  # bits and choices that the stage for numbers can manage alone
_ISLAND_EVALUATIONS = 5_000  # for each gene, before a formula's budget is worth splitting


def _can_guide(problem: Problem) -> bool:
    space = problem.space
    return problem.has_evaluator and "permutation" not in space.kinds and space.width <= _GUIDED_WIDTH


def suits(problem: Problem, horizon: int) -> bool:
    """Only the surrogate can see through noise."""
    return not problem.noisy or (_can_guide(problem) and horizon <= _GUIDED_EVALUATIONS)


def layout(problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
    workers = parallelism or 1
    if problem.has_evaluator and workers > 1:
        # An island waits for its slowest call, while the others keep the workers busy.
        return IslandLayout(count=max(ceil(workers / 2), 2), size=8, interval=3 if workers <= 16 else 5, migrants=8)
    count = min(workers, max(horizon // (_ISLAND_EVALUATIONS * problem.space.width), 1))
    size = isqrt(horizon // count) // (5 if _count_numbers(problem.space) else 16)
    return IslandLayout(count, size=min(max(size, 4), 256), interval=200, migrants=1)


def stages(problem: Problem, size: int, share: int, horizon: int) -> list[Stage]:
    """`share` is one island's part of the horizon."""
    space, numbers = problem.space, _count_numbers(problem.space)
    chosen: list[Stage] = []
    if _can_guide(problem) and (size <= _GUIDED_SIZE or problem.noisy):
        from islands.algorithms.discrete.guided import Guided  # SciPy is slow to import

        if problem.noisy:
            return [Guided(space, size, share, inf, noisy=True)]
        # The last part of a long budget goes to methods that converge exactly.
        allowance = min(2_000, max(1_000, 0.85 * share)) if numbers else 500
        allowance = min(allowance, max(_GUIDED_EVALUATIONS * share / horizon, 300))
        chosen.append(Guided(space, size, share, allowance, noisy=False))
    anneals = not numbers or "permutation" in space.kinds or space.width - numbers > _FEW_OPTIONS
    if anneals:
        chosen.append(Annealing(space, size, share, problem.has_evaluator))
    if numbers:
        chosen.append(Numbers(space, size, share, problem.constrained, 0.5 if anneals else 1.0))
    if space.kinds <= {"bit", "choice"} and 4 <= space.width <= min(gomea.WIDEST, share // 200):
        chosen.append(gomea.Mixing(space, size, share))
    return chosen


def _count_numbers(space: Space) -> int:
    return max((block.columns.stop for block in space.blocks if block.kind in ("real", "int")), default=0)
