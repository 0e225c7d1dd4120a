"""A first look at the landscape, in one batch."""

from dataclasses import dataclass

import numpy as np

from islands.algorithms.continuous.searcher import Box, Searcher
from islands.core.arrays import Floats, Rng
from islands.core.population import Scored
from islands.core.rng import generator
from islands.core.serialization import stored

_STRIDES = 11
_RUGGED_FROM = 4  # changes in the sign of the curvature; a polynomial of degree five has at most three


@stored("survey")
@dataclass(slots=True)
class Survey(Searcher):
    """Separable: pairs of points that swap genes keep the sum of their values, as they do when the objective is a sum
    of terms of one gene each. Rugged: along a short straight walk, the curvature keeps changing sign or is zero."""

    start: Floats
    separable: bool = False
    rugged: bool = False
    done: bool = False

    def ask(self, box: Box, rng: Rng) -> Floats:
        start, other = self.start, box.sample(1, rng, 0.8)[0]
        alternate = np.arange(box.width) % 2 == 0
        rows = [start, other]
        for swapped in (alternate, generator(rng).permutation(alternate)):
            rows += [np.where(swapped, other, start), np.where(swapped, start, other)]
        stride = np.where(box.whole, 0, start - other) * 0.2 / max(box.width, 9) ** 0.5
        return box.repair(np.vstack([*rows, other + np.arange(1, _STRIDES + 1)[:, None] * stride]))

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        values = scored.objectives[:, 0]
        self.done = True
        if not np.abs(values).max() < 1e300:
            return
        pairs, walk = values[:6], np.append(values[1], values[6:])
        self.separable = bool(np.ptp(pairs[::2] + pairs[1::2]) < 1e-7 * np.ptp(pairs))
        bends = np.diff(walk, 2)
        signs = np.sign(bends[np.abs(bends) > 1e-9 * np.abs(walk).max()])
        terraced = np.count_nonzero(np.diff(walk)) < _STRIDES
        self.rugged = bool(terraced or np.count_nonzero(np.diff(signs)) >= _RUGGED_FROM)
