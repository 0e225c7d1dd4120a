"""Turns scores into weights for the proportional selections."""

from typing import Literal

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats
from islands.core.population import Population
from islands.kernels.decorators import kernel
from islands.operators.registry import register
from islands.operators.roles import Scaling
from islands.spec.base import Number, Whole

_HUGE = 1e150  # fitness is cut off here, so that sums of squares stay finite


def weights_of(population: Population, scaling: Scaling, memory: list[float]) -> Floats:
    """Failed individuals weigh nothing. If that leaves no weight at all, the best share it evenly."""
    fitness = _fitness(population.objectives, population.violation)
    scored = fitness[fitness > -np.inf]
    return _above(fitness, float(scaling.baseline(scored, memory))) if len(scored) else np.ones(len(fitness))


@kernel
def _fitness(objectives: Floats, violation: Floats) -> Floats:
    """Greater is better. The infeasible lie below the worst feasible one in proportion to their violation, over a
    stretch as wide as the feasible ones cover."""
    fitness = np.empty(len(violation))
    worst, best, most_violation = np.inf, -np.inf, 0.0
    for row in range(len(violation)):
        fitness[row] = min(max(-objectives[row, 0], -_HUGE), _HUGE)
        if violation[row] == 0.0:
            worst, best = min(worst, fitness[row]), max(best, fitness[row])
        elif violation[row] < np.inf:
            most_violation = max(most_violation, violation[row])
    if worst > best:
        worst = best = 0.0
    stretch = best - worst if best > worst else max(abs(worst), 1.0)
    for row in range(len(violation)):
        if violation[row] == np.inf:
            fitness[row] = -np.inf
        elif violation[row] > 0.0:
            fitness[row] = worst - stretch * (violation[row] / most_violation)
    return fitness


@kernel
def _above(fitness: Floats, baseline: float) -> Floats:
    best = -np.inf
    for value in fitness:
        best = max(best, value)
    weights = np.empty(len(fitness))
    for row in range(len(fitness)):
        weights[row] = max(fitness[row] - baseline, 0.0) if best > baseline else np.float64(fitness[row] == best)
    return weights


@register()
class Unscaled(Scaling):
    """Fitness as it is: the objective when maximising, and minus the objective when minimising. In a generation where
    any is negative, the worst is subtracted from all."""

    name: Literal["none"] = "none"

    def baseline(self, fitness: Floats, memory: list[float]) -> float:
        return min(fitness.min(), 0.0)


@register()
class Window(Scaling):
    """Subtracts the worst fitness of the last few generations."""

    name: Literal["window"] = "window"
    generations: Whole = Field(3, ge=1, le=10_000, description="How many generations count, this one included.")

    def baseline(self, fitness: Floats, memory: list[float]) -> float:
        memory.append(float(fitness.min()))
        del memory[: -self.generations]
        return min(memory)


@register()
class Sigma(Scaling):
    """Fitness f becomes max(f - (mean - c x deviation), 0)."""

    name: Literal["sigma"] = "sigma"
    c: Number = Field(2.0, ge=0, le=1e6, description="How many deviations below the mean the chance reaches zero.")

    def baseline(self, fitness: Floats, memory: list[float]) -> float:
        return float(fitness.mean() - self.c * fitness.std())
