"""Lin-Kernighan search (1973) whose step is any sequential 3-opt move, Or-opt (Or, 1976) included.

The nodes of a step are t1 to t6, as in that paper: it removes t1-t2, t3-t4 and t5-t6, and adds t2-t3, t4-t5 and t6-t1.
"""

from typing import NamedTuple

import numpy as np

from islands.applications.tsp.compiled import (
    entry_point,
    inlined_before_typing,
    internal,
    internal_inlined,
    unsigned,
    wide,
)
from islands.applications.tsp.distances import distance
from islands.applications.tsp.search.neighbours import Graph, Nodes
from islands.core.arrays import Bools, Ints, Rng
from islands.core.rng import below

DEPTH = 5

_JOURNAL = 4096
_REACH = 1500  # a step that gains nothing yet may not turn more of the tour than this
_KICK_SEGMENT = 30
_HEAD, _WAITING, _FLIPS = range(3)

# How a step reconnects the tour: as two 2-opt moves, by turning two paths where they lie, or by swapping them.
_NONE, _TWO_OPT, _TWO_FLIPS, _TURN_BOTH, _SWAP = range(5)


class Walk(NamedTuple):
    tour: Nodes
    place: Nodes  # of each node in the tour
    queue: Nodes  # a ring of the nodes to search from
    queued: Bools
    journal: Ints  # the start and length of each reversal that may have to be undone
    chain: Ints  # t2 to t6 of each step so far
    counters: Ints


def descend(graph: Graph, tour: Nodes, starts: Nodes, depth: int = DEPTH) -> None:
    """Shortens `tour` in place by chains of up to `depth` steps, from `starts` and from whatever they change."""
    _search(graph, _walk(tour, depth), starts, False, np.zeros(1, np.uint64))


def kick(graph: Graph, tour: Nodes, starts: Nodes, rng: Rng) -> None:
    """Makes a random double bridge at each start and descends from it, keeping all that leave the tour no longer."""
    _search(graph, _walk(tour, DEPTH), starts, True, rng)


def _walk(tour: Nodes, depth: int) -> Walk:
    nodes = len(tour)
    place = np.empty(nodes, np.int32)
    place[tour] = np.arange(nodes, dtype=np.int32)
    journal, chain = np.empty((_JOURNAL, 2), np.int64), np.empty((depth, 5), np.int64)
    return Walk(tour, place, np.empty(nodes, np.int32), np.zeros(nodes, bool), journal, chain, np.zeros(3, np.int64))


@internal_inlined
def _wrap(place: int, nodes: int) -> int:
    return unsigned(place + nodes if place < 0 else place - nodes if place >= nodes else place)


@internal_inlined
def _beside(walk: Walk, node: int, way: int) -> int:
    return wide(walk.tour[_wrap(walk.place[unsigned(node)] + way, len(walk.tour))])


@internal
def _reverse(tour: Nodes, place: Nodes, start: int, length: int) -> None:
    nodes = len(tour)
    for offset in range(length >> 1):
        left, right = _wrap(start + offset, nodes), _wrap(start + length - 1 - offset, nodes)
        a, b = tour[left], tour[right]
        tour[left], tour[right] = b, a
        place[unsigned(b)], place[unsigned(a)] = left, right


@internal
def _flip(walk: Walk, outside: int, first: int, last: int) -> None:
    """Turns the path from `first` to `last` that leads away from `outside`, or the rest of the tour if shorter."""
    nodes = len(walk.tour)
    if walk.tour[walk.place[first] - 1] != outside:
        first, last = last, first
    start = wide(walk.place[first])
    length = wide(_wrap(walk.place[last] - start, nodes)) + 1
    if 2 * length > nodes:
        start, length = wide(_wrap(start + length, nodes)), nodes - length
    flips = walk.counters[_FLIPS]
    walk.journal[flips, 0], walk.journal[flips, 1] = start, length
    walk.counters[_FLIPS] = flips + 1
    _reverse(walk.tour, walk.place, start, length)


@internal_inlined
def _undo(walk: Walk, keep: int) -> None:
    for flip in range(walk.counters[_FLIPS] - 1, keep - 1, -1):
        _reverse(walk.tour, walk.place, walk.journal[flip, 0], walk.journal[flip, 1])
    walk.counters[_FLIPS] = keep


@internal_inlined
def _wake(walk: Walk, node: int) -> None:
    if not walk.queued[node]:
        walk.queued[node] = True
        walk.queue[_wrap(walk.counters[_HEAD] + walk.counters[_WAITING], len(walk.queue))] = node
        walk.counters[_WAITING] += 1


@internal_inlined
def _was_added(chain: Ints, depth: int, a: int, b: int) -> bool:
    for index in range(2 * depth):
        c, d = chain[index >> 1, 2 * (index & 1)], chain[index >> 1, 2 * (index & 1) + 1]
        if (a == c and b == d) or (a == d and b == c):
            return True
    return False


@internal
def _find_step(graph: Graph, walk: Walk, t1: int, t2: int, gain: float, depth: int) -> tuple[int, float]:
    """The first step that closes with a gain, or else the most promising. It is left in `walk.chain[depth]`.

    `gain` is what the chain has removed less what it has added, without its closing edge, and so is the one returned.
    """
    metric, nodes, chain = graph.metric, len(walk.tour), walk.chain
    way = 1 if _beside(walk, t1, wide(1)) == t2 else -1
    origin = walk.place[t2]
    best_kind, best_gain = _NONE, 0.0
    may_go_on = depth + 1 < len(chain)
    for slot3 in range(graph.near.shape[1]):
        gain1 = gain - graph.near_cost[t2, slot3]
        if gain1 <= graph.tolerance:
            break
        t3 = wide(graph.near[t2, slot3])
        at3 = wide(_wrap((walk.place[t3] - origin) * way, nodes))  # t2 is at 0, and t1 comes last
        if at3 == 1 or t3 == t1:
            continue
        for side4 in range(-1, 2, 2):
            t4 = _beside(walk, t3, side4 * way)
            gain2 = gain1 + distance(metric, t3, t4)
            if side4 < 0 and gain2 - distance(metric, t4, t1) > graph.tolerance:
                chain[depth, 1], chain[depth, 2], chain[depth, 3], chain[depth, 4] = t3, t4, t4, t4
                return _TWO_OPT, gain2
            if _was_added(chain, depth, t3, t4):
                continue
            for slot5 in range(graph.near.shape[1]):
                gain3 = gain2 - graph.near_cost[t4, slot5]
                if gain3 <= graph.tolerance:
                    break
                t5 = wide(graph.near[t4, slot5])
                at5 = wide(_wrap((walk.place[t5] - origin) * way, nodes))
                if abs(at5 - (at3 + side4)) == 1 or t5 == t1 or (side4 > 0 and at5 > at3):
                    continue
                # After a 2-opt move only one side of t5 closes the tour. Otherwise t2 to t3 is a loop to be opened.
                highest = 1 if at5 < at3 else -1
                for side6 in range(highest if side4 < 0 or at5 == 0 else -1, highest + 1, 2):
                    t6 = _beside(walk, t5, side6 * way)
                    gain4 = gain3 + distance(metric, t5, t6)
                    closes = gain4 - distance(metric, t6, t1) > graph.tolerance
                    if closes or (
                        may_go_on
                        and gain4 > best_gain
                        and max(min(at3, nodes - at3), min(at5, nodes - at5)) <= _REACH
                        and not _was_added(chain, depth, t5, t6)
                    ):
                        best_kind, best_gain = _TWO_FLIPS if side4 < 0 else _TURN_BOTH if side6 < 0 else _SWAP, gain4
                        chain[depth, 1], chain[depth, 2], chain[depth, 3], chain[depth, 4] = t3, t4, t5, t6
                        if closes:
                            return best_kind, best_gain
    return best_kind, best_gain


@inlined_before_typing
def _follow_chain(graph: Graph, walk: Walk, t1: int, t2: int) -> float:
    """Removes the edge t1-t2 and steps on until the tour is shorter. Returns the gain, or 0 with the tour restored."""
    chain, flips = walk.chain, walk.counters[_FLIPS]
    gain = distance(graph.metric, t1, t2)
    for depth in range(len(chain)):
        chain[depth, 0] = t2
        kind, gain = _find_step(graph, walk, t1, t2, gain, depth)
        if kind == _NONE:
            break
        t3, t4, t5, t6 = chain[depth, 1], chain[depth, 2], chain[depth, 3], chain[depth, 4]
        if kind == _TURN_BOTH:
            _flip(walk, t1, t2, t6)
            _flip(walk, t2, t5, t3)
        elif kind == _SWAP:
            _flip(walk, t1, t2, t5)
            _flip(walk, t2, t6, t3)
            _flip(walk, t1, t5, t6)
        else:
            _flip(walk, t1, t2, t4)
            if kind == _TWO_FLIPS:
                _flip(walk, t1, t4, t6)
        closed = gain - distance(graph.metric, t6, t1)
        if closed > graph.tolerance:
            _wake(walk, t1)
            for index in range(5 * depth + 5):
                _wake(walk, chain[index // 5, index % 5])
            return closed
        t2 = t6
    _undo(walk, flips)
    return 0.0


@inlined_before_typing
def _double_bridge(graph: Graph, walk: Walk, node: int, rng: Rng) -> float:
    """Puts the three short paths after `node` in the opposite order, which no step can undo. Returns the gain."""
    longest = min(_KICK_SEGMENT, (len(walk.tour) - 2) // 3)
    gain, outside, start = 0.0, node, walk.place[node]
    head = _beside(walk, node, wide(1))
    offset, after = 0, head
    for _ in range(3):  # each path is turned where it lies, and then all three as one
        first = after
        offset += 1 + below(rng, longest)
        last = wide(walk.tour[_wrap(start + offset, len(walk.tour))])
        after = _beside(walk, last, wide(1))
        gain += _exchange(graph, walk, outside, first, last, after)
        head = last if outside == node else head
        outside = first
    return gain + _exchange(graph, walk, node, head, outside, after)


@internal
def _exchange(graph: Graph, walk: Walk, before: int, first: int, last: int, after: int) -> float:
    _flip(walk, before, first, last)
    for node in (before, first, last, after):
        _wake(walk, node)
    removed = distance(graph.metric, before, first) + distance(graph.metric, last, after)
    return removed - distance(graph.metric, before, last) - distance(graph.metric, first, after)


@inlined_before_typing
def _drain(graph: Graph, walk: Walk, undoable: bool) -> float:
    """Searches from the queued nodes until there are none, and returns the gain."""
    gain, counters = 0.0, walk.counters
    while counters[_WAITING]:
        t1 = wide(walk.queue[counters[_HEAD]])
        walk.queued[t1] = False
        counters[_HEAD] = _wrap(counters[_HEAD] + 1, len(walk.queue))
        counters[_WAITING] -= 1
        if not undoable:
            counters[_FLIPS] = 0
        for way in range(-1, 2, 2):
            if counters[_FLIPS] + 3 * len(walk.chain) < _JOURNAL:
                gain += _follow_chain(graph, walk, t1, _beside(walk, t1, way))
    return gain


@entry_point
def _search(graph: Graph, walk: Walk, starts: Nodes, kicks: bool, rng: Rng) -> None:
    for index in range(len(starts)):
        gain, walk.counters[_FLIPS] = 0.0, 0
        if kicks:
            gain = _double_bridge(graph, walk, wide(starts[index]), rng)
        else:
            _wake(walk, wide(starts[index]))
        if (kicks or index + 1 == len(starts)) and gain + _drain(graph, walk, kicks) < 0:
            _undo(walk, wide(0))
