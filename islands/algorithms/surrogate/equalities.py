"""Equalities on reals, whose tolerance is too thin for a search to hit: it searches a slab, and then projects."""

import numpy as np

from islands.algorithms.surrogate.inner_search import REAL
from islands.algorithms.surrogate.posterior import Posterior
from islands.algorithms.surrogate.regions import Regions
from islands.core.arrays import Floats
from islands.core.population import Scored

_SLAB = 0.03  # of the greatest gap seen; not tuned
_NEWTON_STEPS = 5
_DIFFERENCE = 1e-4  # of a gene's range


def slack(results: Scored) -> Floats:
    """For each constraint's column, the excess that the search may ignore. Flags and counts can be met exactly."""
    widths = np.zeros(results.excess.shape[1])
    if len(results.equalities):
        gaps = _gaps(results.take(np.flatnonzero(results.violation < np.inf)))
        real = ~np.isclose(gaps, gaps.round(), rtol=0).all(axis=0)
        widths[results.equalities] = widths[results.equalities + 1] = _SLAB * np.abs(gaps).max(axis=0, initial=0) * real
    return widths


def projected(posterior: Posterior, regions: Regions, genes: Floats, miss: Scored | None = None) -> Floats:
    """Moves the reals to where the model's means meet the equalities. `miss`, the result of these genes, shows the
    model's error there."""
    low, high = np.where(regions.types == REAL, [regions.low, regions.high], genes)
    free = np.flatnonzero(low < high)
    error = np.zeros(1)
    for step in range(_NEWTON_STEPS):
        steps = np.diag(_DIFFERENCE * (high - low) * np.where(genes - low < high - genes, 1, -1))[free]
        expected = posterior.expect(np.vstack([genes, genes + steps]))
        if not len(free) or not np.isfinite(expected.violation).all():
            break
        if miss is not None and step == 0:
            error = _gaps(expected)[0] - _gaps(miss)[0]
        gaps = _gaps(expected) - error
        moved = genes - np.linalg.lstsq((gaps[1:] - gaps[0]).T, gaps[0])[0] @ steps
        genes, free = moved.clip(low, high), free[((low <= moved) & (moved <= high))[free]]
    return genes


def _gaps(scored: Scored) -> Floats:
    """The difference between the two sides of each equality."""
    return scored.excess[:, scored.equalities] / 2 - scored.excess[:, scored.equalities + 1] / 2
