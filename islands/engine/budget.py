"""How far islands may run ahead of each other without passing a stop.

Evaluations are counted in the order generation, island, index. A generation's *position* in that order is
generation * islands + island. An island cannot know how many evaluations the positions before its own will spend, so
it assumes the most that they may, less what those that have finished left unspent.
"""

from dataclasses import dataclass

from islands.core.serialization import stored

UNLIMITED = 2**62


@stored("budget")
@dataclass(slots=True)
class Budget:
    evaluations: int
    end: int  # the first position that may not run
    stale: int  # the same, unless a better best is found first
    limits: list[int]  # running sums of the islands' batch limits, from 0
    whole: bool  # a batch function must get its generation in one piece
    finished: int = 0  # positions
    unspent: int = 0

    def grant(self, position: int, size: int) -> int:
        """How many of a generation's first candidates are sure to be within the stop."""
        if position >= self.end or position >= self.stale:
            return 0
        generation, island = divmod(position, len(self.limits) - 1)
        room = self.evaluations + self.unspent - generation * self.limits[-1] - self.limits[island]
        if room >= size:
            return size
        return 0 if room < 0 or (self.whole and self.finished < position) else room

    def finish(self, island: int, generations: int, evaluations: int) -> None:
        self.finished += generations
        self.unspent += generations * (self.limits[island + 1] - self.limits[island]) - evaluations
