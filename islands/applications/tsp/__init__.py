"""The ready-made travelling salesman problem. docs/tours.md describes its files and its search."""

from islands.algorithms.base import Algorithm
from islands.applications.base import Application
from islands.applications.tsp.problem import POPULATION_CITIES, Tsp
from islands.applications.tsp.search.chained import ChainedSearch
from islands.applications.tsp.search.eax import EdgeAssembly


def _solver(problem: Tsp) -> type[Algorithm]:
    return EdgeAssembly if problem.instance.cities <= POPULATION_CITIES else ChainedSearch


APPLICATION = Application(Tsp, _solver)
