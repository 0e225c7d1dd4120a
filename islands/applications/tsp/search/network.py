"""Restates any instance as a symmetric one with no constraints, which is all that the kernels know.

A fixed edge gets a cost so low that no move gives it up, and a closed road one as high. With directed distances each
city becomes two nodes, a way in and a way out, with a fixed edge between them (Jonker and Volgenant, 1983).
"""

from weakref import WeakKeyDictionary

import numpy as np

from islands.applications.tsp.compiled import entry_point, unsigned
from islands.applications.tsp.distances import MATRIX, Metric
from islands.applications.tsp.instance import Instance
from islands.applications.tsp.search.neighbours import Nodes, build_graph, spatial_order
from islands.core.arrays import Floats
from islands.core.population import Population


class Network:
    def __init__(self, instance: Instance) -> None:
        self._directed = instance.directed
        self._cities = np.arange(instance.cities, dtype=np.int32)  # of each node, or of each pair of nodes
        self.penalty = 0.0  # for each violation: more than any two tours differ by
        metric = instance.fast_metric
        if instance.directed or instance.constrained:
            matrix = metric.tabulated().table
            matrix = matrix - matrix.min()  # so that only fixed edges are negative
            self.penalty = 2.0 * instance.cities * float(matrix.max()) or 1.0
            metric = Metric(MATRIX, _penalised(matrix, instance, self.penalty))
        elif metric.rule != MATRIX:
            self._cities = spatial_order(metric.in_space())
            metric = Metric(metric.rule, metric.table[self._cities])
        self._nodes = np.argsort(self._cities).astype(np.int32)
        self.graph = build_graph(metric, _tolerance(metric), directions=not instance.directed)
        self.nodes = len(metric.table)

    def costs(self, scored: Population) -> Floats:
        """One number to rank each tour by."""
        return scored.objectives[:, 0] + self.penalty * scored.violation

    def tours(self, genes: Floats) -> Nodes:
        nodes = self._nodes[genes.astype(np.int64)]
        if self._directed:
            return np.stack([2 * nodes, 2 * nodes + 1], axis=2).reshape(len(genes), self.nodes)
        return nodes

    def genes(self, tours: Nodes) -> Floats:
        """Each tour has one spelling, from city 0, so that equal tours get equal lengths to the last bit."""
        genes = np.empty((len(tours), len(self._cities)))
        _spell(tours, self._cities, int(self._nodes[0]), int(self._directed), genes)
        return genes


_NETWORKS: WeakKeyDictionary[Instance, Network] = WeakKeyDictionary()


def network_of(instance: Instance) -> Network:
    """Built when the first island needs it, and shared by all islands in a process."""
    if instance not in _NETWORKS:
        _NETWORKS[instance] = Network(instance)
    return _NETWORKS[instance]


def _penalised(matrix: Floats, instance: Instance, penalty: float) -> Floats:
    a, b = instance.fixed.T
    most_violations = len(instance.fixed)
    if instance.closed is not None:
        matrix[instance.closed] += penalty
        most_violations = instance.cities
    if not instance.directed:
        matrix[a, b] = matrix[b, a] = matrix[a, b] - penalty
        return matrix
    ways_in = 2 * np.arange(instance.cities)
    barrier = penalty * (2 * most_violations + 1)  # not worth crossing even to be rid of them all
    costs = np.full((2 * instance.cities, 2 * instance.cities), barrier)
    costs[1::2, ::2], costs[::2, 1::2] = matrix, matrix.T
    costs[2 * a + 1, 2 * b] = costs[2 * b, 2 * a + 1] = matrix[a, b] - penalty
    costs[ways_in, ways_in + 1] = costs[ways_in + 1, ways_in] = -barrier
    return costs


def _tolerance(metric: Metric) -> float:
    if metric.rule == MATRIX:
        return 1e-14 * float(max(metric.table.max(), -metric.table.min()))
    across = np.array([[0.0, metric.table[:, axis].argmax(), metric.table[:, axis].argmin()] for axis in range(3)])
    return 1e-14 * float(metric.lengths(across).max())


@entry_point
def _spell(tours: Nodes, cities: Nodes, first: int, directed: int, genes: Floats) -> None:
    nodes = tours.shape[1]
    for row in range(len(tours)):
        place = 0
        while tours[row, place] != first:
            place += 1
        after, before = tours[row, (place + 1) % nodes], tours[row, place - 1]
        forward = after == 1 if directed else cities[after] < cities[before]
        stride = 1 + directed if forward else nodes - 1 - directed
        for index in range(len(cities)):
            genes[row, index] = cities[unsigned(tours[row, unsigned(place)] >> directed)]
            place += stride
            if place >= nodes:
                place -= nodes
