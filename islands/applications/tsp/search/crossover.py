"""Edge assembly crossover, with the replacement that guards edge entropy (Nagata and Kobayashi, 2013)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from islands.applications.tsp.compiled import entry_point, internal, internal_inlined, wide
from islands.applications.tsp.search.child import Child, join_loops, reset, swap_in, write
from islands.applications.tsp.search.cycles import Cycles, port_after, trace
from islands.applications.tsp.search.neighbours import Graph, Nodes
from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below

# How many tours hold each edge: a row for each node, with a slot for each neighbour and one for all its other edges.
Census = NDArray[np.int32]

CHILDREN = 30  # of one cycle each, tried for a pair of parents
BLENDS = 30  # children of several cycles, which can help where no single cycle does
_BLEND_CYCLES = 30  # the most that one holds


class Brood(NamedTuple):
    tours: Nodes
    hosts: Ints
    donors: Ints
    census: Census
    entropy_steps: Floats  # element k is what the entropy gains when an edge in k tours enters one more
    blends: int
    slack: float  # a cycle may lose this much, since joining its loops sometimes gains


def take_census(graph: Graph, tours: Nodes) -> Census:
    census = np.zeros(graph.near.size + len(graph.near), np.int32)
    _count_edges(graph.near, tours, census)
    return census


def breed(graph: Graph, tours: Nodes, ring: Ints, census: Census, blend: bool, rng: Rng) -> int:
    """Crosses each row in `ring` with the next. Of their children, the one that gains most for the diversity that it
    costs replaces the first parent, and `census` follows. Returns how many parents were replaced."""
    shares = np.arange(1, len(tours) + 2) / len(tours)
    entropy_steps = np.diff(-shares * np.log(shares), prepend=0.0)
    brood = Brood(tours, ring[:-1], ring[1:], census, entropy_steps, BLENDS * blend, graph.short_edge)
    return _breed(graph, Cycles.make(tours.shape[1]), Child.make(tours.shape[1]), brood, rng)


def graft(graph: Graph, host: Nodes, donor: Nodes, start: int, length: int, rng: Rng) -> float:
    """Gives `host` all of the donor's edges, except around `length` nodes from `start`, if that gains anything."""
    return _graft(graph, Cycles.make(len(host)), Child.make(len(host)), host, donor, (start, length), rng)


@internal
def _slot(near: Nodes, a: int, b: int) -> int:
    width = near.shape[1]
    low, high = min(a, b), max(a, b)
    for slot in range(width):
        if near[low, slot] == high:
            return low * (width + 1) + slot
    for slot in range(width):
        if near[high, slot] == low:
            return high * (width + 1) + slot
    return low * (width + 1) + width


@entry_point
def _count_edges(near: Nodes, tours: Nodes, census: Census) -> None:
    for row in range(len(tours)):
        for place in range(tours.shape[1]):
            census[_slot(near, tours[row, place - 1], tours[row, place])] += 1


@internal_inlined
def _tally(near: Nodes, child: Child, host: Nodes, census: Census, entropy_steps: Floats, record: bool) -> float:
    """The entropy that the population loses if the child replaces its host."""
    loss, most = 0.0, len(entropy_steps) - 1
    for index in range(child.cuts[-1]):
        gap = wide(child.cuts[index])
        sides = 2 * gap + 1, port_after(gap, len(host))
        slot = _slot(near, host[gap], host[sides[1] >> 1])
        loss += entropy_steps[min(census[slot] - 1, most)]
        census[slot] -= record
        for port in sides:
            if port < child.mate[port]:
                slot = _slot(near, host[port >> 1], host[child.mate[port] >> 1])
                loss -= entropy_steps[min(census[slot], most)]
                census[slot] += record
    return loss


@entry_point
def _breed(graph: Graph, cycles: Cycles, child: Child, brood: Brood, rng: Rng) -> int:
    """A child is named by a cycle, `first`, and by the bits of `mask`: those from `first` on that it swaps in."""
    replaced = 0
    for pair in range(len(brood.hosts)):
        host = brood.tours[brood.hosts[pair]]
        count = trace(cycles, host, brood.tours[brood.donors[pair]], rng)
        trials = count + min(brood.blends, (1 << min(count, _BLEND_CYCLES)) - count - 1)
        best_first, best_mask, best_merit, wanted = 0, 0, 0.0, CHILDREN
        for trial in range(trials + 1):
            final = trial == trials  # makes the best child again, to keep it
            if final:
                first, mask = best_first, best_mask
            elif trial >= count:
                first, mask = below(rng, count), below(rng, 1 << min(count, _BLEND_CYCLES)) | 1
            else:
                first, mask = trial, int(below(rng, count - trial) < wanted)
                wanted -= mask
            if not mask:
                continue
            gain, offset = brood.slack, 0
            while mask >> offset:
                if (mask >> offset) & 1:
                    gain += swap_in(graph, child, cycles, host, (first + offset) % count)
                offset += 1
            gain = join_loops(graph, child, cycles.place, host, gain) - brood.slack
            if gain > graph.tolerance:
                merit = gain / max(_tally(graph.near, child, host, brood.census, brood.entropy_steps, final), 1e-9)
                if merit > best_merit:
                    best_first, best_mask, best_merit = first, mask, merit
                if final:
                    write(child, host, cycles.trail)
                    replaced += 1
            reset(child)
    return replaced


@entry_point
def _graft(
    graph: Graph, cycles: Cycles, child: Child, host: Nodes, donor: Nodes, kept: tuple[int, int], rng: Rng
) -> float:
    start, length = kept
    gain = 0.0
    for cycle in range(trace(cycles, host, donor, rng)):
        if (host[cycles.ports[cycles.bounds[cycle]] >> 1] - start) % len(host) >= length:
            gain += swap_in(graph, child, cycles, host, cycle)
    gain = join_loops(graph, child, cycles.place, host, gain)
    if gain <= graph.tolerance:
        return 0.0
    write(child, host, cycles.trail)
    return gain
