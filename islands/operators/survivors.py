"""Rules for who lives on. None sorts or moves those who stay: they find a threshold and overwrite the losers."""

from typing import Literal

import numpy as np
from pydantic import Field

from islands.core import limits
from islands.core.arrays import Floats
from islands.core.population import Population
from islands.errors import JobError
from islands.kernels.decorators import kernel
from islands.operators.draws import nth
from islands.operators.registry import register
from islands.operators.roles import Survive, Survivors
from islands.spec.base import Number, Whole


@kernel
def _nth_least(values: Floats, rank: int) -> float:
    """Quickselect, with no branch that depends on a single value."""
    left, size = np.empty(len(values)), len(values)
    for n in range(size):
        left[n] = values[n]
    while True:
        place = np.int64((nth(np.uint64(size), rank) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32))
        a, b, c = left[0], left[place], left[size - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        less = greater = 0
        for n in range(size):
            less += left[n] < pivot
            greater += left[n] > pivot
        if less <= rank < size - greater:
            return pivot
        kept = np.uint64(0)
        if rank < less:
            for n in range(size):
                value = left[kept] = left[n]
                kept += np.uint64(value < pivot)
        else:
            rank -= size - greater
            for n in range(size):
                value = left[kept] = left[n]
                kept += np.uint64(value > pivot)
        size = np.int64(kept).item()


@kernel
def _replace(
    genes: Floats,
    objectives: Floats,
    violation: Floats,
    new_genes: Floats,
    new_objectives: Floats,
    new_violation: Floats,
    compete: bool,
) -> None:
    """Keeps the best of old and new if they `compete`; otherwise all the new, and the best of the old."""
    size, arrivals = len(violation), len(new_violation)
    keys, feasible = np.empty(size + arrivals), 0
    for row in range(size):
        keys[row] = violation[row]
    for row in range(arrivals):
        keys[size + row] = new_violation[row] if compete else -1.0
    for row in range(len(keys)):
        feasible += keys[row] <= 0.0

    # Only at the violation of the last survivor does the objective matter, so one key can stand for both.
    level = 0.0 if feasible >= size else _nth_least(keys, size - 1)
    for row in range(size):
        keys[row] = objectives[row, 0] if keys[row] == level else (keys[row] - level) * np.inf
    for row in range(arrivals):
        key = keys[size + row]
        keys[size + row] = new_objectives[row, 0] if key == level else (key - level) * np.inf
    threshold = _nth_least(keys, size - 1)

    # Newcomers win ties, which lets a population drift across a plateau.
    ties = size
    for row in range(len(keys)):
        ties -= keys[row] < threshold
    winners, losers = np.empty(arrivals + 1, np.uint64), np.empty(size + 1, np.uint64)
    won = lost = np.uint64(0)
    for row in range(arrivals):
        tied = (keys[size + row] == threshold) & (ties > 0)
        ties -= tied
        winners[won] = row
        won += np.uint64((keys[size + row] < threshold) | tied)
    for row in range(size):
        tied = (keys[row] == threshold) & (ties > 0)
        ties -= tied
        losers[lost] = row
        lost += np.uint64(not ((keys[row] < threshold) | tied))
    for n in range(won):
        loser, winner = losers[n], winners[n]
        objectives[loser, 0], violation[loser] = new_objectives[winner, 0], new_violation[winner]
        for column in range(genes.shape[1]):
            genes[loser, column] = new_genes[winner, column]


def keep_best(old: Population, new: Population) -> None:
    """Leaves in `old` the best of both, by the one objective."""
    _replace(old.genes, old.objectives, old.violation, new.genes, new.objectives, new.violation, True)


def replace_worst(old: Population, new: Population) -> None:
    """Overwrites the worst of `old` with all of `new`, which is no larger."""
    _replace(old.genes, old.objectives, old.violation, new.genes, new.objectives, new.violation, False)


@register()
class Plus(Survivors):
    """There are as many children as parents, and the best of both survive. A child wins a tie."""

    name: Literal["plus"] = "plus"

    def counts(self, size: int) -> tuple[int, int]:
        return size, size

    def bind(self) -> Survive:
        return keep_best


@register()
class Generational(Survivors):
    """Children replace all but the best few parents."""

    name: Literal["generational"] = "generational"
    elites: Whole = Field(1, ge=0, lt=limits.ISLAND_SIZE, description="The parents that stay; none on an island of 1.")

    def counts(self, size: int) -> tuple[int, int]:
        if self.elites >= max(size, 2):
            raise JobError("algorithm.survivors.elites", f"leaves no room for children; keep it below {size}")
        elites = min(self.elites, size - 1)
        return size - elites, elites

    def bind(self) -> Survive:
        return replace_worst


@register()
class SteadyState(Survivors):
    """At each step a few children replace the worst parents. A step counts as a generation."""

    name: Literal["steady_state"] = "steady_state"
    gap: Number = Field(0.25, ge=0, le=1, description="The share replaced at each step; at least one individual is.")

    def counts(self, size: int) -> tuple[int, int]:
        children = max(round(self.gap * size), 1)
        return children, size - children

    def bind(self) -> Survive:
        return replace_worst
