"""Search methods. Each offers ask, tell and accept over plain state, and owns no loop."""

from islands.algorithms.base import Algorithm
from islands.core.registry import Registry

ALGORITHMS: Registry[type[Algorithm]] = Registry(
    "algorithm",
    auto="islands.algorithms.auto:Auto",
    ga="islands.algorithms.evolutionary.ga:Ga",
    sga="islands.algorithms.evolutionary.sga:Sga",
    es="islands.algorithms.evolutionary.es:Es",
    cmaes="islands.algorithms.cmaes:Cmaes",
    de="islands.algorithms.de:De",
    nsga2="islands.algorithms.evolutionary.pareto.nsga2:Nsga2",
    random="islands.algorithms.random_search:RandomSearch",
)
