"""How far islands may run ahead of each other without passing a stop.

Evaluations are counted in the order generation, island, index. A generation's *position* in that order is
generation * islands + island. An island cannot know how many evaluations the positions before its own will spend, so
it assumes the most that they may, less what those that have finished left unspent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from islands.core.serialization import stored

UNLIMITED = 2**62


@stored("quota")
@dataclass(slots=True)
class Quota:
    evaluations: int
    end: int  # the first position that may not run
    stale: int  # the same, unless a better best is found first
    limits: list[int]  # running sums of the islands' batch limits, from 0
    whole: bool  # a batch function must get its generation in one piece
    finished: int = 0  # positions
    unspent: int = 0

    def room(self, position: int) -> int:
        """The evaluations from this position on that are sure to be within the stop."""
        if position >= self.end or position >= self.stale:
            return 0
        generation, island = divmod(position, len(self.limits) - 1)
        return self.evaluations + self.unspent - generation * self.limits[-1] - self.limits[island]

    def grant(self, position: int, sizes: Sequence[int]) -> int:
        """How many of the first candidates of an island's generations, from this one on, may be evaluated."""
        room, granted, may_cut = self.room(position), 0, not self.whole or self.finished >= position
        for size in sizes:
            if position >= self.end or position >= self.stale:
                break
            if granted + size > room:
                return max(room, granted) if may_cut else granted
            granted += size
            position += len(self.limits) - 1
        return granted

    def finish(self, island: int, generations: int, evaluations: int) -> None:
        self.finished += generations
        self.unspent += generations * (self.limits[island + 1] - self.limits[island]) - evaluations
