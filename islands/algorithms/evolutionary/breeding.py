"""The settings, default operators and default islands that `ga` has with a fitness and with matches."""

from math import ceil, isqrt
from typing import Annotated, Any

from pydantic import Field

from islands.algorithms.base import IslandLayout, Settings
from islands.core import limits
from islands.operators.registry import Named
from islands.operators.variation import Crossovers, Mutations, Variation
from islands.problems.base import Problem

_ONE = "A name, or a table of `name` and parameters."
SelectionField = Annotated[Any, Named("selection"), Field(validate_default=True, description=_ONE)]
SurvivorsField = Annotated[Any, Named("survivors"), Field(validate_default=True, description=_ONE)]

# All of these are tuned.
_REALS_PER_ETA = 25
_ETA = 0.5, 20.0  # least and most
_MUTATED_REALS = 0.3  # in a child, on average
_SIZE = 16, 256
_PROGRAM_GENERATIONS, _MOST_PROGRAMS = 50, 1_000
_PARALLEL_SIZE = 8
_CALLS_IN_HAND = 4  # for each worker
_GENERATIONS_TO_CONVERGE, _GENERATIONS_PER_GENE = 2_000, 20
_GENERATIONS_PER_WORKER = 100  # before an island is added only to use a worker
_MOST_SERIAL_ISLANDS = 8
_MIGRATIONS = 10  # in a run
_INTERVAL = 5, 200
_RESIDENTS_PER_MIGRANT = 64


class GaSettings(Settings):
    """A genetic algorithm for any mix of variables, made of the operators that the job names."""

    selection: SelectionField = "tournament"
    crossover: Crossovers = None
    mutation: Mutations = None
    survivors: SurvivorsField = "plus"


def with_operators(settings: Settings) -> GaSettings:
    """`auto` has no operators to name, and gets the defaults."""
    return settings if isinstance(settings, GaSettings) else GaSettings(name=settings.name, horizon=settings.horizon)


def ga_variation(settings: Any, problem: Problem) -> Variation:
    space = problem.space
    # Children must spread widely in few dimensions, or the population collapses before it reaches the optimum.
    # In many, wide moves in hundreds of genes at once are nearly all worse than their parents.
    reals = sum(len(variable.low) for variable in space.variables.values() if variable.kind == "real")
    eta = min(max(reals / _REALS_PER_ETA, _ETA[0]), _ETA[1])
    preferred = {"crossover": {"name": "sbx", "rate": 1.0, "eta": eta}}
    if space.kinds == {"real"} and not problem.has_evaluator:
        # Over thousands of generations the fine work is crossover's, and a mutation spoils the child that it hits.
        preferred["mutation"] = {"name": "polynomial", "rate": _MUTATED_REALS / reals}
    return Variation(space, settings.crossover, settings.mutation, preferred)


def ga_layout(problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
    workers = parallelism or 1
    if problem.has_evaluator and workers > 1:
        # Each small island waits only for its own slowest call.
        count = min(max(ceil(_CALLS_IN_HAND * workers / _PARALLEL_SIZE), 2), limits.ISLANDS)
        return IslandLayout(count, max(ceil(_CALLS_IN_HAND * workers / count), _PARALLEL_SIZE), _INTERVAL[0], 1)
    size = min(max(isqrt(horizon) // 4 * 2, _SIZE[0]), _SIZE[1])
    if problem.space.kinds & {"tree", "machine"}:  # programs are found by breadth more than by polishing
        size = min(max(horizon // _PROGRAM_GENERATIONS, size), _MOST_PROGRAMS)
    generations = horizon // size
    # A second island is worth its share of the budget only once the first has had time to converge.
    converged = generations // max(_GENERATIONS_TO_CONVERGE, _GENERATIONS_PER_GENE * problem.space.width)
    count = max(min(converged, _MOST_SERIAL_ISLANDS), min(generations // _GENERATIONS_PER_WORKER, workers), 1)
    # Cheap generations take microseconds, and workers that swap migrants often spend their time waiting.
    interval = 0 if problem.has_evaluator else min(generations // _MIGRATIONS, _INTERVAL[1])
    return IslandLayout(count, size, max(interval, _INTERVAL[0]), migrants=max(size // _RESIDENTS_PER_MIGRANT, 1))
