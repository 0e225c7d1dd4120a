"""The contract between `auto` and the methods among which it shares an island's budget."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.space import Space

Memory = TypeVar("Memory")


@stored("discrete.news")
@dataclass(slots=True)
class News:
    """What every stage on an island knows."""

    best: Population  # one individual, which did not fail; it is replaced, never changed
    constraints: int = 0  # columns of `excess`, the same in every batch that a stage is told
    spent: int = 0  # evaluations of the island, by all stages


class Stage(ABC, Generic[Memory]):
    """Holds only constants; what changes is in its packable `Memory`."""

    share = 1.0  # its claim on the budget
    winning_share = 1.0  # the same, while the best is one that it found

    def __init__(self, space: Space, size: int, horizon: int) -> None:
        """`size` is the rows in a generation, and `horizon` the evaluations planned for this island."""
        self.space, self.size, self.horizon = space, size, horizon

    @abstractmethod
    def start(self, news: News, first: Scored, rng: Rng) -> Memory:
        """`first` is the island's first generation in which something did not fail."""

    @abstractmethod
    def ask(self, memory: Memory, news: News, rng: Rng) -> Floats:
        """Any number of rows. More than `size` take several generations."""

    @abstractmethod
    def tell(self, memory: Memory, news: News, scored: Scored, rng: Rng) -> None:
        """Takes the scores of all the rows last asked for. `news` already reflects them."""

    def accept(self, memory: Memory, news: News, migrants: Population) -> None:
        """Hears of migrants, possibly between `ask` and `tell`. `news` already reflects them."""
        return

    def is_over(self, memory: Memory, news: News) -> bool:
        """Whether it wants no more turns."""
        return False
