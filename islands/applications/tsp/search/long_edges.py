"""Improves the order in which a large tour visits its clusters, which moves between near neighbours cannot reach."""

import numpy as np

from islands.applications.tsp.distances import MATRIX, Metric
from islands.applications.tsp.instance import Instance
from islands.applications.tsp.search.local_search import descend, kick
from islands.applications.tsp.search.neighbours import Graph, Nodes
from islands.applications.tsp.search.network import Network
from islands.core.arrays import Rng
from islands.core.rng import generator

PATHS = 250
KICKS = 1_000


def reconnect(graph: Graph, tour: Nodes, rng: Rng) -> Nodes:
    """Cuts a tour's longest edges, and joins the paths again as a small instance in which each is a fixed edge."""
    if graph.metric.rule == MATRIX:
        return tour
    edges = graph.metric.lengths(np.column_stack([np.roll(tour, 1), tour]).astype(np.float64))
    starts = np.sort(np.argsort(edges, kind="stable")[-PATHS:])
    paths = np.split(np.roll(tour, -starts[0]), starts[1:] - starts[0])
    ends = np.array([(path[0], path[-1]) for path in paths]).ravel()
    labels = np.arange(len(ends), dtype=np.int32)
    small = Network(
        Instance(Metric(graph.metric.rule, graph.metric.table[ends]), fixed=labels.reshape(-1, 2).astype(np.int64))
    )
    order = labels.copy()
    descend(small.graph, order, labels)
    kick(small.graph, order, generator(rng).choice(labels, KICKS), rng)
    entries = order[int(order[0] ^ 1 != order[1]) :: 2].tolist()
    mended = np.concatenate([paths[end >> 1][:: -1 if end & 1 else 1] for end in entries])
    descend(graph, mended, ends)
    return mended
