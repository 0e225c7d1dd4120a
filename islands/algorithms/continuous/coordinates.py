"""Global line searches along all coordinates at once, after the Brent-STEP method of Baudis and Posik (2015)."""

from dataclasses import dataclass
from math import inf

import numpy as np

from islands.algorithms.continuous.searcher import Box, Searcher
from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.population import Scored
from islands.core.rng import uniform
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

WIDEST = 2_000  # genes; a sweep holds their square
_POINTS = 200  # remembered on each line


@stored("coordinates")
@dataclass(slots=True)
class Coordinates(Searcher):
    """A sweep scores the base point and one probe on each line through it; the base then takes every improvement.

    Heights along a line are relative to the base, so they stay true as other genes move if the objective is separable.
    """

    base: Floats
    positions: Floats  # (genes, _POINTS), each row sorted
    heights: Floats
    counts: Ints
    probes: Floats  # NaN for a line that is exhausted
    patience: int  # sweeps without a gain
    value: float = inf
    sweeps: int = 0
    stale: int = 0
    done: bool = False

    @staticmethod
    def begin(box: Box, base: Floats, patience: int) -> "Coordinates":
        positions = np.zeros((box.width, _POINTS))
        positions[:, 0] = base
        counts = np.ones(box.width, np.int64)
        return Coordinates(base.copy(), positions, np.zeros_like(positions), counts, np.zeros(box.width), patience)

    def ask(self, box: Box, rng: Rng) -> Floats:
        least_gain = 1e-13 * abs(self.value) if self.sweeps else 0.0
        _choose(
            self.positions, self.heights, self.counts, box.low, box.high, box.whole, self.sweeps, least_gain,
            self.probes, rng,
        )  # fmt: skip
        lines = np.flatnonzero(~np.isnan(self.probes))
        rows = self.base[None].repeat(len(lines) + 1, axis=0)
        rows[np.arange(1, len(rows)), lines] = self.probes[lines]
        return rows

    def tell(self, box: Box, scored: Scored, rng: Rng) -> None:
        values = np.where(scored.violation > 0, inf, scored.objectives[:, 0])
        value = values.item(0)
        self.sweeps += 1
        self.stale = 0 if value < self.value - 1e-13 * abs(value) else self.stale + 1
        self.value = min(self.value, value)
        self.done = value == inf or len(values) == 1 or self.stale > self.patience or self.sweeps == _POINTS - 1
        if not self.done:
            _record(self.positions, self.heights, self.counts, self.probes, values, self.base)


@kernel
def _choose(
    positions: Floats, heights: Floats, counts: Ints, low: Floats, high: Floats, whole: Bools, sweeps: int,
    least_gain: float, probes: Floats, rng: Rng,
) -> None:  # fmt: skip
    """Each line probes its bounds; then the lowest dip that a parabola promises below the base; and failing that, or
    now and then, the gap in which the gentlest curve would reach below the base."""
    for gene in range(len(counts)):
        x, h, count = positions[gene], heights[gene], counts[gene]
        resolution = 0.5 if whole[gene] else 1e-11 * (high[gene] - low[gene])
        probe = np.nan
        if x[0] > low[gene]:
            probe = low[gene]
        elif x[count - 1] < high[gene]:
            probe = high[gene]
        relief = 0.0
        for k in range(count):
            relief += min(h[k], 1e100) / count
        if np.isnan(probe) and sweeps % 8 != 7:
            lowest = -least_gain
            for k in range(1, count - 1):
                if h[k] <= h[k - 1] and h[k] <= h[k + 1]:
                    left, right = (h[k] - h[k - 1]) / (x[k] - x[k - 1]), (h[k + 1] - h[k]) / (x[k + 1] - x[k])
                    bend = (right - left) / (x[k + 1] - x[k - 1])
                    shift = -(left + bend * (x[k] - x[k - 1])) / (2 * bend)
                    if h[k] - bend * shift**2 < lowest and abs(shift) > resolution:
                        lowest, probe = h[k] - bend * shift**2, x[k] + shift
                        before, after = x[k] - x[k - 1], x[k + 1] - x[k]
                        if sweeps % 3 == 2 and max(before, after) > 30 * min(before, after):
                            # A far end makes parabolas creep; a probe on that side brings it in.
                            reach = np.sqrt(before * after)
                            probe = x[k] + (reach if after > before else -reach)
        if np.isnan(probe):
            easiest, depth = np.inf, 1e-4 * relief
            for k in range(count - 1):
                gap = x[k + 1] - x[k]
                difficulty = (np.sqrt(min(h[k], 1e100) + depth) + np.sqrt(min(h[k + 1], 1e100) + depth)) / gap
                if gap > 3 * resolution and difficulty < easiest:
                    easiest, probe = difficulty, x[k] + gap * (0.4 + 0.2 * uniform(rng))
        probes[gene] = np.rint(probe) if whole[gene] else probe


@kernel
def _record(positions: Floats, heights: Floats, counts: Ints, probes: Floats, values: Floats, base: Floats) -> None:
    row = 0
    for gene in range(len(counts)):
        if np.isnan(probes[gene]):
            continue
        row += 1
        x, h, k = positions[gene], heights[gene], counts[gene]
        while k and x[k - 1] > probes[gene]:
            x[k], h[k] = x[k - 1], h[k - 1]
            k -= 1
        height = max(values[row] - values[0], -1e300)
        x[k], h[k] = probes[gene], height
        counts[gene] += 1
        if height < 0:
            base[gene] = probes[gene]
            for k in range(counts[gene]):
                h[k] -= height
