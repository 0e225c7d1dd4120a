"""What a job's result is: one best solution, a front, or the winner of a re-evaluation."""

import numpy as np

from islands.core.arrays import Bools, Floats, Ints
from islands.core.population import Population
from islands.engine.front import extend_front
from islands.engine.records import Contenders
from islands.problems.base import Problem

_MOST_REEVALUATIONS = 1_000


class OneBest:
    """The best of all that were scored. A run always keeps that one, and the other policies keep more beside it."""

    trusts_scores = True  # whether one evaluation says what a candidate is worth
    needs_only_leaders = True  # whether a candidate is of no interest once an earlier one is as good

    def contenders(self, front: Floats, scored: Population, improved: Ints, first: bool) -> tuple[Ints, Floats]:
        """The rows that an island should report, and its new `front`. `improved` are those that beat its best, and
        `first` says that nobody has been named a finalist yet."""
        return improved, front

    def keep(self, kept: Contenders, new: Contenders, islands: int) -> tuple[Contenders, int]:
        """What to keep beside the best, and the last position at which that got better."""
        return kept, 0

    def answer(self, best: Contenders, kept: Contenders) -> Contenders:
        return best

    def reserve(self, evaluations: int) -> int:
        """The part of a budget that is kept for re-evaluation."""
        return 0


class Front(OneBest):
    needs_only_leaders = False

    def contenders(self, front: Floats, scored: Population, improved: Ints, first: bool) -> tuple[Ints, Floats]:
        rows, entered = extend_front(front, scored.objectives, scored.violation)
        entered[improved] = True
        return np.flatnonzero(entered), np.concatenate([front, scored.objectives])[rows]

    def keep(self, kept: Contenders, new: Contenders, islands: int) -> tuple[Contenders, int]:
        rows, entered = extend_front(kept.members.objectives, new.members.objectives, new.members.violation)
        return Contenders.join([kept, new]).take(rows), int(new.places[entered, 0].max(initial=0))

    def answer(self, best: Contenders, kept: Contenders) -> Contenders:
        return kept if len(kept) else best


class Reevaluated(OneBest):
    """For noisy and match jobs. One score proves little, so the islands name finalists, which are evaluated afresh."""

    trusts_scores = needs_only_leaders = False

    def contenders(self, front: Floats, scored: Population, improved: Ints, first: bool) -> tuple[Ints, Floats]:
        return np.flatnonzero((scored.violation < np.inf) & first), front

    def keep(self, kept: Contenders, new: Contenders, islands: int) -> tuple[Contenders, int]:
        """Those of each island's latest generation."""
        named = Contenders.join([kept, new])
        positions, latest = named.places[:, 0], np.zeros(islands, np.int64)
        np.maximum.at(latest, positions % islands, positions)
        return named.take(np.flatnonzero(positions == latest[positions % islands])), 0

    def answer(self, best: Contenders, kept: Contenders) -> Contenders:
        return kept.take(kept.members.ranking()[:1])

    def reserve(self, evaluations: int) -> int:
        return min(max(evaluations // 10, 1), _MOST_REEVALUATIONS, evaluations - 1)


def policy_for(problem: Problem) -> OneBest:
    if problem.noisy or problem.match:
        return Reevaluated()
    return Front() if len(problem.objectives) > 1 else OneBest()


def meets(members: Population, target: float) -> Bools:
    return (members.violation == 0) & (members.objectives[:, 0] <= target)


def best_rows(members: Population) -> Ints:
    """The front; or the best one, with one objective or with nothing feasible."""
    if members.objectives.shape[1] == 1 or not (members.violation == 0).any():
        return members.ranking()[:1]
    return extend_front(members.objectives[:0], members.objectives, members.violation)[0]
