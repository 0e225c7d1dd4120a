"""The members of a portfolio, and the one rule that shares the budget and the workers among them.

Members queue by what they have spent over their share, as in weighted fair queueing (Demers, Keshav and Shenker, 1989).
Each takes the workers that those before it leave. It is charged only when its turn ends, so a run keeps its place.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

from islands.algorithms.base import Algorithm
from islands.algorithms.record import Record
from islands.core.population import Scored
from islands.core.serialization import stored


@dataclass(frozen=True)
class Member:
    """A method and its claim. It starts with no initial rows, and may be asked before anything has been scored.

    By returning no rows with nothing pending it ends a run, and with it its turn. It is asked again when its next turn
    comes, and then starts another run, or returns no rows for as long as it has nothing to do.
    """

    method: Algorithm
    share: float = 1.0  # with `inf` it goes first, and with 0 it gets only what nobody else can use
    rugged_share: float | None = None  # takes the place of `share` on a rugged landscape
    delay: float = 0.0  # evaluations that it counts as spent from the start
    turn: float = inf  # evaluations after which a turn ends although the run goes on
    rebate: float = 0.5  # the part of all that it has spent that is forgiven after a turn with a gain
    is_global: bool = True  # whether its promising runs are offered to local searches
    listens: bool = False  # whether it `accept`s every result that it did not ask for, and not only migrants
    supplies_population: bool = False  # and emigrants, from its first result on; the first such member does


@stored("portfolio.account")
@dataclass(slots=True)
class Account:
    """One member's state, and what it has had."""

    state: Any
    spent: float  # before the present turn
    turn_spent: int = 0
    gained: bool = False  # in the present turn
    run_best: Scored | None = None
    running: bool = False
    asked: int = 0
    pending: int = 0

    def end_turn(self, member: Member) -> None:
        self.spent = (self.spent + self.turn_spent) * (1 - member.rebate if self.gained else 1)
        self.turn_spent, self.gained = 0, False


def queue(members: list[Member], accounts: list[Account], record: Record) -> list[int]:
    """The members' numbers, in the order in which they are offered workers."""

    def debt(number: int) -> float:
        member = members[number]
        share = member.rugged_share if record.rugged and member.rugged_share is not None else member.share
        return accounts[number].spent / share if share else inf

    return sorted(range(len(members)), key=debt)
