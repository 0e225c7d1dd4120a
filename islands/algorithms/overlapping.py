"""Gives the protocol to methods that work in batches, and can make another batch while earlier ones are out."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from islands.algorithms.base import Algorithm, Demand, State
from islands.algorithms.generational import Parts
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored

_BATCHES_A_ROUND = 8  # at most, since each one that is out is packed with the state


@stored("overlapping.batch")
@dataclass(slots=True)
class Batch:
    first: int  # id
    size: int
    notes: Any  # the method's
    is_initial: bool = False
    parts: Parts | None = None


@stored("overlapping")
@dataclass(slots=True)
class Batches(Generic[State]):
    method: State
    unasked: Floats | None = None  # the end of the latest batch
    made: int = 0  # rows
    open: list[Batch] = field(default_factory=list)


class Overlapping(Algorithm[Batches[State]]):
    """Makes as many batches as a demand wants, so that no worker waits for another's slow call. Each batch comes back
    whole, but not always in the order in which they were made."""

    @abstractmethod
    def begin(self, rng: Rng) -> State:
        """The state before anything is known. Initial rows will come to `immigrate` once they are scored."""

    @abstractmethod
    def propose(self, state: State, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """A batch of about `count` rows, and packable notes on it. No rows means that it must wait, or with no batch
        out, that its run ends."""

    @abstractmethod
    def update(self, state: State, notes: Any, scored: Scored, rng: Rng) -> None:
        """Takes the scores of one batch, in order, with its notes."""

    @abstractmethod
    def immigrate(self, state: State, results: Population, rng: Rng) -> None:
        """Takes, at any time, results that it did not propose."""

    @abstractmethod
    def members(self, state: State) -> Population:
        """The scored individuals."""

    def start(self, initial: Floats, rng: Rng) -> Batches[State]:
        if not len(initial):
            return Batches(self.begin(rng))
        return Batches(self.begin(rng), initial, len(initial), [Batch(0, len(initial), None, is_initial=True)])

    def ask(self, state: Batches[State], demand: Demand, rng: Rng) -> Floats:
        made = [] if state.unasked is None else [state.unasked]
        count = sum(map(len, made))
        while count < demand.wanted:
            if self.context.layout.fixed_size:  # a batch that ran over into the next generation would make all late
                size = min(self.size, demand.wanted - count)
            else:
                size = max(self.size, demand.parallelism // _BATCHES_A_ROUND)
            rows, notes = self.propose(state.method, size, demand, rng)
            if not len(rows):
                break
            state.open.append(Batch(state.made, len(rows), notes))
            state.made += len(rows)
            count += len(rows)
            made.append(rows)
        rows = made[0] if len(made) == 1 else np.concatenate([np.empty((0, self.space.width)), *made])
        if count <= demand.most:
            state.unasked = None
            return rows
        state.unasked = rows[demand.most :].copy()
        return rows[: demand.most]

    def tell(self, state: Batches[State], ids: Ints, scored: Scored, rng: Rng) -> None:
        if len(state.open) == 1 and len(ids) == state.open[0].size:
            self._close(state, state.open.pop(), scored, rng)
            return
        ends = ids.searchsorted([batch.first + batch.size for batch in state.open]).tolist()
        for batch, start, end in zip(list(state.open), [0, *ends], ends, strict=False):
            whole: Scored | None = scored.part(slice(start, end)) if start < end else None
            if whole and len(whole) < batch.size:
                batch.parts = batch.parts or Parts()
                whole = batch.parts.add(ids[start:end], whole, batch.size)
            if whole:
                state.open = [other for other in state.open if other is not batch]
                self._close(state, batch, whole, rng)

    def accept(self, state: Batches[State], results: Population, rng: Rng) -> None:
        self.immigrate(state.method, results, rng)

    def population(self, state: Batches[State]) -> Population:
        """The members, or until a batch has come back whole, the results so far."""
        members = self.members(state.method)
        if len(members):
            return members
        return Population.join([members, *(part for batch in state.open if batch.parts for part in batch.parts.scored)])

    def _close(self, state: Batches[State], batch: Batch, scored: Scored, rng: Rng) -> None:
        if batch.is_initial:
            self.immigrate(state.method, scored, rng)
        else:
            self.update(state.method, batch.notes, scored, rng)
