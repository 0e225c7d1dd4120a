"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) in rounds, which sets its own temperatures and learns
which moves pay. It is a member of a portfolio, and keeps time by the record."""

from dataclasses import dataclass
from math import ceil, exp, inf
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, record_of
from islands.algorithms.local import metropolis, penalties
from islands.algorithms.local.metropolis import Chains, Lessons
from islands.algorithms.local.moves import neighbourhood_of
from islands.algorithms.overlapping import Batches, Overlapping
from islands.algorithms.record import Record, leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.operators.sampling import sample

_MODELLED_CONSTRAINTS = 16  # with more, the model predicts only their sum with the objective
_MODEL_NUMBERS = 2**19  # in the models of all chains together
_ROUNDING = 1e-9  # a smaller relative gain is none

# All of these are tuned, on drawn instances of benchmarks.combinatorial.
_FEATURES_PER_EVALUATION = 8  # more would never be seen
_DRAWS = 16, 1_000  # for one move evaluated: the least and the most
_ALL_DRAWS = {False: 200_000, True: 10**8}  # without and with an evaluator; so short jobs are choosier
_FIRST_WEIGHT = 2.0
_MOST_CHAINS = 32
_PATIENCE = 0.3  # a descent ends after this share of its length without a gain,
_PATIENCE_PER_GENE, _LEAST_PATIENCE = 2, 20  # and no sooner than this
_HOTTEST, _COLDEST = 1.6, 0.18  # temperatures, in late downhill steps
_DESCENTS_TO_MELT, _MELTING_POWER = 20, 0.35  # a chain with time for fewer starts colder, or it would not get back down
_DESCENTS_A_CHAIN = 60
_DESCENTS_A_ROUND = 100  # at least
_GROWTH, _LATER_GROWTH = 2, 0.5  # a round's length over all before it, up to the horizon and past it
_LATER_HEATS = (1, 2, 0.5, 4, 0.25)  # past the horizon, in case the scale misleads
_MOST_UPHILL, _MOST_UPHILL_ORDERS = 0.2, 0.055  # share of rows; with more, chains only wander
_UPHILL_DECLINE, _DAMPING_RATE = 0.75, 0.003
_QUENCH_FROM = 0.97  # of a cooling
_FREE_ROWS = 4  # a round also ends after this many times its rows, since known ones take no time


@stored("annealing.round")
@dataclass(slots=True)
class Round:
    """A descent, whose last steps give the scale of temperatures, and then a cooling. Times are the record's."""

    number: int
    end: int
    chains: Chains
    active: Ints
    step: float = 0.0  # the size of a late downhill step; 0 during the descent
    heat: float = 0.0  # the first temperature, in steps
    damping: float = 0.0  # the log of the factor by which too many uphill steps have cooled it
    temperature: float = 0.0
    cooling_from: int = 0
    tried: int = 0  # rows scored
    improved_at: int = 0  # in rows scored
    violation: float = inf  # of its best
    value: float = inf

    def __post_init__(self) -> None:
        self.chains = Chains(*self.chains)  # a tuple is unpacked as a list

    @staticmethod
    def begin(number: int, end: int, genes: Floats, columns: int, model: Floats) -> "Round":
        count = len(genes)
        notes = np.zeros((count, metropolis.ABANDONED + 1))
        notes[:, [metropolis.UNSCORED, metropolis.MERGES, metropolis.LEVEL]] = 1, metropolis.FIRST_MERGES, inf
        chains = Chains(genes, np.full((count, columns), inf), genes.copy(), notes, model[None].repeat(count, axis=0))
        return Round(number, end, chains, np.arange(count))

    def follow(self, best: Population) -> None:
        chains = self.chains
        chains.positions[0] = chains.ahead[0] = best.genes[0]
        chains.values[0] = chains.notes[0, metropolis.LEVEL] = inf
        chains.notes[0, metropolis.UNSCORED] = 1
        chains.notes[0, metropolis.ABANDONED] += 1
        self.violation, self.value = standing(best)


@stored("annealing")
@dataclass(slots=True)
class AnnealingState:
    lessons: Any = None  # both are None until a result that did not fail is on record
    round: Any = None
    rounds: int = 0  # begun, so that batches of earlier ones can be passed over
    descent: float = 0.0  # the rows that one chain needs to reach a local optimum

    def __post_init__(self) -> None:
        self.lessons = self.lessons and Lessons(*self.lessons)


class Annealing(Overlapping[AnnealingState]):
    """Each batch is shared among a few chains. As they cool, fewer moves are accepted, so the worst chains leave and
    the rest try more moves at once."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._horizon = max(context.horizon // context.layout.count, 1)
        self._neighbourhood = neighbourhood_of(self.space)
        self._most_uphill = _MOST_UPHILL_ORDERS if "permutation" in self.space.kinds else _MOST_UPHILL
        self._draws = min(max(_ALL_DRAWS[self.problem.has_evaluator] // self._horizon, _DRAWS[0]), _DRAWS[1])

    def usual_parallelism(self) -> int:
        return self.size

    def state_bytes(self) -> int:
        return 8 * min(2 * _MODEL_NUMBERS, 4 * _MOST_CHAINS * self._neighbourhood.features * _MODELLED_CONSTRAINTS)

    def begin(self, rng: Rng) -> AnnealingState:
        return AnnealingState()

    def propose(self, state: AnnealingState, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        record = record_of(demand)
        if not len(record.best):
            return record.pending[:0], None
        # A best from elsewhere may come before the number of constraints is known.
        if state.round is None or len(state.lessons.penalties) != 1 + record.best.excess.shape[1]:
            self._begin_first_round(state, record.best)
        self._steer(state, record, count, rng)
        current, chains = state.round, state.round.chains
        moves = np.zeros((max(count, len(current.active)), metropolis.THRESHOLD + 1))
        proposal = moves, current.active, chains.ahead.copy(), chains.values.copy(), chains.notes.copy()
        tables = self._neighbourhood[:], chains[:], state.lessons[:], proposal
        return metropolis.propose(tables, current.temperature, self._draws, rng), (state.rounds, proposal)

    def tell(self, state: Batches[AnnealingState], ids: Ints, scored: Scored, rng: Rng) -> None:
        """A descent notes its gains before their batches are whole, or it would take them for other members'."""
        current = state.method.round
        if current is not None:
            current.tried += len(ids)
        if current is not None and not current.step:
            violation, value = standing(scored, leader(scored.objectives, scored.violation))
            if (violation, value + _ROUNDING * abs(value)) < (current.violation, current.value):
                current.improved_at = current.tried
            current.violation, current.value = min((violation, value), (current.violation, current.value))
        super().tell(state, ids, scored, rng)

    def update(self, state: AnnealingState, notes: Any, scored: Scored, rng: Rng) -> None:
        (number, proposal), current = notes, state.round
        if number == state.rounds and len(state.lessons.penalties) == 1 + scored.excess.shape[1]:
            results = (
                np.concatenate((scored.objectives, scored.excess), 1) if self.problem.constrained else scored.objectives
            )
            tables = self._neighbourhood[:], current.chains[:], state.lessons[:], tuple(proposal)
            metropolis.judge(tables, current.temperature, scored.genes, results)

    def immigrate(self, state: AnnealingState, results: Population, rng: Rng) -> None:
        """It takes the best from the record."""

    def members(self, state: AnnealingState) -> Population:
        return Population.empty(self.space.width, 1)

    def _begin_first_round(self, state: AnnealingState, best: Scored) -> None:
        constraints = best.excess.shape[1]
        channels = 2 + constraints * (constraints <= _MODELLED_CONSTRAINTS)
        room = min(_MODEL_NUMBERS // channels, _FEATURES_PER_EVALUATION * self._horizon)
        model = np.zeros((1 << max(min(self._neighbourhood.features, room) - 1, 1).bit_length(), channels))
        table = np.zeros((1 + constraints, penalties.PRICE + 1))
        table[:, [penalties.WEIGHT, penalties.PRICE]] = _FIRST_WEIGHT
        kinds = np.zeros((len(self._neighbourhood.kinds), metropolis.ERRORS + metropolis.ERROR_CLASSES))
        state.lessons = Lessons(kinds, table, np.zeros(metropolis.FULL_STEP + 1))
        state.rounds += 1
        state.round = Round.begin(0, 0, best.genes.copy(), len(table), model)

    def _steer(self, state: AnnealingState, record: Record, count: int, rng: Rng) -> None:
        current = state.round
        if not current.step:
            # The first descent follows what other members and islands find; later rounds keep to their own paths.
            if not current.number and standing(record.best) < (current.violation, current.value):
                current.follow(record.best)
            least = (_PATIENCE_PER_GENE * self.space.width + _LEAST_PATIENCE) * len(current.active) ** 0.5
            if current.tried - current.improved_at > max(_PATIENCE * current.improved_at, least):
                self._begin_cooling(state, record.spent)
        elif record.spent >= current.end or current.tried > _FREE_ROWS * current.end:
            self._begin_round(state, record, rng)
        else:
            self._cool(state, (record.spent - current.cooling_from) / (current.end - current.cooling_from), count)

    def _cool(self, state: AnnealingState, progress: float, count: int) -> None:
        current, steps, notes = state.round, state.lessons.steps, state.round.chains.notes
        coldest = min(_COLDEST, current.heat / 2)
        surplus = steps.item(metropolis.UPHILL) - self._most_uphill * (1 - _UPHILL_DECLINE * progress) * count
        current.damping, steps[metropolis.UPHILL] = min(max(current.damping + _DAMPING_RATE * surplus, 0.0), 1.0), 0
        heat = current.heat * (coldest / current.heat) ** progress * exp(-current.damping)
        current.temperature = current.step * heat if progress < _QUENCH_FROM else 0.0
        if len(current.active) > ceil(len(notes) ** (1 - progress**2)):
            current.active = np.delete(current.active, notes[current.active, metropolis.LEVEL].argmax())

    def _begin_cooling(self, state: AnnealingState, spent: int) -> None:
        current, steps = state.round, state.lessons.steps
        if not current.number:
            state.descent = float(current.tried)
            current.end = self._end_of_round(state, spent)
        steps[metropolis.FULL_STEP] = current.step = exp(steps[metropolis.LOG_STEP])
        current.cooling_from, current.end = spent, max(current.end, spent + self.size)
        descents = (current.end - spent) / len(current.active) / state.descent
        current.heat = _HOTTEST * min(descents / _DESCENTS_TO_MELT, 1) ** _MELTING_POWER
        if spent > self._horizon:
            current.heat *= _LATER_HEATS[current.number % len(_LATER_HEATS)]

    def _end_of_round(self, state: AnnealingState, spent: int) -> int:
        """Rounds grow, so that a good answer comes early, and one ends with the horizon."""
        left = self._horizon - spent
        length = round(max(_DESCENTS_A_ROUND * state.descent, spent * (_GROWTH if left > 0 else _LATER_GROWTH)))
        return self._horizon if 0 < left < 2 * length else spent + length

    def _begin_round(self, state: AnnealingState, record: Record, rng: Rng) -> None:
        last = state.round
        end, model = self._end_of_round(state, record.spent), last.chains.models[last.active[0]]
        affordable = (end - record.spent) / (_DESCENTS_A_CHAIN * state.descent)
        count = min(affordable, self.size / 2, _MODEL_NUMBERS / model.size, _MOST_CHAINS)
        genes = sample(self.space, max(int(count), 1), rng)
        if len(genes) > 1 or last.number % 2:
            genes[0] = record.best.genes[0]
        if len(genes) > 1 or not last.number % 2:  # a fresh descent measures the step anew
            state.lessons.steps[metropolis.DOWNHILL] = 0
        state.rounds += 1
        state.round = Round.begin(last.number + 1, end, genes, len(state.lessons.penalties), model)
