"""First tours, by a randomised form of the greedy or multiple-fragment heuristic (Bentley, 1992).

Nodes in random order each take their shortest free edge, and the paths are then joined end to end.
"""

import numpy as np

from islands.applications.tsp.compiled import entry_point, internal
from islands.applications.tsp.distances import MATRIX, distance
from islands.applications.tsp.search.neighbours import Graph, Nodes
from islands.core.arrays import Rng
from islands.core.rng import generator

_WINDOW = 600  # path ends looked at on each side, where there is no matrix and nodes are in spatial order


def construct(graph: Graph, rng: Rng) -> Nodes:
    nodes = len(graph.near)
    tour = generator(rng).permutation(nodes).astype(np.int32)
    links, far_end = np.full((nodes, 2), -1, np.int32), np.arange(nodes, dtype=np.int32)
    _grow_paths(graph, tour, links, far_end)
    ends = np.flatnonzero(links[:, 1] < 0).astype(np.int32)
    ring = np.empty((nodes, 2), np.int32)
    ring[ends, 0], ring[ends, 1] = np.roll(ends, 1), np.roll(ends, -1)
    _join_paths(graph, links, ring, int(ends[tour[0] % len(ends)]), tour)
    return tour


@entry_point
def _grow_paths(graph: Graph, turns: Nodes, links: Nodes, far_end: Nodes) -> None:
    for lap in range(3):  # the first lap takes only edges of negative cost: the fixed ones
        for node in turns:
            for slot in range(graph.near.shape[1]):
                if links[node, 1] >= 0 or (lap == 0 and graph.near_cost[node, slot] >= 0):
                    break
                other = graph.near[node, slot]
                if links[other, 1] < 0 and far_end[node] != other:
                    links[node, int(links[node, 0] >= 0)] = other
                    links[other, int(links[other, 0] >= 0)] = node
                    first, last = far_end[node], far_end[other]
                    far_end[first], far_end[last] = last, first
                    if lap:
                        break


@internal
def _leave_ring(ring: Nodes, node: int) -> None:
    before, after = ring[node, 0], ring[node, 1]
    ring[before, 1], ring[after, 0] = after, before


@entry_point
def _join_paths(graph: Graph, links: Nodes, ring: Nodes, start: int, tour: Nodes) -> None:
    """Walks each path, then goes to the nearest end of another. `ring` links the ends that are still free."""
    place, window = 0, len(tour) if graph.metric.rule == MATRIX else _WINDOW
    while True:
        node, previous = start, -1
        while True:
            tour[place] = node
            place += 1
            following = links[node, int(links[node, 0] == previous)]
            if following < 0:
                break
            node, previous = following, node
        if place == len(tour):
            return
        if node != start:
            _leave_ring(ring, start)
        _leave_ring(ring, node)
        least = np.inf
        for side in range(2):
            other = ring[node, side]
            for _ in range(window):
                cost = distance(graph.metric, node, other)
                if cost < least:
                    start, least = other, cost
                if other == ring[node, 1 - side]:
                    break
                other = ring[other, side]
