"""The few edges at each node that moves may add: nearest and quadrant neighbours (Johnson and McGeoch, 1997)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from islands.applications.tsp.compiled import entry_point, internal, wide
from islands.applications.tsp.distances import MATRIX, Metric, distance
from islands.core.arrays import Floats

Nodes = NDArray[np.int32]

NEIGHBOURS = 10
SPREAD = 5  # of those, at most so many are picked for their direction
_COSINE = 0.6  # nodes within about 53 degrees of each other lie in one direction
_THINNING = 8
_SAMPLED = 4  # nodes looked at in each thinner sample


class Graph(NamedTuple):
    metric: Metric
    near: Nodes  # each node's neighbours, nearest first
    near_cost: Floats
    tolerance: float  # smaller gains may be rounding errors
    short_edge: float  # the usual cost of reaching the nearest node


def build_graph(metric: Metric, tolerance: float, directions: bool) -> Graph:
    """Neighbours are the nearest nodes, and the nearest in each direction, which link one cluster to the next."""
    nodes = len(metric.table)
    shape = (nodes, min(NEIGHBOURS, nodes - 1))
    graph = Graph(metric, np.empty(shape, np.int32), np.full(shape, np.inf), tolerance, 0.0)
    pool = np.empty((nodes, 0), np.int32) if metric.rule == MATRIX else _nearby(metric.in_space())
    room = pool.shape[1] or nodes
    spread = min(SPREAD, shape[1]) if directions else 0
    _choose(
        graph, pool, spread, np.empty(room, np.int32), np.empty(room), np.empty(shape[1], np.int32), np.empty(shape[1])
    )
    positive = np.where(graph.near_cost > 0, graph.near_cost, np.inf).min(axis=1, initial=np.inf)
    positive = positive[positive < np.inf]
    return graph._replace(short_edge=float(np.median(positive)) if len(positive) else 0.0)


def spatial_order(points: Floats) -> Nodes:
    """An order in which most points that are close in space are close in memory."""
    from scipy.spatial import KDTree

    return KDTree(_apart(points), leafsize=8).indices.astype(np.int32)


def _apart(points: Floats) -> Floats:
    """A k-d tree takes quadratic time over equal points, so they are moved apart by a hair."""
    points = points - points.min(axis=0)
    points = points[:, : 3 if points[:, 2].any() else 2]
    return points + np.random.default_rng(0).random(points.shape) * (1e-12 * points.max() or 1.0)


def _nearby(points: Floats) -> Nodes:
    """Nodes worth a look from each node. Thinner and thinner samples reach out of ever larger clusters."""
    from scipy.spatial import KDTree

    points = _apart(points)
    pools = [KDTree(points).query(points, NEIGHBOURS + 3)[1].astype(np.int32)]
    stride = 2
    while stride * _SAMPLED < len(points):
        stride *= _THINNING
        sample, group = points[::stride], stride // 4  # nodes that follow each other can share a distant view
        found = KDTree(sample).query(points[::group], range(1, min(_SAMPLED, len(sample)) + 1))[1]
        pools.append((found * stride).astype(np.int32).repeat(group, axis=0)[: len(points)])
    return np.hstack(pools)


@internal
def _insert(nodes: Nodes, costs: Floats, node: int, cost: float) -> None:
    """Into a sorted list, whose last entry is dropped, unless the node is in it already."""
    for slot in range(len(nodes)):
        if costs[slot] == cost and nodes[slot] == node:
            return
    slot = len(nodes) - 1
    while slot and costs[slot - 1] > cost:
        nodes[slot], costs[slot] = nodes[slot - 1], costs[slot - 1]
        slot -= 1
    nodes[slot], costs[slot] = node, cost


@entry_point
def _choose(
    graph: Graph, pool: Nodes, spread: int, others: Nodes, costs: Floats, nearest: Nodes, nearest_cost: Floats
) -> None:
    """An empty `pool` stands for all nodes. The last four arrays are scratch space."""
    nodes, last = len(graph.near), len(nearest) - 1
    for node in range(nodes if last >= 0 else 0):
        for slot in range(last + 1):
            nearest_cost[slot] = np.inf
        count = 0
        for index in range(len(others)):
            # Counting on from the node itself spreads ties over all nodes.
            other = pool[node, index] if pool.shape[1] else node + index - (nodes if node + index >= nodes else 0)
            cost = distance(graph.metric, node, other)
            if cost < nearest_cost[last] and other != node:
                _insert(nearest, nearest_cost, other, cost)
            others[count], costs[count] = other, cost
            count += cost > 0 and other != node

        near, near_cost = graph.near[node], graph.near_cost[node]
        for _ in range(spread):
            if not count:
                break
            pick, reach = wide(0), np.inf
            for index in range(count):
                if costs[index] < reach:
                    pick, reach = others[index], costs[index]
            _insert(near, near_cost, pick, reach)
            kept = 0
            for index in range(count):  # drops all in the same direction, by the law of cosines
                other, cost = others[index], costs[index]
                across = distance(graph.metric, pick, other)
                others[kept], costs[kept] = other, cost
                kept += cost * cost + reach * reach - across * across < 2 * _COSINE * cost * reach
            count = kept
        for slot in range(last + 1):
            if near_cost[last] == np.inf:
                _insert(near, near_cost, wide(nearest[slot]), nearest_cost[slot])
