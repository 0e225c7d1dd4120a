"""Competitive coevolution (Angeline and Pollack, 1993), which is `ga` where no fitness exists: children play the
island's members, and the results decide who breeds and stays.

Two games say little, so each player has a Glicko rating, whose variance shrinks as it plays (Glickman, 1999). A win
over a strong member counts for more than a win over a weak one, and one unlucky game does not unseat a proven member.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, IslandLayout
from islands.algorithms.evolutionary.breeding import GaSettings, ga_layout, ga_variation, with_operators
from islands.algorithms.generational import Generational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.errors import JobError
from islands.operators.sampling import first_population
from islands.operators.variation import Variation
from islands.problems.base import Problem

# All of these are tuned.
_NEW_VARIANCE = 4.0  # of a newcomer's rating, in which a lead of 1 means odds of e to 1
_DRIFT = 0.2  # added to it each generation, since the opponents change
_INHERITED = 0.5  # the share of its parent's rating that a child starts with


@stored("match")
@dataclass(slots=True)
class Ratings:
    players: Floats  # the members, and between ask and tell their children after them
    rating: Floats  # 0 is the members' mean; minus infinity for one whose last games all failed
    variance: Floats
    fixtures: Ints  # (games, 2): the first and second player of each game last asked for
    evaluations: int
    memory: list[float]  # the selection's


class Coevolution(Generational[Ratings]):
    Settings = GaSettings
    plays_matches = True

    def __init__(self, settings: Any, context: Context) -> None:
        settings = with_operators(settings)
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
        if isinstance(settings, GaSettings):
            ga_variation(settings, problem).settle(settings)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return ga_layout(problem, horizon // 2, parallelism)

    def begin(self, initial: Floats, rng: Rng) -> Ratings:
        members = np.arange(self.size)
        circle = np.column_stack([members, np.roll(members, -1)])
        players = first_population(self.space, initial, self.size, rng)
        return Ratings(players, np.zeros(self.size), np.full(self.size, _NEW_VARIANCE), circle, 0, [])

    def propose(self, state: Ratings, demand: Demand, rng: Rng) -> Floats:
        if state.evaluations:
            parents = self._select(self.members(state), self._children, state.memory, rng)
            children = self._variation.breed(state.players, parents, rng, min(state.evaluations / self._horizon, 1.0))
            state.players = np.concatenate([state.players, children])
            state.rating = np.concatenate([state.rating, _INHERITED * _finite(state.rating)[parents]])
            state.variance = np.concatenate([state.variance + _DRIFT, np.full(len(children), _NEW_VARIANCE)])
            state.fixtures = self._draw_fixtures(rng)
        return state.players[state.fixtures].reshape(len(state.fixtures), -1)

    def update(self, state: Ratings, scored: Scored, rng: Rng) -> None:
        _rate(state, scored)
        state.evaluations += len(scored)
        if len(state.players) > self.size:
            # The survivor rule moves row numbers about, and the players follow with their ratings.
            rows = _as_population(np.arange(len(state.players), dtype=np.float64)[:, None], state.rating)
            members = rows.take(np.arange(self.size))
            self._survive(members, rows.take(np.arange(self.size, len(rows))))
            kept = members.genes[:, 0].astype(np.int64)
            state.players, state.rating, state.variance = state.players[kept], state.rating[kept], state.variance[kept]
        state.rating -= _finite(state.rating).mean()

    def immigrate(self, state: Ratings, migrants: Population, rng: Rng) -> None:
        """Ratings earned elsewhere mean nothing here: migrants replace the weakest, and start as average members."""
        places = np.argsort(state.rating, kind="stable")[: min(len(migrants), max(self.size // 2, 1))]
        state.players[places] = migrants.genes[migrants.ranking()[: len(places)]]
        state.rating[places], state.variance[places] = 0.0, _NEW_VARIANCE

    def members(self, state: Ratings) -> Population:
        return _as_population(state.players[: self.size], state.rating[: self.size])

    def _draw_fixtures(self, rng: Rng) -> Ints:
        """Each child plays a member of its own twice, once on each side."""
        children = self.size + np.arange(self._children)
        opponents = generator(rng).permutation(self.size)[: self._children]
        return np.column_stack([children, opponents, opponents, children]).reshape(-1, 2)


def _rate(state: Ratings, scored: Scored) -> None:
    """Only winning counts, and not by how much. Either player may have caused a failure, so it is a loss for both."""
    failed = np.repeat(scored.violation == np.inf, 2)
    won = np.outer(-np.sign(scored.objectives[:, 0]), [1, -1]).ravel()
    points = np.where(failed, 0.0, (1 + won) / 2)
    player, opponent = state.fixtures.ravel(), state.fixtures[:, ::-1].ravel()

    def total(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(player, amounts, len(state.rating))

    rating = _finite(state.rating)
    weight = 1 / np.sqrt(1 + 3 * state.variance[opponent] / np.pi**2)
    expected = (1 + np.tanh(weight * (rating[player] - rating[opponent]) / 2)) / 2
    state.variance = 1 / (1 / state.variance + total(weight**2 * expected * (1 - expected)))
    rating += state.variance * total(weight * (points - expected))
    broken = (total(~failed) == 0) & ((total(failed) > 0) | (state.rating == -np.inf))
    state.rating = np.where(broken, -np.inf, rating)


def _finite(rating: Floats) -> Floats:
    return np.where(rating == -np.inf, 0.0, rating)


def _as_population(genes: Floats, rating: Floats) -> Population:
    """The objective is minus the result to be expected against an average member, from -1 to 1."""
    broken = rating == -np.inf
    return Population(genes, np.where(broken, np.inf, -np.tanh(rating / 2))[:, None], np.where(broken, np.inf, 0.0))
