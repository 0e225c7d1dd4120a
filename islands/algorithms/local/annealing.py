"""Simulated annealing in rounds, which sets its own temperatures and learns which moves pay."""

from dataclasses import dataclass
from math import ceil, exp, inf

import numpy as np

from islands.algorithms.discrete.stage import News, Stage
from islands.algorithms.local import energy, metropolis
from islands.algorithms.local.moves import Moves
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Scored
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.space import Space

_MODELLED_CONSTRAINTS = 16  # with more, the model predicts only their sum with the objective
_MODEL_NUMBERS = 2**19  # in the models of all walkers together
_MOST_WALKERS = 32
_HOTTEST, _COLDEST = 1.6, 0.18  # temperatures, in late downhill steps
_DESCENTS_TO_MELT = 20  # a walker with time for fewer starts colder, or it would not get back down
_DESCENTS_A_WALKER = 60
_DESCENTS_A_ROUND = 100  # at least
_LATER_HEATS = (1, 2, 0.5, 4, 0.25)  # past the horizon, in case the scale misleads


@stored("discrete.walkers")
@dataclass(slots=True)
class Walkers:
    """The arrays that metropolis.py describes, with one row for each walker."""

    active: Ints
    positions: Floats
    ahead: Floats
    values: Floats
    notes: Floats
    models: Floats

    @staticmethod
    def at(genes: Floats, constraints: int, model: Floats) -> "Walkers":
        count = len(genes)
        notes = np.zeros((count, 4))
        notes[:, [metropolis.UNSCORED, metropolis.MERGES, metropolis.LEVEL]] = 1, 2, inf
        values = np.full((count, 1 + constraints), inf)
        return Walkers(np.arange(count), genes, genes.copy(), values, notes, model[None].repeat(count, axis=0))

    def send(self, walker: int, genes: Floats) -> None:
        self.positions[walker] = self.ahead[walker] = genes
        self.values[walker] = self.notes[walker, metropolis.LEVEL] = inf
        self.notes[walker, metropolis.UNSCORED] = 1


@stored("discrete.round")
@dataclass(slots=True)
class Round:
    """A descent, whose last steps give the scale of temperatures, and then a cooling. Times are the island's."""

    number: int
    end: int
    step: float = 0.0  # the size of a late downhill step; 0 during the descent
    heat: float = 0.0  # the first temperature, in steps
    damping: float = 0.0  # the log of the factor by which too many uphill steps have cooled it
    cooling_from: int = 0
    tried: int = 0  # rows asked for
    improved_at: int = 0  # in rows asked for
    violation: float = inf  # of its best
    value: float = inf


@stored("discrete.annealing")
@dataclass(slots=True)
class Anneal:
    walkers: Walkers
    round: Round
    statistics: Floats
    columns: Floats
    figures: Floats
    records: Floats
    descent: float = 0.0  # the rows that one walker needs to reach a local optimum
    temperature: float = 0.0


class Annealing(Stage[Anneal]):
    """Each generation is shared among a few walkers. As they cool, fewer moves are accepted, so the worst walkers
    leave and the rest try more moves at once."""

    def __init__(self, space: Space, size: int, horizon: int, costly: bool) -> None:
        super().__init__(space, size, horizon)
        self.moves = Moves(space)
        # The share of rows that may be steps uphill. With more, walkers only wander; permutations melt sooner.
        self.most_uphill = 0.055 if "permutation" in space.kinds else 0.2
        # Moves that may be drawn for each one evaluated: a fixed amount of work in all, so short jobs are choosier.
        self.draws = min(max((10**8 if costly else 200_000) // horizon, 16), 1_000)

    def start(self, news: News, first: Scored, rng: Rng) -> Anneal:
        channels = 2 + news.constraints * (news.constraints <= _MODELLED_CONSTRAINTS)
        features = min(self.moves.features, _MODEL_NUMBERS // channels, 8 * self.horizon)
        model = np.zeros((1 << max(features - 1, 1).bit_length(), channels))
        columns = np.zeros((1 + news.constraints, 4))
        columns[:, [energy.WEIGHT, energy.PRICE]] = 2
        statistics = np.zeros((len(self.moves.kinds), metropolis.ERRORS + metropolis.ERROR_CLASSES))
        walkers = Walkers.at(news.best.genes.copy(), news.constraints, model)
        return Anneal(walkers, Round(0, 0), statistics, columns, np.zeros(4), np.zeros((self.size, 6)))

    def ask(self, memory: Anneal, news: News, rng: Rng) -> Floats:
        self._steer(memory, news, rng)
        walkers, rows = memory.walkers, np.empty((self.size, self.space.width))
        metropolis.propose(
            self.moves.kinds, self.moves.genes, walkers.active, walkers.ahead, walkers.values, walkers.notes,
            walkers.models, memory.statistics, memory.columns, memory.temperature, self.draws, rows, memory.records,
            rng,
        )  # fmt: skip
        return rows

    def tell(self, memory: Anneal, news: News, scored: Scored, rng: Rng) -> None:
        walkers, current = memory.walkers, memory.round
        metropolis.judge(
            self.moves.kinds, self.moves.genes, walkers.active, walkers.positions, walkers.ahead, walkers.values,
            walkers.notes, walkers.models, memory.statistics, memory.columns, memory.figures, memory.temperature,
            scored.genes, memory.records, np.concatenate((scored.objectives, scored.excess), axis=1),
        )  # fmt: skip
        current.tried += self.size
        if not current.step:
            violation, value = standing(scored, leader(scored.objectives, scored.violation))
            if (violation, value + 1e-9 * abs(value)) < (current.violation, current.value):
                current.improved_at = current.tried
            current.violation, current.value = min((violation, value), (current.violation, current.value))

    def _steer(self, memory: Anneal, news: News, rng: Rng) -> None:
        current, walkers = memory.round, memory.walkers
        if not (current.number or current.step) and standing(news.best) < (current.violation, current.value):
            # The first descent follows what other stages and islands find; later rounds keep to their own paths.
            walkers.send(0, news.best.genes[0])
            current.violation, current.value = standing(news.best)
        if not current.step:
            patience = max(current.improved_at * 0.3, (2 * self.space.width + 20) * len(walkers.active) ** 0.5)
            if current.tried - current.improved_at > patience:
                self._begin_cooling(memory, news)
        elif news.spent >= current.end or current.tried > 4 * current.end:  # known rows are free, and take no time
            self._begin_round(memory, news, rng)
        else:
            self._cool(memory, (news.spent - current.cooling_from) / (current.end - current.cooling_from))

    def _cool(self, memory: Anneal, progress: float) -> None:
        current, walkers = memory.round, memory.walkers
        coldest = min(_COLDEST, current.heat / 2)
        surplus = memory.figures.item(metropolis.UPHILL) - self.most_uphill * (1 - 0.75 * progress) * self.size
        current.damping, memory.figures[metropolis.UPHILL] = min(max(current.damping + 0.003 * surplus, 0.0), 1.0), 0
        heat = current.heat * (coldest / current.heat) ** progress * exp(-current.damping)
        memory.temperature = current.step * heat if progress < 0.97 else 0.0
        if len(walkers.active) > ceil(len(walkers.notes) ** (1 - progress**2)):
            walkers.active = np.delete(walkers.active, walkers.notes[walkers.active, metropolis.LEVEL].argmax())

    def _begin_cooling(self, memory: Anneal, news: News) -> None:
        current, walkers = memory.round, len(memory.walkers.active)
        if not current.number:
            memory.descent = float(current.tried)
            current.end = self._end_of_round(memory, news)
        current.step, current.cooling_from = exp(memory.figures[metropolis.LOG_STEP]), news.spent
        memory.figures[metropolis.FULL_STEP] = current.step
        current.end = max(current.end, news.spent + self.size)
        descents = (current.end - news.spent) / walkers / memory.descent
        current.heat = _HOTTEST * min(descents / _DESCENTS_TO_MELT, 1) ** 0.35
        if news.spent > self.horizon:
            current.heat *= _LATER_HEATS[current.number % len(_LATER_HEATS)]

    def _end_of_round(self, memory: Anneal, news: News) -> int:
        """Rounds grow, so that a good answer comes early, and one ends with the horizon."""
        length = round(max(_DESCENTS_A_ROUND * memory.descent, news.spent * (2 if news.spent < self.horizon else 0.5)))
        left = self.horizon - news.spent
        return self.horizon if 0 < left < 2 * length else news.spent + length

    def _begin_round(self, memory: Anneal, news: News, rng: Rng) -> None:
        end, model = self._end_of_round(memory, news), memory.walkers.models[memory.walkers.active[0]]
        count = min(
            (end - news.spent) / (_DESCENTS_A_WALKER * memory.descent), self.size / 2, _MODEL_NUMBERS / model.size
        )
        genes = sample(self.space, min(max(int(count), 1), _MOST_WALKERS), rng)
        if len(genes) > 1 or memory.round.number % 2:
            genes[0] = news.best.genes[0]
        if len(genes) > 1 or not memory.round.number % 2:  # a fresh descent measures the step anew
            memory.figures[metropolis.DOWNHILL] = 0
        memory.walkers, memory.temperature = Walkers.at(genes, news.constraints, model), 0.0
        memory.round = Round(memory.round.number + 1, end)
