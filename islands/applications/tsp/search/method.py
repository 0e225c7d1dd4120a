"""What both ways of searching for tours share."""

from functools import cached_property
from typing import cast

from islands.algorithms.base import IslandLayout, State
from islands.algorithms.generational import Generational
from islands.applications.tsp.problem import Tsp
from islands.applications.tsp.search.neighbours import Nodes
from islands.applications.tsp.search.network import Network, network_of
from islands.core.population import Population

_MOST_ISLANDS = 256
_MOST_GENES = 64_000_000  # on all default islands and between them: half of a job's memory


class TourSearch(Generational[State]):
    @cached_property
    def network(self) -> Network:
        return network_of(cast(Tsp, self.problem).instance)

    def _as_population(self, tours: Nodes) -> Population:
        """State holds compact tours, so genes and their exact scores are worked out again when they are asked for."""
        scored = self.problem.score(self.network.genes(tours), None)
        return scored.take(scored.ranking())


def fit_layout(cities: int, parallelism: int | None, size: int, interval: int, migrants: int) -> IslandLayout:
    """One island for each worker that the job should use, as far as memory allows."""
    room = _MOST_GENES // (cities * (size + 3 * migrants))
    return IslandLayout(min(parallelism or 2, room, _MOST_ISLANDS), size, interval, migrants)
