"""How much a candidate is worth trying: its expected improvement, over fixed draws from the posterior."""

import numpy as np
import scipy

from islands.algorithms.surrogate.posterior import Posterior
from islands.core.arrays import Floats
from islands.core.population import Population
from islands.kernels.decorators import kernel

_DRAWS = 24
# The chance of success is (1 + (distance to a success / distance to a failure) ** _STEEPNESS) ** -_CAUTION. Tuned.
_STEEPNESS, _CAUTION = 6, 8


class Acquisition:
    """`rivals` are the results to beat: feasible ones, or one that is not. `failed` holds the genes of failed calls."""

    def __init__(self, posterior: Posterior, rivals: Population, scales: Floats, failed: Floats, normals: Floats):
        self._posterior, self._scales, self._failed, self._normals = posterior, scales, failed, normals
        self._front, self._violation = rivals.objectives / scales, rivals.violation.item(0)
        self.slack: Floats | None = None  # each constraint's excess that is to be ignored

    def __call__(self, genes: Floats) -> Floats:
        drawn, nearest = self._posterior.draw(genes, self._normals)
        gains = improvement(drawn.objectives / self._scales, self._front)
        violations = drawn.violation if self.slack is None else (drawn.excess - self.slack).clip(0).sum(axis=1)
        worth = _expected(gains, violations, self._violation, len(self._normals))
        if len(self._failed):
            ratio = np.minimum(nearest / (self._posterior.distance(genes, self._failed) + 1e-100), 1e3)
            worth *= (1 + ratio**_STEEPNESS) ** (-_CAUTION * np.sign(worth))
        return np.where(nearest > 0, worth, -np.inf)


def stratified_normals(columns: int, random: np.random.Generator) -> Floats:
    """A Latin hypercube of standard normal numbers."""
    quantiles = scipy.special.ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    return random.permuted(quantiles[:, None].repeat(columns, axis=1), axis=0)


@kernel
def improvement(objectives: Floats, front: Floats) -> Floats:
    """How far each row could worsen in all objectives before `front` dominated it; negative if it does already.

    This is the maximin improvement of Svenson and Santner (2016). With one objective it is the usual one.
    """
    columns = objectives.T.copy()
    gains, leads = np.full(len(objectives), np.inf), np.empty(len(objectives))
    for rival in front:
        leads[:] = -np.inf
        for column in range(len(rival)):
            value, values = rival[column], columns[column]
            for row in range(len(leads)):
                leads[row] = max(leads[row], value - values[row])
        for row in range(len(leads)):
            gains[row] = min(gains[row], leads[row])
    return gains


@kernel
def _expected(gains: Floats, violations: Floats, to_beat: float, draws: int) -> Floats:
    """The mean gain of each candidate's feasible draws; until something is feasible, the mean fall in violation.

    Where no draw gains, the nearest miss gives a negative worth. As with the logarithm of Ament and others (2023), the
    search for a candidate then still has a slope to follow.
    """
    worth = np.empty(len(gains) // draws)
    for candidate in range(len(worth)):
        total, miss = 0.0, 1e3
        for row in range(candidate * draws, (candidate + 1) * draws):
            gain, violation = gains[row], violations[row]
            if to_beat > 0:
                gain, violation = 1 - violation / to_beat + (violation == 0), 0.0
            if violation > 0:
                miss = min(miss, 2 - 1 / (1 + violation))
            elif gain > 0:
                total += gain
            elif gain > -np.inf:
                miss = min(miss, gain / (gain - 1))
        worth[candidate] = total / draws if total > 0 else -miss
    return worth
