"""Brent-STEP: global line searches along all coordinates at once (Baudis and Posik, "Global Line Search Algorithm
Hybridized with Quadratic Interpolation and Its Extension to Separable Functions", 2015)."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from islands.algorithms.base import USUAL_LAG, Demand, record_of
from islands.algorithms.generational import Generation
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.member import NumericGenerational
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Scored
from islands.core.rng import uniform
from islands.core.serialization import stored
from islands.kernels.decorators import kernel

WIDEST = 2_000  # genes; a sweep holds their square
_POINTS = 200  # remembered on each line

# Tuned on BBOB.
_PATIENCE, _SEPARABLE_PATIENCE = 30, 60  # sweeps without a gain
_STEP_EVERY = 8  # sweeps; the paper has 10
_DEPTH = 1e-4  # how far below the base STEP aims, as a share of a line's mean height
_LOPSIDED = 30  # the ratio of a bracket's sides
_RESOLUTION = 1e-11  # as a share of a range
_LEAST_GAIN = 1e-13  # relative
_SHARPER = 1_000  # how far the noise must fall for the lines to be drawn again
_GAINING = 3  # sweeps since the last gain, up to which the search counts as gaining fast


class _Lines(NamedTuple):
    positions: Floats  # (genes, _POINTS), each row sorted
    heights: Floats  # relative to the base, so they stay true as other genes move if the objective is separable
    counts: Ints
    probes: Floats  # NaN for a line that is exhausted


@stored("brent-step.run")
@dataclass(slots=True)
class Sweeps:
    base: Floats
    lines: list[np.ndarray]  # the fields of `_Lines`
    patience: int
    value: float = inf
    noise: float = 0.0  # of the heights
    sweeps: int = 0
    stale: int = 0
    done: bool = False


@stored("brent-step")
@dataclass(slots=True)
class BrentStepState:
    run: Sweeps | None = None
    runs: int = 0


class BrentStep(NumericGenerational[BrentStepState]):
    """A sweep scores the base point and one probe on each line through it; the base then takes every improvement."""

    def state_bytes(self) -> int:
        return 8 * self.box.width * (2 * _POINTS + self.box.width)

    def lag(self, state: Generation[BrentStepState]) -> int:
        return 1 if state.method.run and state.method.run.stale <= _GAINING else USUAL_LAG

    def has_work(self, state: BrentStepState, demand: Demand) -> bool:
        return bool(len(record_of(demand).best))

    def begin(self, initial: Floats, rng: Rng) -> BrentStepState:
        return BrentStepState()

    def propose(self, state: BrentStepState, demand: Demand, rng: Rng) -> Floats:
        if state.run is None and self.has_work(state, demand):
            record, width = record_of(demand), self.box.width
            base, positions = self.origin(record, rng), np.zeros((width, _POINTS))
            positions[:, 0] = base
            lines = [positions, np.zeros_like(positions), np.ones(width, np.int64), np.zeros(width)]
            state.run = Sweeps(base, lines, _SEPARABLE_PATIENCE if record.separable else _PATIENCE)
            state.runs += 1
        run = state.run
        if run is None or run.done:
            state.run = None
            return self.nobody.genes
        noise, (positions, heights, counts, probes) = record_of(demand).noise, run.lines
        level = noise.at(run.value) if noise else 0.0
        if level < run.noise / _SHARPER:  # the heights on record are too coarse now
            positions[:, 0], heights[:, 0], counts[:], run.noise = run.base, 0, 1, level
        run.noise = max(run.noise, level)
        least_gain = max(_LEAST_GAIN * abs(run.value), run.noise) if run.sweeps else 0.0
        _choose(_Lines(*run.lines), self.box, run.sweeps, least_gain, rng)
        probed = np.flatnonzero(~np.isnan(probes))
        rows = run.base[None].repeat(len(probed) + 1, axis=0)
        rows[np.arange(1, len(rows)), probed] = probes[probed]
        return rows

    def update(self, state: BrentStepState, scored: Scored, rng: Rng) -> None:
        run = state.run
        assert run is not None
        values = np.where(scored.violation > 0, inf, scored.objectives[:, 0])
        value = values.item(0)
        run.sweeps += 1
        run.stale = 0 if value < run.value - _LEAST_GAIN * abs(value) else run.stale + 1
        run.value = min(run.value, value)
        run.done = value == inf or len(values) == 1 or run.stale > run.patience or run.sweeps == _POINTS - 1
        if not run.done:
            _record(_Lines(*run.lines), values, run.base)


class SeparableBrentStep(BrentStep):
    """One run, if the landscape probe finds the objective separable."""

    def has_work(self, state: BrentStepState, demand: Demand) -> bool:
        return record_of(demand).separable and not state.runs


@kernel
def _choose(lines: _Lines, box: Box, sweeps: int, least_gain: float, rng: Rng) -> None:
    """Each line probes its bounds; then the lowest dip that a parabola promises below the base; and failing that, or
    now and then, the gap in which the gentlest curve would reach below the base."""
    positions, heights, counts, probes = lines
    low, high, integer = box.low, box.high, box.integer
    for gene in range(len(counts)):
        x, h, count = positions[gene], heights[gene], counts[gene]
        resolution = 0.5 if integer[gene] else _RESOLUTION * (high[gene] - low[gene])
        probe = np.nan
        if x[0] > low[gene]:
            probe = low[gene]
        elif x[count - 1] < high[gene]:
            probe = high[gene]
        relief = 0.0
        for k in range(count):
            relief += min(h[k], 1e100) / count
        if np.isnan(probe) and (sweeps + 1) % _STEP_EVERY:
            lowest = -least_gain
            for k in range(1, count - 1):
                if h[k] <= h[k - 1] and h[k] <= h[k + 1]:
                    left, right = (h[k] - h[k - 1]) / (x[k] - x[k - 1]), (h[k + 1] - h[k]) / (x[k + 1] - x[k])
                    bend = (right - left) / (x[k + 1] - x[k - 1])
                    shift = -(left + bend * (x[k] - x[k - 1])) / (2 * bend)
                    if h[k] - bend * shift**2 < lowest and abs(shift) > resolution:
                        lowest, probe = h[k] - bend * shift**2, x[k] + shift
                        before, after = x[k] - x[k - 1], x[k + 1] - x[k]
                        if sweeps % 3 == 2 and max(before, after) > _LOPSIDED * min(before, after):
                            # A far end makes parabolas creep; a probe on that side brings it in.
                            reach = np.sqrt(before * after)
                            probe = x[k] + (reach if after > before else -reach)
        if np.isnan(probe):
            easiest, depth = np.inf, _DEPTH * relief
            for k in range(count - 1):
                gap = x[k + 1] - x[k]
                difficulty = (np.sqrt(min(h[k], 1e100) + depth) + np.sqrt(min(h[k + 1], 1e100) + depth)) / gap
                if gap > 3 * resolution and difficulty < easiest:
                    easiest, probe = difficulty, x[k] + gap * (0.4 + 0.2 * uniform(rng))
        probes[gene] = np.rint(probe) if integer[gene] else probe


@kernel
def _record(lines: _Lines, values: Floats, base: Floats) -> None:
    positions, heights, counts, probes = lines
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
