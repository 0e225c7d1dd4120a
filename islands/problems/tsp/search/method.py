"""What both ways of searching for tours share."""

from functools import cached_property
from typing import cast

from islands.algorithms.base import Algorithm, Layout, State
from islands.population import Population
from islands.problems.tsp.problem import Tsp
from islands.problems.tsp.search.neighbours import Nodes
from islands.problems.tsp.search.network import Network

_MOST_ISLANDS = 256
_MOST_GENES = 64_000_000  # on all default islands and between them: half of a job's memory


class TourSearch(Algorithm[State]):
    @cached_property
    def network(self) -> Network:
        return cast(Tsp, self.problem).network

    def _as_population(self, tours: Nodes) -> Population:
        """State holds compact tours, so genes and their exact scores are worked out again when they are asked for."""
        scored = self.problem.score(self.network.genes(tours), None)
        return scored.take(scored.ranking())


def fit_layout(cities: int, parallelism: int | None, size: int, interval: int, migrants: int) -> Layout:
    """One island for each worker that the job should use, as far as memory allows."""
    room = _MOST_GENES // (cities * (size + 3 * migrants))
    return Layout(min(parallelism or 2, room, _MOST_ISLANDS), size, interval, migrants)
