"""A child as a few changes to its host, so that trying one costs far less than writing a tour.

Cycles are swapped in by rewiring ports (see `cycles`). That may leave several loops, which 2-opt moves then join.
"""

from typing import NamedTuple

import numpy as np

from islands.applications.tsp.compiled import inlined_before_typing, internal, internal_inlined, unsigned, wide
from islands.applications.tsp.distances import distance
from islands.applications.tsp.search.cycles import Cycles, gap_at, port_after
from islands.applications.tsp.search.neighbours import Graph, Nodes
from islands.core.arrays import Bools


class Child(NamedTuple):
    mate: Nodes  # the port that each port is joined to
    cuts: Nodes  # the gaps where the child leaves the host; its last element counts them
    rank: Nodes  # of each gap in `cuts`, or -1. Segment s of the host runs from cut s to the next.
    loop: Nodes  # that each segment is in
    sizes: Nodes  # of each loop
    inside: Bools  # for each place, whether it is in the loop being joined

    @staticmethod
    def make(nodes: int) -> "Child":
        mate = np.arange(2 * nodes, dtype=np.int32)
        mate[::2] -= 1
        mate[1::2] += 1
        mate[0], mate[-1] = 2 * nodes - 1, 0
        cuts, loop, sizes = np.zeros((3, nodes + 1), np.int32)
        return Child(mate, cuts, np.full(nodes, -1, np.int32), loop, sizes, np.zeros(nodes, bool))


@internal_inlined
def _wire(child: Child, a: int, b: int) -> None:
    child.mate[a], child.mate[b] = b, a


@internal_inlined
def _cut(child: Child, port: int) -> None:
    gap = gap_at(port, len(child.rank))
    if child.rank[gap] < 0:
        child.rank[gap] = child.cuts[-1]
        child.cuts[child.cuts[-1]] = gap
        child.cuts[-1] += 1


@internal_inlined
def reset(child: Child) -> None:
    """Makes the child equal to its host again."""
    for index in range(child.cuts[-1]):
        gap = wide(child.cuts[index])
        _wire(child, 2 * gap + 1, port_after(gap, len(child.rank)))
        child.rank[gap] = -1
    child.cuts[-1] = 0


@internal_inlined
def swap_in(graph: Graph, child: Child, cycles: Cycles, host: Nodes, cycle: int) -> float:
    """Gives up the host's edges in a cycle for the donor's, and returns the gain."""
    start, stop = cycles.bounds[cycle], cycles.bounds[cycle + 1]
    gain, previous = 0.0, wide(cycles.ports[stop - 1])
    for index in range(start, stop, 2):
        near, far = wide(cycles.ports[index]), wide(cycles.ports[index + 1])
        _cut(child, near)
        _wire(child, previous, near)
        node = host[near >> 1]
        gain += distance(graph.metric, node, host[far >> 1]) - distance(graph.metric, node, host[previous >> 1])
        previous = far
    return gain


@inlined_before_typing
def write(child: Child, host: Nodes, spare: Nodes) -> None:
    """Puts a child of one loop in its host's place."""
    port = unsigned(0)
    for index in range(len(host)):
        spare[index] = host[port >> unsigned(1)]
        port = unsigned(child.mate[port ^ unsigned(1)])
    for index in range(len(host)):
        host[index] = spare[index]


@inlined_before_typing
def _sort_cuts(child: Child, count: int) -> None:
    """Shell's sort: mostly there are a handful of cuts, but there may be many thousands."""
    cuts, stride = child.cuts, count
    while stride > 1:
        stride = stride // 3 if stride > 12 else 1
        for index in range(stride, count):
            gap, slot = cuts[index], index
            while slot >= stride and cuts[slot - stride] > gap:
                cuts[slot] = cuts[slot - stride]
                slot -= stride
            cuts[slot] = gap
    for index in range(count):
        child.rank[cuts[index]] = index
        child.loop[index] = -1


@internal_inlined
def _span(child: Child, segment: int, segments: int) -> tuple[int, int]:
    """The places of a segment, as a range. The last one runs on through the host's start, from negative places."""
    if segment + 1 < segments:
        return child.cuts[segment] + 1, child.cuts[segment + 1] + 1
    return child.cuts[segment] + 1 - len(child.rank), child.cuts[0] + 1


@inlined_before_typing
def _find_loops(child: Child, segments: int) -> int:
    nodes, loops = len(child.rank), 0
    for first in range(segments):
        if child.loop[first] >= 0:
            continue
        segment, forward, size = first, True, 0
        while child.loop[segment] < 0:
            child.loop[segment] = loops
            start, stop = _span(child, segment, segments)
            size += stop - start
            port = wide(child.mate[2 * stop - 1 if forward else 2 * start])
            forward = not port & 1
            segment = child.rank[gap_at(port, nodes)] - (port & 1)
            if segment < 0:
                segment = segments - 1
        child.sizes[loops] = size
        loops += 1
    return loops


@internal_inlined
def _mark(child: Child, loop: int, segments: int, inside: int) -> None:
    nodes = len(child.rank)
    for segment in range(segments):
        if child.loop[segment] == loop:
            start, stop = _span(child, segment, segments)
            for place in range(max(start, 0), stop):
                child.inside[np.uint64(place)] = inside
            for place in range(start + nodes, nodes):
                child.inside[np.uint64(place)] = inside


@inlined_before_typing
def _cheapest_join(
    graph: Graph, child: Child, place: Nodes, host: Nodes, loop: int, segments: int, limit: float
) -> tuple[float, int, int]:
    """The cost and the two ports of the best 2-opt move out of a loop. They are -1 if none costs under `limit`."""
    metric, near, mate = graph.metric, graph.near, child.mate
    inner = outer = -1
    for segment in range(segments):
        if child.loop[segment] != loop:
            continue
        start, stop = _span(child, segment, segments)
        for index in range(start, stop):
            here = unsigned(index + len(host) if index < 0 else index)
            a = unsigned(host[here])
            enclosed = True
            for slot in range(near.shape[1]):
                enclosed &= child.inside[unsigned(place[unsigned(near[a, slot])])]
            if enclosed:
                continue
            a0, a1 = host[mate[2 * here] >> 1], host[mate[2 * here + 1] >> 1]
            edge0, edge1 = distance(metric, a, a0), distance(metric, a, a1)
            for slot in range(near.shape[1]):
                bridge = graph.near_cost[a, slot]
                if bridge - max(edge0, edge1) >= limit:  # it could only pay by removing a long edge on the far side
                    break
                b = near[a, slot]
                there = unsigned(place[b])
                if child.inside[there]:
                    continue
                for port in range(2 * there, 2 * there + 2):
                    beside = host[mate[port] >> 1]
                    opened = bridge - distance(metric, b, beside)
                    cost0 = opened - edge0 + distance(metric, a0, beside)
                    cost1 = opened - edge1 + distance(metric, a1, beside)
                    if min(cost0, cost1) < limit:
                        limit, inner, outer = min(cost0, cost1), 2 * here + (cost1 < cost0), port
    return limit, inner, outer


@inlined_before_typing
def _segment_at(child: Child, place: int, segments: int) -> int:
    low, high = 0, segments
    while low < high:
        middle = (low + high) >> 1
        if child.cuts[middle] < place:
            low = middle + 1
        else:
            high = middle
    return low - 1 if low else segments - 1


@internal
def join_loops(graph: Graph, child: Child, place: Nodes, host: Nodes, gain: float) -> float:
    """Joins the smallest loop to another until one is left. Returns what remains of `gain`, or 0 once it is spent."""
    if gain <= 0:
        return 0.0
    segments = wide(child.cuts[-1])
    _sort_cuts(child, segments)
    loops = _find_loops(child, segments)
    for _ in range(loops - 1):
        smallest = wide(0)
        for loop in range(loops):
            if child.sizes[loop] < child.sizes[smallest]:
                smallest = loop
        _mark(child, smallest, segments, wide(1))
        cost, inner, outer = _cheapest_join(graph, child, place, host, smallest, segments, gain)
        _mark(child, smallest, segments, wide(0))
        if inner < 0:
            return 0.0
        gain -= cost
        _cut(child, inner)
        _cut(child, outer)
        _wire(child, wide(child.mate[inner]), wide(child.mate[outer]))
        _wire(child, inner, outer)
        joined = child.loop[_segment_at(child, outer >> 1, segments)]
        for segment in range(segments):
            if child.loop[segment] == smallest:
                child.loop[segment] = joined
        child.sizes[joined] += child.sizes[smallest]
        child.sizes[smallest] = len(host) + 1
    return gain
