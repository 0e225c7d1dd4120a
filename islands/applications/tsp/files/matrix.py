"""Reads a square table of distances, from each row's city to each column's."""

import numpy as np

from islands.applications.tsp.distances import MATRIX, Metric
from islands.applications.tsp.instance import Instance
from islands.core import limits
from islands.errors import JobError
from islands.io.tables import Square


def read_distances(square: Square) -> Instance:
    closed = np.isinf(square.values)
    directed = bool((square.values != square.values.T).any())
    most = limits.ASYMMETRIC_CITIES if directed else limits.MATRIX_CITIES
    if len(closed) > most:
        raise JobError("problem.file", f"holds {len(closed):,} cities, and such a table of distances may have {most:,}")
    distances = np.where(closed, 0.0, square.values)
    if np.abs(distances).max() > limits.TOUR_NUMBER:
        message = f"holds a distance outside +-{limits.TOUR_NUMBER:g}; rescale them, or write inf for a closed road"
        raise JobError("problem.file", message)
    return Instance(Metric(MATRIX, distances), None, directed, closed=closed if closed.any() else None)
