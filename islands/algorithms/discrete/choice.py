"""Chooses the layout and the stages from the job alone."""

from math import ceil, inf, isqrt

from islands.algorithms.base import Layout
from islands.algorithms.discrete import mixing
from islands.algorithms.discrete.annealing import Annealing
from islands.algorithms.discrete.numbers import Numbers
from islands.algorithms.discrete.stage import Stage
from islands.algorithms.discrete.tune import T
from islands.problems.base import Problem
from islands.space import Space

_GUIDED_WIDTH = 64
_FEW_OPTIONS = 12  # bits and choices that the stage for numbers can manage alone
_ISLAND_EVALUATIONS = 5_000  # for each gene, before a formula's budget is worth splitting


def can_guide(problem: Problem) -> bool:
    space = problem.space
    return problem.has_evaluator and "permutation" not in space.kinds and space.width <= _GUIDED_WIDTH and T("gp", 1)


def layout(problem: Problem, horizon: int, parallelism: int | None) -> Layout:
    workers = parallelism or 1
    if problem.has_evaluator and workers > 1:
        # An island waits for its slowest call, while the others keep the workers busy.
        return Layout(count=max(ceil(workers / T("pi", 2)), 2), size=T("ps", 6), interval=T("pv", 2), migrants=T("ps", 6))
    count = min(workers, max(horizon // (_ISLAND_EVALUATIONS * problem.space.width), 1))
    size = isqrt(horizon // count) // (5 if _count_numbers(problem.space) else T("grain", 16))
    return Layout(count, size=min(max(size, T("least", 4)), 256), interval=200, migrants=1)


def stages(problem: Problem, size: int, share: int, horizon: int) -> list[Stage]:
    """`share` is one island's part of the horizon."""
    space, numbers = problem.space, _count_numbers(problem.space)
    chosen: list[Stage] = []
    if can_guide(problem):
        from islands.algorithms.discrete.guided import Guided  # SciPy is slow to import

        allowance = min(T("allow", 2_000), max(1_000, T("gshare", 0.85) * share)) if numbers else T("allowd", 500)
        chosen.append(Guided(space, size, share, inf if problem.noisy else allowance, problem.noisy))
    anneals = not numbers or "permutation" in space.kinds or space.width - numbers > T("few", _FEW_OPTIONS)
    if anneals:
        chosen.append(Annealing(space, size, share, problem.has_evaluator))
    if numbers:
        chosen.append(Numbers(space, size, share, problem.constrained, 0.5 if anneals else 1.0))
    if space.kinds <= {"bit", "choice"} and 4 <= space.width <= min(mixing.WIDEST, share // 200) and T("mix", 1):
        chosen.append(mixing.Mixing(space, size, share))
    return chosen


def _count_numbers(space: Space) -> int:
    return max((block.columns.stop for block in space.blocks if block.kind in ("real", "int")), default=0)
