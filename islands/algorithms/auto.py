"""The default: a table from the job's shape to a portfolio of members. docs/auto.md says why."""

from collections.abc import Callable

from islands.algorithms.base import Algorithm, is_numeric
from islands.algorithms.evolutionary.auto import GeneticAuto, ParetoAuto
from islands.algorithms.evolutionary.ga import Ga
from islands.algorithms.local.auto import DiscreteAuto
from islands.algorithms.numeric.auto import NumericAuto
from islands.problems.base import Problem

# The first row that suits a job is taken.
_TABLE: list[tuple[Callable[[Problem], bool], type[Algorithm]]] = [
    (lambda problem: problem.match, Ga),
    (lambda problem: len(problem.objectives) > 1, ParetoAuto),
    (is_numeric, NumericAuto),
    (lambda problem: problem.noisy or bool(problem.space.kinds & {"tree", "machine"}), GeneticAuto),
    (lambda problem: True, DiscreteAuto),
]


class Auto(Algorithm):
    """Chooses the method that suits the job's variables, objectives, constraints, budget and parallelism."""

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        method = next(method for suits, method in _TABLE if suits(problem))
        return method.choose(problem, horizon, parallelism)
