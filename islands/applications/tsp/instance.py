"""What a file of cities says."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from islands.applications.tsp.distances import Metric
from islands.core.arrays import Bools, Floats, Ints

TABULATED_CITIES = 2_500  # up to here every distance is worked out once, and kept in at most 50 MB


@dataclass(frozen=True, eq=False)
class Instance:
    metric: Metric
    drawing: Floats | None = None  # x and y of each city
    directed: bool = False
    fixed: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))  # edges that every tour must hold
    closed: Bools | None = None  # roads that no tour may take, which have a distance of 0

    @property
    def cities(self) -> int:
        return len(self.metric.table)

    @cached_property
    def fast_metric(self) -> Metric:
        return self.metric.tabulated() if self.cities <= TABULATED_CITIES else self.metric

    @property
    def constrained(self) -> bool:
        return self.closed is not None or bool(len(self.fixed))

    def violations(self, tours: Floats) -> Floats:
        """How many closed roads each tour takes, or how many fixed edges it lacks. No file gives both."""
        if self.closed is not None:
            cities = tours.astype(np.int64)
            return self.closed[cities, np.roll(cities, -1, axis=1)].sum(axis=1, dtype=np.float64)
        if not len(self.fixed):
            return np.zeros(len(tours))
        places = np.empty(tours.shape, np.int64)
        np.put_along_axis(places, tours.astype(np.int64), np.arange(self.cities), axis=1)
        steps = (places[:, self.fixed[:, 1]] - places[:, self.fixed[:, 0]]) % self.cities
        held = (steps == 1) if self.directed else (steps == 1) | (steps == self.cities - 1)
        return (~held).sum(axis=1, dtype=np.float64)
