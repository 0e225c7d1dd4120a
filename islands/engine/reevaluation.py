"""How noisy and match jobs choose their answer: one more small run, which evaluates the finalists afresh by
successive halving (Karnin, Koren and Somekh, 2013)."""

from dataclasses import dataclass, replace
from itertools import cycle, islice, permutations
from math import ceil, isqrt, log2
from typing import Any

import numpy as np

from islands.algorithms.base import Algorithm, Context, Demand, IslandLayout
from islands.algorithms.generational import Generational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.engine.policy import best_rows
from islands.engine.records import Contenders
from islands.evaluators.outcomes import Outcome, Outcomes, as_numbers
from islands.problems.base import Problem

FINALISTS = 8  # that each island names
_SAMPLES_EACH = 4  # the fewest evaluations that justify one more finalist


def name_finalists(algorithm: Algorithm, state: Any) -> Population:
    """Those that an island puts forward at the end of a generation."""
    return algorithm.emigrants(state, algorithm.size if len(algorithm.problem.objectives) > 1 else FINALISTS)


def choose_finalists(problem: Problem, named: Population, evaluations: int) -> Floats:
    """Picks as many different finalists as the evaluations can tell apart."""
    order = named.ranking()
    order = order[np.sort(np.unique(named.genes[order], axis=0, return_index=True)[1])]
    room = max(evaluations // _SAMPLES_EACH, 1)
    if problem.match:
        order = order[: min(max(isqrt(evaluations), 2), 2 * FINALISTS)]
    elif len(problem.objectives) == 1:
        order = order[: min(max(room // 2, 1), 2 * FINALISTS)]
    else:
        front = best_rows(named.take(order))
        order = order[front[np.unique(np.linspace(0, len(front) - 1, room).round().astype(int))]]
    return named.genes[order]


@stored("successive-halving")
@dataclass(slots=True)
class Round:
    finalists: Floats
    totals: Floats  # violation and objective, summed over the samples
    samples: Ints
    left: int  # evaluations


class SuccessiveHalving(Generational[Round]):
    """Spends exactly its evaluations. The final estimate rests on its last generation alone.

    With one noisy objective, half of them go to rounds that each drop the worse half of the finalists. The rest
    measure the winner afresh, since the samples that picked it flatter it.
    """

    plays_matches = True

    def __init__(self, context: Context, evaluations: int) -> None:
        super().__init__(None, replace(context, layout=IslandLayout(1, evaluations, interval=1, migrants=0)))

    def begin(self, initial: Floats, rng: Rng) -> Round:
        return Round(initial, np.zeros((len(initial), 2)), np.zeros(len(initial), np.int64), self.batch_limit)

    def propose(self, state: Round, demand: Demand, rng: Rng) -> Floats:
        count = len(state.finalists)
        if self.problem.match:
            pairs = sorted(permutations(range(count), 2), key=sorted) or [(0, 0)]
            return state.finalists[list(islice(cycle(pairs), state.left))].reshape(state.left, -1)
        size = state.left
        if count > 1 and len(self.problem.objectives) == 1:
            size = max((state.left - self.batch_limit // 2) // ceil(log2(count)), count)
        return state.finalists[np.arange(size) % count]

    def update(self, state: Round, scored: Scored, rng: Rng) -> None:
        state.left -= len(scored)
        if state.left:
            owners = np.arange(len(scored)) % len(state.finalists)
            scored_well = scored.violation < np.inf
            scores = np.column_stack([scored.violation, scored.objectives[:, 0]])
            np.add.at(state.totals, owners[scored_well], scores[scored_well])
            np.add.at(state.samples, owners[scored_well], 1)
            means = state.totals / np.maximum(state.samples, 1)[:, None]
            kept = np.lexsort((means[:, 1], means[:, 0], state.samples == 0))[: ceil(len(means) / 2)]
            state.finalists, state.totals, state.samples = (
                state.finalists[kept],
                state.totals[kept],
                state.samples[kept],
            )

    def immigrate(self, state: Round, migrants: Population, rng: Rng) -> None:
        raise TypeError("a re-evaluation has one island")

    def members(self, state: Round) -> Population:
        raise TypeError("a re-evaluation is read through its final estimate")


def final_estimate(problem: Problem, samples: Contenders) -> tuple[Contenders, list[int]]:
    """The winner, or the front, with mean scores and the number of samples behind each."""
    if problem.match:  # each match is a sample of both players, in which only winning counts
        first, second = np.hsplit(samples.members.genes, 2)
        lost = np.sign(samples.members.objectives)
        players = Population(np.vstack([first, second]), np.vstack([lost, -lost]), np.zeros(2 * len(lost)))
        samples = Contenders(np.vstack([samples.places] * 2), players, [{}] * len(players))
    _, firsts, owners = np.unique(samples.members.genes, axis=0, return_index=True, return_inverse=True)
    means = samples.take(firsts)
    counts = []
    for finalist in range(len(firsts)):
        own = samples.take(np.flatnonzero(owners == finalist))
        means.members.objectives[finalist] = own.members.objectives.mean(axis=0)
        means.outputs[finalist] = {name: _mean([each.get(name) for each in own.outputs]) for name in own.outputs[0]}
        counts.append(len(own))
    if problem.constrained:  # like the objectives, constraints are judged on the mean and not on the unluckiest sample
        replies = Outcomes.of([Outcome(outputs) for outputs in means.outputs])
        means.members.violation = problem.score(means.members.genes, replies).violation
    rows = best_rows(means.members)
    return means.take(rows), [counts[row] for row in rows]


def _mean(cells: list[Any]) -> Any:
    numbers = as_numbers(cells)
    varies = isinstance(numbers, np.ndarray) and (numbers != numbers[0]).any()
    return np.mean(numbers, axis=0) if varies else cells[0]
