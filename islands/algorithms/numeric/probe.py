"""A first look at the landscape, in one batch (after Mersmann and others, "Exploratory Landscape Analysis", 2011)."""

from dataclasses import dataclass

import numpy as np

from islands.algorithms.base import Demand, record_of
from islands.algorithms.generational import Generation
from islands.algorithms.numeric.member import NumericGenerational
from islands.algorithms.numeric.noise import estimate_noise, noise_points
from islands.algorithms.record import Record
from islands.core.arrays import Floats, Rng
from islands.core.population import Scored
from islands.core.rng import generator
from islands.core.serialization import stored

_PAIRED = 6  # rows
_RUGGED_FROM = 4  # changes in the sign of the curvature; a polynomial of degree five has at most three

# Tuned on BBOB.
_STRIDES = 11
_STRIDE = 0.2  # of the way to the start, over the root of the genes
_SEPARABLE, _STRAIGHT = 1e-7, 1e-9  # relative
_MARGIN = 10  # times the noise, below which a difference means nothing
_SLIGHT = 1e-3  # of the range of values; more noise than this is the landscape's own


@stored("probe")
@dataclass(slots=True)
class ProbeState:
    scores: Floats | None = None  # not yet judged
    asked: bool = False


class LandscapeProbe(NumericGenerational[ProbeState]):
    """Separable: pairs of points that swap genes keep the sum of their values, as they do when the objective is a sum
    of terms of one gene each. Rugged: along a short straight walk, the curvature keeps changing sign or is zero."""

    def lag(self, state: Generation[ProbeState]) -> int:
        return 1

    def begin(self, initial: Floats, rng: Rng) -> ProbeState:
        return ProbeState()

    def propose(self, state: ProbeState, demand: Demand, rng: Rng) -> Floats:
        if state.scores is not None:
            _judge(state.scores, record_of(demand))
            state.scores = None
        if state.asked:
            return self.nobody.genes
        box, state.asked = self.box, True
        start, other = self.origin(record_of(demand), rng), box.sample(1, rng, 0.8)[0]
        alternate = np.arange(box.width) % 2 == 0
        rows = [start, other]
        for swapped in (alternate, generator(rng).permutation(alternate)):
            rows += [np.where(swapped, other, start), np.where(swapped, start, other)]
        stride = np.where(box.integer, 0, start - other) * _STRIDE / max(box.width, 9) ** 0.5
        rows.append(box.repair(other + np.arange(1, _STRIDES + 1)[:, None] * stride))
        return np.vstack([*rows, noise_points(box, other, rng)] if self.problem.has_evaluator else rows)

    def update(self, state: ProbeState, scored: Scored, rng: Rng) -> None:
        state.scores = np.hstack([scored.objectives, scored.excess])


def _judge(scores: Floats, record: Record) -> None:
    scores, near = np.split(scores, [_PAIRED + _STRIDES])
    if len(near):
        record.noise = estimate_noise(scores[1], near)
    values, record.rugged = scores[:, 0], False
    if not np.abs(values).max() < 1e300:
        return
    pairs, walk = values[:_PAIRED], np.append(values[1], values[_PAIRED:])
    noise = _MARGIN * record.noise.levels[0] if record.noise else 0.0
    in_pairs = min(noise * max(1, np.abs(pairs).max() / (abs(values[1]) or np.inf)), _SLIGHT * np.ptp(pairs))
    record.separable = bool(np.ptp(pairs[::2] + pairs[1::2]) < max(_SEPARABLE * np.ptp(pairs), in_pairs))
    bends = np.diff(walk, 2)
    signs = np.sign(bends[np.abs(bends) > max(_STRAIGHT * np.abs(walk).max(), min(noise, _SLIGHT * np.ptp(walk)))])
    terraced = np.count_nonzero(np.diff(walk)) < _STRIDES
    record.rugged = bool(terraced or np.count_nonzero(np.diff(signs)) >= _RUGGED_FROM)
