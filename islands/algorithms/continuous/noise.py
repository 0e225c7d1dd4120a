"""CMA-ES for scores that differ from call to call."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from islands.algorithms.continuous.cma import Cma, usual_size
from islands.algorithms.continuous.searcher import Box, Searcher
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored

_MOST = 1_000  # in a first population


def noisy_size(width: int, evaluations: int) -> int:
    """The largest population that leaves the generations needed to converge: noise averages out over its members."""
    return max(usual_size(width) + 2, min(int(evaluations / (40 * sqrt(width) + width)), _MOST))


@stored("noisy-cma")
@dataclass(slots=True)
class NoisyCma(Searcher):
    """No candidate survives on a lucky score. The answer is the centre of the distribution, or its average over the
    later generations, so the last two rows of each generation score those."""

    cma: Cma
    average: Floats
    budget: int
    finalists: Population
    earlier: Population  # the finalists of the run before, in case this one ends before it has caught up
    done: bool = False

    @staticmethod
    def begin(cma: Cma, budget: int, earlier: Population) -> "NoisyCma":
        return NoisyCma(cma, cma.mean.copy(), budget, earlier, earlier)

    def ask(self, box: Box, rng: Rng) -> Floats:
        return np.vstack([self.cma.ask(box, rng), box.repair(np.array([self.cma.mean, self.average]))])

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        size = self.cma.size
        brood = scored.part(slice(size))
        self.cma.update(box, self.cma.merits(brood))
        self.average += (self.cma.mean - self.average) * (8 / (self.cma.age + 7))
        rows = [size + 1, size]
        if scored.violation[size:].any():  # the centre straddles a boundary, or its call failed
            rows += brood.ranking()[:2].tolist()
        self.finalists = scored.take(rows)
        self.budget -= len(scored)
        self.done = self.cma.done or self.budget <= 0
