"""Gives the protocol to methods that make a whole generation and then need all of its scores."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from islands.algorithms.base import Algorithm, Demand, State
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored, join_scored
from islands.core.serialization import stored


@stored("generation.parts")
@dataclass(slots=True)
class Parts:
    """The results of a generation, as they come in."""

    ids: list[int] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)  # none or one: many small arrays would be slow to pack

    def add(self, ids: Ints, scored: Scored, size: int) -> Scored | None:
        """Returns all `size` results in order once they are in, and is then empty again."""
        self.ids += ids.tolist()
        self.scored = [join_scored([*self.scored, scored])]
        if len(self.ids) < size:
            return None
        whole = self.scored[0].take(np.argsort(self.ids))
        self.ids, self.scored = [], []
        return whole


@stored("generation")
@dataclass(slots=True)
class Generation(Generic[State]):
    """A method's own state, and how far the generation in hand has got."""

    method: State
    number: int = 0  # of generations finished
    size: int = 0  # 0 between generations
    unasked: Floats | None = None
    parts: Parts = field(default_factory=Parts)
    arrivals: list[Population] = field(default_factory=list)  # which wait for the generation to end


class Generational(Algorithm[Generation[State]]):
    """`propose` and `update` alternate, and `immigrate` comes only after an `update`."""

    @abstractmethod
    def begin(self, initial: Floats, rng: Rng) -> State:
        """The state before the first generation, which must begin with the rows of `initial` (at most `size`)."""

    @abstractmethod
    def propose(self, state: State, demand: Demand, rng: Rng) -> Floats:
        """The next generation: from 1 to `batch_limit` rows, or none to end the run."""

    @abstractmethod
    def update(self, state: State, scored: Scored, rng: Rng) -> None:
        """Takes the scores of all the rows last proposed, in order."""

    @abstractmethod
    def immigrate(self, state: State, migrants: Population, rng: Rng) -> None:
        """Takes from one to `size` scored individuals from elsewhere."""

    @abstractmethod
    def members(self, state: State) -> Population:
        """The scored individuals: at least one, after the first `update`."""

    def leaders(self, state: State, count: int) -> Population:
        """Copies of up to `count` of the best, best first."""
        members = self.members(state)
        return members.take(members.ranking()[:count])

    def start(self, initial: Floats, rng: Rng) -> Generation[State]:
        return Generation(self.begin(initial, rng))

    def ask(self, state: Generation[State], demand: Demand, rng: Rng) -> Floats:
        rows: Any = state.unasked
        if not state.size:
            rows = self.propose(state.method, demand, rng)
            state.size = len(rows)
        elif rows is None:
            return np.empty((0, self.space.width))
        if len(rows) <= demand.most:
            state.unasked = None
            return rows
        state.unasked = rows[demand.most :].copy()
        return rows[: demand.most]

    def tell(self, state: Generation[State], ids: Ints, scored: Scored, rng: Rng) -> None:
        if len(ids) < state.size:
            whole = state.parts.add(ids, scored, state.size)
            if whole is None:
                return
            scored = whole
        self.update(state.method, scored, rng)
        state.number, state.size = state.number + 1, 0
        while state.arrivals:
            self.accept(state, state.arrivals.pop(0), rng)

    def accept(self, state: Generation[State], results: Population, rng: Rng) -> None:
        if len(results) > self.size:
            results = results.take(results.ranking()[: self.size])
        if state.size or not state.number:
            state.arrivals.append(results)
        else:
            self.immigrate(state.method, results, rng)

    def population(self, state: Generation[State]) -> Population:
        """The members, or until the first generation has come back whole, its results so far."""
        if not state.number and state.parts.scored:
            return state.parts.scored[0]
        return self.members(state.method)

    def emigrants(self, state: Generation[State], count: int) -> Population:
        return self.leaders(state.method, count) if state.number else super().emigrants(state, count)
