"""Who sends migrants to whom, and the migrants in transit.

Wave k leaves after generation k * interval, and is taken in after generation (k + delay) * interval.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np

from islands.core.population import Population
from islands.core.serialization import stored
from islands.spec.job import Topology


class Routes:
    """One run's topology and timetable."""

    def __init__(self, topology: Topology, count: int, interval: int, delay: int, seed: int, run: int) -> None:
        self._shape = topology, count
        self._interval, self._delay = interval, delay
        self._seed = seed, run

    def neighbours(self, island: int, wave: int) -> tuple[list[int], list[int]]:
        """The islands that this one hears from, and those that it sends to."""
        key = (*self._seed, wave) if self._shape[0] == "random" else ()
        sources, destinations = _edges(*self._shape, key)
        return sources[island], destinations[island]

    def departing(self, generation: int) -> int:
        """The wave that leaves once this generation is told; 0 for none."""
        return 0 if generation % self._interval else generation // self._interval

    def arriving(self, generation: int) -> int:
        """The wave that must be taken in before this generation is asked for; 0 for none."""
        return max(self.departing(generation - 1) - self._delay, 0)

    def lead(self, group: int) -> int:
        """About how many generations a group of neighbouring islands can run without hearing from the others."""
        return (self._delay + 1) * self._interval * (group if self._shape[0] == "ring" else 1)

    def due_before(self, wave: int) -> int:
        """The generation that cannot be asked for without this wave."""
        return (wave + self._delay) * self._interval + 1


@lru_cache(maxsize=32)
def _edges(topology: Topology, count: int, key: tuple[int, ...]) -> tuple[list[list[int]], list[list[int]]]:
    everyone = list(range(count))
    targets: list[list[int]] = [[] for _ in everyone]
    if topology == "ring":
        targets = [[(island + 1) % count] for island in everyone]
    elif topology == "random":  # a ring in a new order for each wave, so that every island still hears from one
        order = np.random.default_rng(key).permutation(count).tolist()
        for source, destination in zip(order, order[1:] + order[:1], strict=True):
            targets[source] = [destination]
    elif topology == "star":
        targets = [everyone] + [[0]] * (count - 1)
    elif topology == "full":
        targets = [everyone] * count
    elif topology == "torus":  # the squarest grid that the count fills
        rows = max(n for n in range(1, isqrt(count) + 1) if count % n == 0)
        grid = np.arange(count).reshape(rows, -1)
        shifted = [np.roll(grid, step, axis).ravel() for axis in (0, 1) for step in (1, -1)]
        targets = [sorted(set(cells)) for cells in np.transpose(shifted).tolist()]
    destinations = [[other for other in others if other != island] for island, others in enumerate(targets)]
    sources: list[list[int]] = [[] for _ in everyone]
    for island, others in enumerate(destinations):
        for other in others:
            sources[other].append(island)
    return sources, destinations


@stored("post")
@dataclass(slots=True)
class Post:
    boxes: dict[int, dict[int, dict[int, Population]]]  # by destination, wave and source

    def send(self, routes: Routes, wave: int, source: int, migrants: Population) -> None:
        for destination in routes.neighbours(source, wave)[1]:
            self._box(destination, wave)[source] = migrants

    def has_arrived(self, routes: Routes, wave: int, island: int) -> bool:
        return len(self.boxes.get(island, {}).get(wave, ())) == len(routes.neighbours(island, wave)[0])

    def collect(self, wave: int, island: int) -> list[Population]:
        letters = self.boxes.get(island, {}).pop(wave, {})
        return [letters[source] for source in sorted(letters)]

    def part(self, islands: list[int]) -> "Post":
        """A copy of what is waiting for these islands."""
        copy = Post({})
        copy.merge(Post({island: self.boxes[island] for island in islands if island in self.boxes}))
        return copy

    def merge(self, other: "Post") -> None:
        for destination, waves in other.boxes.items():
            for wave, letters in waves.items():
                self._box(destination, wave).update(letters)

    def discard(self, routes: Routes, island: int, asked: int) -> None:
        """Forgets the waves that an island took in on its way to asking for generation `asked`."""
        waves = self.boxes.get(island, {})
        for wave in [wave for wave in waves if routes.due_before(wave) <= asked]:
            del waves[wave]

    def _box(self, destination: int, wave: int) -> dict[int, Population]:
        return self.boxes.setdefault(destination, {}).setdefault(wave, {})
