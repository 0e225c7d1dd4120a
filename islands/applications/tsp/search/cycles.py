"""Splits the edges in which two tours differ into cycles that alternate between them: the AB-cycles of EAX
(Nagata and Kobayashi, 1997).

Everything is numbered by the first tour, the host. The node at place p has two ports: 2p faces the node before it,
and 2p + 1 the node after. Gap p is the edge between places p and p + 1.
"""

from typing import NamedTuple

import numpy as np

from islands.applications.tsp.compiled import inlined_before_typing, internal, internal_inlined, unsigned, wide
from islands.applications.tsp.search.neighbours import Nodes
from islands.core.arrays import Rng
from islands.core.rng import draw


class Cycles(NamedTuple):
    place: Nodes  # of each node in the host
    ports: (
        Nodes  # of all cycles in turn: the host joins the first of a cycle to the second, the donor that to the third
    )
    bounds: Nodes  # where each cycle starts in `ports`
    unused: Nodes  # for each gap, 1 while only the host has that edge and no cycle holds it
    degree: Nodes  # for each place, how many edges only the donor has there and no cycle holds
    across: Nodes  # the places that they lead to, in the slots of its two ports
    trail: Nodes
    visit: Nodes  # of each port: one more than its index in the trail, or 0

    @staticmethod
    def make(nodes: int) -> "Cycles":
        return Cycles(*(np.zeros(size * nodes + 1, np.int32) for size in (1, 2, 1, 1, 1, 2, 2, 2)))


@internal_inlined
def gap_at(port: int, nodes: int) -> int:
    return (port - 1) >> 1 if port else nodes - 1


@internal_inlined
def port_after(gap: int, nodes: int) -> int:
    """The far side of a gap. Its near side is port 2 * gap + 1."""
    return 2 * gap + 2 if gap + 1 < nodes else 0


@inlined_before_typing
def _compare(cycles: Cycles, host: Nodes, donor: Nodes) -> None:
    nodes = len(host)
    for index in range(nodes):
        cycles.place[unsigned(host[index])] = index
        cycles.unused[index] = 1
    a = wide(cycles.place[donor[nodes - 1]])
    for index in range(nodes):
        b = wide(cycles.place[unsigned(donor[index])])
        if abs(a - b) == 1:
            cycles.unused[unsigned(min(a, b))] = 0
        elif abs(a - b) == nodes - 1:
            cycles.unused[nodes - 1] = 0
        else:
            cycles.across[2 * a + cycles.degree[a]], cycles.across[2 * b + cycles.degree[b]] = b, a
            cycles.degree[a] += 1
            cycles.degree[b] += 1
        a = b


@inlined_before_typing
def _take_donor_edge(cycles: Cycles, a: int, coin: int) -> int:
    slot = coin & (cycles.degree[a] - 1)
    b = wide(cycles.across[2 * a + slot])
    cycles.across[2 * a] = cycles.across[2 * a + 1 - slot]
    if cycles.across[2 * b] == a:
        cycles.across[2 * b] = cycles.across[2 * b + 1]
    cycles.degree[a] -= 1
    cycles.degree[b] -= 1
    return b


@internal_inlined
def _cut_off(cycles: Cycles, count: int, start: int, stop: int) -> int:
    """Makes the end of the trail a cycle, and returns their new number."""
    size = cycles.bounds[count]
    for index in range(start, stop):
        cycles.ports[size + index - start] = cycles.trail[index]
        cycles.visit[cycles.trail[index]] = 0
    cycles.bounds[count + 1] = size + stop - start
    return count + 1


@internal
def trace(cycles: Cycles, host: Nodes, donor: Nodes, rng: Rng) -> int:
    """Walks along the two tours' edges in turn, at random, and cuts a cycle off as soon as one closes."""
    nodes, count = len(host), wide(0)
    if nodes < 4:
        return count
    _compare(cycles, host, donor)
    for start in range(nodes):
        if not cycles.unused[start]:
            continue
        port, length = 2 * start + 1, wide(0)
        while True:
            gap = gap_at(port, nodes)
            far = port_after(gap, nodes) if port & 1 else 2 * gap + 1
            cycles.unused[gap] = 0
            cycles.trail[length], cycles.trail[length + 1] = port, far
            cycles.visit[port], cycles.visit[far] = length + 1, length + 2
            length += 2
            earlier = wide(cycles.visit[far ^ 1])
            if earlier and not earlier & 1:  # the trail has entered this node by the host before
                count = _cut_off(cycles, count, earlier, length)
                length = earlier

            coins = wide(draw(rng) >> np.uint64(62))
            place = _take_donor_edge(cycles, cycles.trail[length - 1] >> 1, coins & 1)
            earlier = wide(cycles.visit[2 * place + (cycles.visit[2 * place + 1] & 1)])
            if earlier & 1:  # it has left this node by the host before
                count = _cut_off(cycles, count, earlier - 1, length)
                length = earlier - 1
                if not length:
                    break
            port = 2 * place + (coins >> 1)
            if not cycles.unused[gap_at(port, nodes)]:
                port ^= 1
    return count
