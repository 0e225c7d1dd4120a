"""`ga` where no fitness exists: children play the island's members, and the results decide who breeds and stays.

Two games say little, so each player has a rating, and a doubt that shrinks as it plays (Glickman, 1999). A win over a
strong member counts for more than a win over a weak one, and one unlucky game does not unseat a proven member.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout
from islands.algorithms.ga import Ga, GaSettings
from islands.algorithms.generational import Generational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.sampling import first_population
from islands.operators.variation import Variation
from islands.problems.base import Problem

_NEW_DOUBT = 4.0  # the variance of a newcomer's rating, in which a lead of 1 means odds of e to 1
_DRIFT = 0.2  # added to it each generation, since the opponents change
_INHERITED = 0.5  # the share of its parent's rating that a child starts with


@stored("match")
@dataclass(slots=True)
class League:
    players: Floats  # the members, and between ask and tell their children after them
    rating: Floats  # 0 is the members' mean; minus infinity for one whose last games all failed
    doubt: Floats
    fixtures: Ints  # (games, 2): the first and second player of each game last asked for
    evaluations: int
    memory: list[float]  # the selection's


class MatchGa(Generational[League]):
    Settings = GaSettings
    plays_matches = True

    def __init__(self, settings: Any, context: Context) -> None:
        if not isinstance(settings, GaSettings):  # `auto` has no operators to name
            settings = GaSettings(name=settings.name, horizon=settings.horizon)
        super().__init__(settings, context)
        if context.watch:
            raise JobError("watch", "needs a fitness, and matches give none; remove it")
        self._variation = Variation(self.space, settings.crossover, settings.mutation)
        self._select, self._survive = settings.selection.bind(), settings.survivors.bind()
        self._children = settings.survivors.counts(self.size)[0]
        self._horizon = context.horizon / context.layout.count
        self.batch_limit = max(2 * self._children, self.size)

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        Ga.settle(settings, problem)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return Ga.layout(settings, problem, horizon // 2, parallelism)

    def begin(self, initial: Floats, rng: Rng) -> League:
        members = np.arange(self.size)
        circle = np.column_stack([members, np.roll(members, -1)])
        players = first_population(self.space, initial, self.size, rng)
        return League(players, np.zeros(self.size), np.full(self.size, _NEW_DOUBT), circle, 0, [])

    def propose(self, state: League, demand: Demand, rng: Rng) -> Floats:
        if state.evaluations:
            parents = self._select(self.members(state), self._children, state.memory, rng)
            children = self._variation.breed(state.players, parents, rng, min(state.evaluations / self._horizon, 1.0))
            state.players = np.concatenate([state.players, children])
            state.rating = np.concatenate([state.rating, _INHERITED * _finite(state.rating)[parents]])
            state.doubt = np.concatenate([state.doubt + _DRIFT, np.full(len(children), _NEW_DOUBT)])
            state.fixtures = self._draw_fixtures(rng)
        return state.players[state.fixtures].reshape(len(state.fixtures), -1)

    def update(self, state: League, scored: Scored, rng: Rng) -> None:
        _rate(state, scored)
        state.evaluations += len(scored)
        if len(state.players) > self.size:
            # The survivor rule moves row numbers about, and the players follow with their ratings.
            rows = _standings(np.arange(len(state.players), dtype=np.float64)[:, None], state.rating)
            members = rows.take(np.arange(self.size))
            self._survive(members, rows.take(np.arange(self.size, len(rows))))
            kept = members.genes[:, 0].astype(np.int64)
            state.players, state.rating, state.doubt = state.players[kept], state.rating[kept], state.doubt[kept]
        state.rating -= _finite(state.rating).mean()

    def immigrate(self, state: League, migrants: Population, rng: Rng) -> None:
        """Ratings earned elsewhere mean nothing here: migrants replace the weakest, and start as average members."""
        places = np.argsort(state.rating, kind="stable")[: min(len(migrants), max(self.size // 2, 1))]
        state.players[places] = migrants.genes[migrants.ranking()[: len(places)]]
        state.rating[places], state.doubt[places] = 0.0, _NEW_DOUBT

    def members(self, state: League) -> Population:
        return _standings(state.players[: self.size], state.rating[: self.size])

    def _draw_fixtures(self, rng: Rng) -> Ints:
        """Each child plays a member of its own twice, once on each side."""
        children = self.size + np.arange(self._children)
        rivals = generator(rng).permutation(self.size)[: self._children]
        return np.column_stack([children, rivals, rivals, children]).reshape(-1, 2)


def _rate(state: League, scored: Scored) -> None:
    """Only winning counts, and not by how much. Either player may have caused a failure, so it is a loss for both."""
    failed = np.repeat(scored.violation == np.inf, 2)
    won = np.outer(-np.sign(scored.objectives[:, 0]), [1, -1]).ravel()
    points = np.where(failed, 0.0, (1 + won) / 2)
    player, rival = state.fixtures.ravel(), state.fixtures[:, ::-1].ravel()

    def total(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(player, amounts, len(state.rating))

    rating = _finite(state.rating)
    weight = 1 / np.sqrt(1 + 3 * state.doubt[rival] / np.pi**2)
    expected = (1 + np.tanh(weight * (rating[player] - rating[rival]) / 2)) / 2
    state.doubt = 1 / (1 / state.doubt + total(weight**2 * expected * (1 - expected)))
    rating += state.doubt * total(weight * (points - expected))
    broken = (total(~failed) == 0) & ((total(failed) > 0) | (state.rating == -np.inf))
    state.rating = np.where(broken, -np.inf, rating)


def _finite(rating: Floats) -> Floats:
    return np.where(rating == -np.inf, 0.0, rating)


def _standings(genes: Floats, rating: Floats) -> Population:
    """The objective is minus the result to be expected against an average member, from -1 to 1."""
    broken = rating == -np.inf
    return Population(genes, np.where(broken, np.inf, -np.tanh(rating / 2))[:, None], np.where(broken, np.inf, 0.0))
