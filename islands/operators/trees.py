"""Genetic programming (Koza, 1992) on trees in prefix order, where a subtree is a run of genes."""

from math import floor, log10
from typing import Literal, NamedTuple

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, normal, uniform
from islands.kernels.decorators import inlined, kernel
from islands.operators.crossover.pairs import cloned
from islands.operators.registry import register
from islands.operators.roles import Cross, Crossover, Mutate, Mutation, Sample, Sampling, Strand
from islands.programs.tree import SYMBOL
from islands.space.tree import TreeVariable

_DEPTH, _HEIGHT, _SIZE, _STACK = range(4)  # the rows of a survey, which has a column for each node
_RAMP = 2, 5  # the depths of the first trees
_BRANCH_DEPTH = 3  # of a branch that mutation grows
_INNER_CHANCE = 0.9  # that a crossing point is a function; most nodes are leaves, and swapping them does little
_TRIES = 20
_LARGEST_CONSTANT = limits.TREE_CONSTANT


class Grammar(NamedTuple):
    """With `arities`, which has an entry for each function and then each input."""

    functions: int
    inputs: int
    max_depth: int
    constant_chance: float  # for a leaf
    low: float
    high: float
    grid: float  # constants are multiples of its inverse, so that they read well


def _grammar(strand: Strand) -> tuple[Ints, Grammar]:
    (tree,) = strand.variables
    assert isinstance(tree, TreeVariable)
    arities, inputs = np.array(tree.language.arities, np.int64), len(tree.language.inputs)
    low, high = tree.constants or (0.0, 0.0)
    chance = max(1 / (inputs + 1), 0.2) if tree.constants else 0.0
    grid = 10.0 ** min(max(4 - floor(log10(high - low or 1)), 0), 200)
    return arities, Grammar(len(arities) - inputs, inputs, tree.max_depth, chance, low, high, grid)


@inlined
def _arity(gene: float, arities: Ints) -> int:
    return arities[np.uint64(int(max(gene - SYMBOL, 0.0)))] * (gene >= SYMBOL)  # no branch to mispredict


@kernel
def _survey(tree: Floats, arities: Ints, survey: Ints) -> int:
    """Measures each node's depth, and its subtree's height and size. Returns the number of nodes."""
    length, waiting = 0, 1
    survey[_STACK, 0] = 0
    while waiting:
        waiting -= 1
        depth = survey[_DEPTH, length] = survey[_STACK, waiting]
        for _ in range(_arity(tree[length], arities)):
            survey[_STACK, waiting] = depth + 1
            waiting += 1
        length += 1
    for node in range(length - 1, -1, -1):
        height, size = 0, 1
        for _ in range(_arity(tree[node], arities)):
            height = max(height, survey[_HEIGHT, node + size] + 1)
            size += survey[_SIZE, node + size]
        survey[_HEIGHT, node], survey[_SIZE, node] = height, size
    return length


@inlined
def _leaf(grammar: Grammar, rng: Rng) -> float:
    if uniform(rng) >= grammar.constant_chance:
        return SYMBOL + grammar.functions + below(rng, grammar.inputs)
    number = grammar.low + uniform(rng) * (grammar.high - grammar.low)
    return min(max(np.rint(number * grammar.grid) / grammar.grid, grammar.low), grammar.high) + 0.0


@kernel
def _grow(tree: Floats, room: int, height: int, leaf_chance: float, arities: Ints, grammar: Grammar, rng: Rng) -> int:
    """Writes a random tree of at most `room` nodes and returns its size. The root is a function if one fits."""
    depths = np.zeros(height * limits.TREE_ARITY + 1, np.int64)
    length, waiting = 0, 1
    while waiting:
        waiting -= 1
        depth, code = depths[waiting], below(rng, grammar.functions)
        fits = depth < height and length + 1 + waiting + arities[code] <= room
        if fits and (depth == 0 or uniform(rng) >= leaf_chance):
            tree[length] = SYMBOL + code
            for _ in range(arities[code]):
                depths[waiting] = depth + 1
                waiting += 1
        else:
            tree[length] = _leaf(grammar, rng)
        length += 1
    return length


@inlined
def _graft(child: Floats, stock: Floats, length: int, node: int, cut: int, scion: Floats) -> None:
    """`child` becomes `stock` with `scion` in place of the `cut` genes from `node` on."""
    shift = len(scion) - cut
    for place in range(node):
        child[place] = stock[place]
    for place in range(len(scion)):
        child[node + place] = scion[place]
    for place in range(node + cut, length):
        child[place + shift] = stock[place]
    for place in range(length + shift, len(child)):
        child[place] = 0.0


@kernel
def _ramp(trees: Floats, rng: Rng, arities: Ints, grammar: Grammar) -> None:
    least, most = min(_RAMP[0], grammar.max_depth), min(_RAMP[1], grammar.max_depth)
    for row in range(len(trees)):
        height = least + below(rng, most - least + 1)
        _grow(trees[row], trees.shape[1], height, 0.5 * below(rng, 2), arities, grammar, rng)


@register("tree", default_for=("tree",))
class RampedHalfAndHalf(Sampling):
    """Depths from 2 to 5 are equally likely. Half of the trees are full, and the others grow unevenly."""

    name: Literal["ramped"] = "ramped"

    def bind(self, strand: Strand) -> Sample:
        arities, grammar = _grammar(strand)

        def sample(count: int, rng: Rng) -> Floats:
            trees = np.zeros((count, len(strand.low)))
            _ramp(trees, rng, arities, grammar)
            return trees

        return sample


@inlined
def _crossing_point(survey: Ints, length: int, rng: Rng) -> int:
    inner = length > 1 and uniform(rng) < _INNER_CHANCE
    while True:
        node = below(rng, length)
        if (survey[_SIZE, node] > 1) == inner:
            return node


@kernel
def _exchange(genes: Floats, parents: Ints, children: Floats, rng: Rng, rate: float, arities: Ints, limit: int) -> None:
    room = genes.shape[1]
    ours, theirs = np.empty((4, room), np.int64), np.empty((4, room), np.int64)
    for row in range(0, len(parents), 2):
        if cloned(genes, parents, children, row, rate, rng):
            continue
        one, other = genes[parents[row]], genes[parents[row + 1]]
        length, other_length = _survey(one, arities, ours), _survey(other, arities, theirs)
        a = b = given = taken = 0  # if no exchange fits, they exchange nothing
        for _ in range(_TRIES):
            here, there = _crossing_point(ours, length, rng), _crossing_point(theirs, other_length, rng)
            growth = theirs[_SIZE, there] - ours[_SIZE, here]
            depth = max(ours[_DEPTH, here] + theirs[_HEIGHT, there], theirs[_DEPTH, there] + ours[_HEIGHT, here])
            if depth <= limit and max(length + growth, other_length - growth) <= room:
                a, b, given, taken = here, there, ours[_SIZE, here], theirs[_SIZE, there]
                break
        _graft(children[row], one, length, a, given, other[b : b + taken])
        _graft(children[row + 1], other, other_length, b, taken, one[a : a + given])


@register("tree", default_for=("tree",))
class SubtreeCrossover(Crossover):
    """Exchanges a random subtree of each parent, such that both children stay within `max_depth` and `max_size`.
    Nine points in ten are functions."""

    name: Literal["subtree"] = "subtree"

    def bind(self, strand: Strand) -> Cross:
        (arities, grammar), rate = _grammar(strand), self.rate
        limit = grammar.max_depth
        return lambda genes, parents, children, rng, _: _exchange(genes, parents, children, rng, rate, arities, limit)


@kernel
def _regrow(children: Floats, rng: Rng, rate: float, arities: Ints, grammar: Grammar) -> None:
    room = children.shape[1]
    survey, branch, stock = np.empty((4, room), np.int64), np.empty(room), np.empty(room)
    for row in range(len(children)):
        if uniform(rng) >= rate:
            continue
        length = _survey(children[row], arities, survey)
        for place in range(length):
            stock[place] = children[row, place]
        node = below(rng, length)
        height = min(below(rng, _BRANCH_DEPTH + 1), grammar.max_depth - survey[_DEPTH, node])
        size = _grow(branch, room - length + survey[_SIZE, node], height, 0.5, arities, grammar, rng)
        _graft(children[row], stock, length, node, survey[_SIZE, node], branch[:size])


@register("tree", default_for=("tree",))
class SubtreeMutation(Mutation):
    """Replaces a random subtree with a new one of depth 0 to 3, within `max_depth` and `max_size`."""

    name: Literal["subtree"] = "subtree"
    usual = 0.5

    def bind(self, strand: Strand) -> Mutate:
        (arities, grammar), rate = _grammar(strand), self.chance
        return lambda children, rng: _regrow(children, rng, rate, arities, grammar)


@inlined
def _like(gene: float, arities: Ints, grammar: Grammar, rng: Rng) -> float:
    """A node that can stand in this one's place, and may be the same."""
    arity = _arity(gene, arities)
    while arity:
        code = below(rng, grammar.functions)
        if arities[code] == arity:
            return SYMBOL + code
    if gene >= SYMBOL or below(rng, 4) == 0:
        return _leaf(grammar, rng)
    step = normal(rng) * (grammar.high - grammar.low) * 0.25 ** (1 + below(rng, 4))
    return min(max(np.rint((gene + step) * grammar.grid) / grammar.grid, -_LARGEST_CONSTANT), _LARGEST_CONSTANT) + 0.0


@kernel
def _point(children: Floats, rng: Rng, rate: float, arities: Ints, grammar: Grammar) -> None:
    for row in range(len(children)):
        if uniform(rng) >= rate:
            continue
        length, waiting = 0, 1
        while waiting:
            waiting += _arity(children[row, np.uint64(length)], arities) - 1
            length += 1
        for _ in range(_TRIES):
            node = below(rng, length)
            old = children[row, node]
            children[row, node] = _like(old, arities, grammar, rng)
            if children[row, node] != old:
                break


@register("tree")
class Point(Mutation):
    """Changes one node and keeps the shape: a function becomes another with as many arguments, a leaf another leaf,
    and a constant mostly takes a random step."""

    name: Literal["point"] = "point"
    usual = 0.5

    def bind(self, strand: Strand) -> Mutate:
        (arities, grammar), rate = _grammar(strand), self.chance
        return lambda children, rng: _point(children, rng, rate, arities, grammar)
