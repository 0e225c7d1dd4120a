"""When a method is asked for candidates, and when it hears their results."""

from dataclasses import dataclass
from typing import Any

from islands.algorithms.base import Algorithm, Demand
from islands.core.serialization import stored


@stored("delivery")
@dataclass(slots=True)
class Delivery:
    """Results reach the method as they arrive, or else on a fixed lag: whole generations, oldest first, and only
    once the method has been asked for all that may be out. What it sees then depends on nothing but the job."""

    on_arrival: bool = False
    parallelism: int = 1
    spare: int = 0  # on arrival: further candidates to have ready, so that no worker waits for the method

    @property
    def window(self) -> int:
        return self.parallelism + self.spare

    def serial_demand(self, algorithm: Algorithm) -> Demand | None:
        """What to ask for whenever nothing is pending, if the method is asked at no other time."""
        if algorithm.context.layout.fixed_size:
            return Demand(min(algorithm.size, algorithm.batch_limit), algorithm.batch_limit, algorithm.size)
        return Demand(1, algorithm.batch_limit, 1) if self.parallelism == 1 else None

    def demand(self, algorithm: Algorithm, state: Any, untold: int) -> Demand | None:
        """Otherwise: what to ask for now, if anything, when the method is still owed this many results."""
        most = algorithm.batch_limit
        if self.on_arrival:
            free = min(self.window - untold, most)
            return Demand(free, free, self.parallelism) if free > 0 else None
        if untold > (algorithm.lag(state) - 1) * self.parallelism:
            return None
        return Demand(min(self.parallelism, most), most, self.parallelism)
