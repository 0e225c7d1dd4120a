"""Crossovers of permutations, each linear in the length. Items index arrays as unsigned numbers, which spares Numba's
test for negative indices."""

from typing import Literal

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, draw
from islands.kernels.decorators import inlined, inlined_no_refcount, kernel
from islands.operators.crossover.pairs import cloned
from islands.operators.draws import two_places
from islands.operators.registry import register
from islands.operators.roles import Cross, Crossover, Strand


@inlined
def _index(item: float) -> np.uint32:
    return np.uint32(np.int32(item))


@inlined_no_refcount
def order_child(own: Floats, other: Floats, child: Floats, start: int, stop: int, scratch: Ints) -> None:
    """`scratch` has two rows, each one longer than the parents."""
    length = len(own)
    for label in range(length):
        scratch[0, label] = 1
    for place in range(np.uint64(start), np.uint64(stop)):
        child[place] = own[place]
        scratch[0, _index(own[place])] = 0
    count = 0
    for begin, end in ((stop, length), (0, stop)):
        for place in range(np.uint64(begin), np.uint64(end)):
            item = _index(other[place])
            scratch[1, np.uint64(count)] = item
            count += scratch[0, item]
    for place in range(length - stop):
        child[np.uint64(stop + place)] = scratch[1, place]
    for place in range(start):
        child[place] = scratch[1, np.uint64(length - stop + place)]


@inlined_no_refcount
def _order(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, scratch: Ints) -> None:
    for row in range(0, len(parents), 2):
        if not cloned(genes, parents, children, row, rate, rng):
            start, stop = two_places(rng, genes.shape[1] + 1)
            for child in range(row, row + 2):
                order_child(genes[parents[child]], genes[parents[child ^ 1]], children[child], start, stop, scratch)


@register("permutation", default_for=("permutation",))
class Order(Crossover):
    """A child keeps a random segment of one parent. The other items follow in the other parent's order, both read
    and written from the segment's end. 123456789 and 452187693 on [3, 7) give 218456793 and 345187692."""

    name: Literal["order"] = "order"

    def bind(self, strand: Strand) -> Cross:
        rate, scratch = self.rate, np.empty((2, len(strand.low) + 1), np.int64)
        return lambda genes, parents, children, rng, _: _order(genes, parents, children, rng, rate, scratch)


@inlined_no_refcount
def pmx_child(own: Floats, other: Floats, child: Floats, start: int, stop: int, places: Ints) -> None:
    """Starts from `other` and swaps each item of the segment into place, which follows the mapping without chains."""
    for place in range(len(own)):
        child[place] = other[place]
    for place in range(len(own)):
        places[_index(other[place])] = place
    for place in range(np.uint64(start), np.uint64(stop)):
        displaced, vacated = child[place], places[_index(own[place])]
        child[np.uint64(vacated)] = displaced
        places[_index(displaced)] = vacated
        child[place] = own[place]


@inlined_no_refcount
def _pmx(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, places: Ints) -> None:
    for row in range(0, len(parents), 2):
        if not cloned(genes, parents, children, row, rate, rng):
            start, stop = two_places(rng, genes.shape[1] + 1)
            for child in range(row, row + 2):
                pmx_child(genes[parents[child]], genes[parents[child ^ 1]], children[child], start, stop, places)


@register("permutation")
class Pmx(Crossover):
    """Partially mapped crossover. A child keeps a random segment of one parent and takes the rest from the other, place
    for place, mapping clashes through the two segments. 123456789 and 937826514 on [3, 7) give 932456718 and
    173826549."""

    name: Literal["pmx"] = "pmx"

    def bind(self, strand: Strand) -> Cross:
        rate, places = self.rate, np.empty(len(strand.low), np.int64)
        return lambda genes, parents, children, rng, _: _pmx(genes, parents, children, rng, rate, places)


@kernel
def _cycle(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float) -> None:
    length = genes.shape[1]
    # Walking a cycle jumps about, so it is done in small arrays that stay in the cache.
    places, onward, sides = np.empty(length, np.uint32), np.empty(length, np.uint32), np.empty(length, np.int8)
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        mother, father = parents[row], parents[row + 1]
        for place in range(length):
            places[_index(genes[mother, place])] = place
        for place in range(length):
            onward[place], sides[place] = places[_index(genes[father, place])], -1
        side = 0
        for start in range(length):
            if sides[start] < 0:
                at = np.uint32(start)
                while sides[at] < 0:
                    sides[at], at = side, onward[at]
                side = 1 - side
        for place in range(length):
            x, y = genes[mother, place], genes[father, place]
            children[row, place] = y if sides[place] else x
            children[row + 1, place] = x if sides[place] else y


@register("permutation")
class Cycle(Crossover):
    """The places fall into cycles that hold the same items in both parents, and the children take alternate cycles
    from each. 123456789 and 937826514 give 137426589 and 923856714."""

    name: Literal["cycle"] = "cycle"

    def bind(self, strand: Strand) -> Cross:
        rate = self.rate
        return lambda genes, parents, children, rng, _: _cycle(genes, parents, children, rng, rate)


@kernel
def _edge_child(neighbours: Ints, child: Floats, rng: Rng) -> None:
    """`neighbours` has four for each item: two from each parent."""
    length = len(child)
    unused, places = np.arange(length), np.arange(length)  # an item's place among the unused; -1 once it is used
    lists = np.empty(length, np.int64)  # how many different unused neighbours each item has
    for item in range(length):
        lists[item] = 0
        for slot in range(4):
            lists[item] += _first_mention(neighbours, item, slot)
    item = below(rng, length)
    for step in range(length):
        child[step] = item
        left = length - 1 - step
        unused[places[item]] = unused[left]
        places[unused[left]] = places[item]
        places[item] = -1
        chosen, least, lots = -1, 1 << 30, draw(rng)
        for slot in range(4):
            other = neighbours[item, slot]
            if places[other] >= 0 and _first_mention(neighbours, item, slot):
                lists[other] -= 1
                shared = slot < 2 and (other == neighbours[item, 2] or other == neighbours[item, 3])
                key = (0 if shared else 1 + lists[other]) << 16 | np.int64(lots >> np.uint64(16 * slot)).item() & 0xFFFF
                if key < least:
                    chosen, least = other, key
        item = chosen if chosen >= 0 else unused[below(rng, left)]


@inlined_no_refcount
def _first_mention(neighbours: Ints, item: int, slot: int) -> bool:
    first = True
    for earlier in range(slot):
        first &= neighbours[item, earlier] != neighbours[item, slot]
    return first


@kernel
def _edge(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float) -> None:
    length = genes.shape[1]
    neighbours = np.empty((length, 4), np.int64)
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        for side in range(2):
            previous = _index(genes[parents[row + side], length - 1])
            for place in range(length):
                item = _index(genes[parents[row + side], place])
                neighbours[item, 2 * side] = previous
                neighbours[previous, 2 * side + 1] = item
                previous = item
        for child in range(row, row + 2):
            _edge_child(neighbours, children[child], rng)


@register("permutation")
class Edge(Crossover):
    """Edge recombination, for tours. From a random item, a child follows an edge that both parents have, or else goes
    to the neighbour with the fewest unused neighbours, ties at random; at a dead end it jumps to a random unused item.
    123456789 and 937826514 can give 156287394."""

    name: Literal["edge"] = "edge"

    def bind(self, strand: Strand) -> Cross:
        rate = self.rate
        return lambda genes, parents, children, rng, _: _edge(genes, parents, children, rng, rate)
