"""The default: picks a method from the job alone. docs/auto.md says why."""

from pkgutil import resolve_name

from islands.algorithms.base import Algorithm
from islands.problems.base import Problem


class Auto(Algorithm):
    """Chooses the method that suits the job's variables, objectives, constraints, budget and parallelism."""

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        method: type[Algorithm] = resolve_name(_by_shape(problem))
        return method.choose(problem, horizon, parallelism)


def _by_shape(problem: Problem) -> str:
    if len(problem.objectives) > 1:
        return "islands.algorithms.evolutionary.pareto.portfolio:ParetoPortfolio"
    if problem.space.kinds <= {"real", "int"} and len(problem.objectives) == 1 and not problem.match:
        return "islands.algorithms.continuous.portfolio:Portfolio"
    if problem.space.kinds.isdisjoint({"tree", "machine"}) and len(problem.objectives) == 1 and not problem.match:
        return "islands.algorithms.discrete.portfolio:Discrete"
    return "islands.algorithms.evolutionary.ga:Ga"
