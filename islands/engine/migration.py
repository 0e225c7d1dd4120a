"""Who sends migrants to whom, and the migrants in transit.

Migration round k leaves after generation k * interval, and is taken in after generation (k + delay) * interval.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np

from islands.core.population import Population
from islands.core.serialization import stored
from islands.spec.job import TopologyName


@dataclass(frozen=True)
class Topology:
    """One run's routes and timetable."""

    name: TopologyName
    count: int
    interval: int
    delay: int
    seed: tuple[int, ...]
    first_generation: int = 0  # no migrants left before it

    @property
    def migrates(self) -> bool:
        return self.count > 1 and self.name != "none"

    def neighbours(self, island: int, round: int) -> tuple[list[int], list[int]]:
        """The islands that this one hears from, and those that it sends to."""
        sources, destinations = _edges(self.name, self.count, (*self.seed, round) if self.name == "random" else ())
        return sources[island], destinations[island]

    def departing(self, generation: int) -> int:
        """The round that leaves once this generation is told; 0 for none."""
        return 0 if generation % self.interval else generation // self.interval

    def arriving(self, generation: int) -> int:
        """The round that must be taken in before this generation is asked for; 0 for none."""
        round = self.departing(generation - 1) - self.delay
        return round if round * self.interval >= self.first_generation else 0

    def lead(self, group: int) -> int:
        """About how many generations a group of neighbouring islands can run without hearing from the others."""
        return (self.delay + 1) * self.interval * (group if self.name == "ring" else 1)

    def due_before(self, round: int) -> int:
        """The generation that cannot be asked for without this round."""
        return (round + self.delay) * self.interval + 1

    @property
    def routes(self) -> int:
        """The most pairs of a source and a destination in one round."""
        each = {"ring": 1, "random": 1, "star": 2, "torus": 4, "full": self.count - 1, "none": 0}[self.name]
        return self.count * each * self.migrates


@lru_cache(maxsize=32)
def _edges(topology: TopologyName, count: int, key: tuple[int, ...]) -> tuple[list[list[int]], list[list[int]]]:
    everyone = list(range(count))
    targets: list[list[int]] = [[] for _ in everyone]
    if topology == "ring":
        targets = [[(island + 1) % count] for island in everyone]
    elif topology == "random":  # a ring in a new order for each round, so that every island still hears from one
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


@stored("mailbox")
@dataclass(slots=True)
class Mailbox:
    boxes: dict[int, dict[int, dict[int, Population]]]  # by destination, round and source

    def send(self, topology: Topology, round: int, source: int, migrants: Population) -> None:
        for destination in topology.neighbours(source, round)[1]:
            self._box(destination, round)[source] = migrants

    def has_arrived(self, topology: Topology, round: int, island: int) -> bool:
        return len(self.boxes.get(island, {}).get(round, ())) == len(topology.neighbours(island, round)[0])

    def collect(self, round: int, island: int) -> list[Population]:
        by_source = self.boxes.get(island, {}).pop(round, {})
        return [by_source[source] for source in sorted(by_source)]

    def part(self, islands: list[int]) -> "Mailbox":
        """A copy of what is waiting for these islands."""
        copy = Mailbox({})
        copy.merge(Mailbox({island: self.boxes[island] for island in islands if island in self.boxes}))
        return copy

    def merge(self, other: "Mailbox") -> None:
        for destination, rounds in other.boxes.items():
            for round, by_source in rounds.items():
                self._box(destination, round).update(by_source)

    def discard(self, topology: Topology, island: int, asked: int) -> None:
        """Forgets the rounds that an island took in on its way to asking for generation `asked`."""
        rounds = self.boxes.get(island, {})
        for round in [round for round in rounds if topology.due_before(round) <= asked]:
            del rounds[round]

    def _box(self, destination: int, round: int) -> dict[int, Population]:
        return self.boxes.setdefault(destination, {}).setdefault(round, {})
