"""Maximises an acquisition function over a box of numbers and choices, by differential evolution."""

from collections.abc import Callable
from math import exp, log
from typing import NamedTuple

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, normal, uniform
from islands.kernels.decorators import kernel
from islands.space import Space

REAL, INTEGER, LOG_INTEGER, UNORDERED = range(4)

# Tuned on the TUNING problems of benchmarks/mixed_problems.py.
_MEMBERS, _GENERATIONS = 32, 20
_JUMP_RATE = 0.3  # of trials are jumps from the leader
_LONGEST_JUMP, _SHORTEST_JUMP = 0.5, 0.0025  # in sides of the box
_CHANGES = 1.5  # genes that a jump changes, at least, on average
_INHERITANCE = 0.3  # the chance of taking the leader's option
_LEAST_FACTOR, _GREATEST_FACTOR = 0.4, 0.9


class Box(NamedTuple):
    centre: Floats
    low: Floats
    high: Floats


def gene_types(space: Space) -> Ints:
    """An integer on a log scale has a real gene, but only some of its values differ."""
    types = np.full(space.width, UNORDERED)
    for variable in space.variables.values():
        if variable.kind == "int":
            types[variable.genes] = INTEGER
        elif variable.kind == "real":
            types[variable.genes] = LOG_INTEGER if getattr(variable, "whole", False) else REAL
    return types


def maximise(worth: Callable[[Floats], Floats], box: Box, types: Ints, rng: Rng) -> Floats:
    members, scores = box.centre[None].repeat(_MEMBERS, axis=0), np.full(_MEMBERS, -np.inf)
    for generation in range(_GENERATIONS):
        trials = _breed(members, int(scores.argmax()), box, types, generation == 0, rng)
        new = worth(trials)
        better = new >= scores
        members[better], scores[better] = trials[better], new[better]
    return members[scores.argmax()]


@kernel
def _breed(members: Floats, leader: int, box: Box, types: Ints, scatter: bool, rng: Rng) -> Floats:
    """Steps towards the leader, mixed with jumps of any length and changes of option."""
    count, width = members.shape
    trials = np.empty_like(members)
    for member in range(count):
        jumps = scatter or uniform(rng) < _JUMP_RATE
        length = _LONGEST_JUMP * (_SHORTEST_JUMP / _LONGEST_JUMP) ** (uniform(rng) * (0.5 if scatter else 1.0))
        rate = 1.0 if scatter else max(uniform(rng) ** 2, _CHANGES / width)
        plus, minus = below(rng, count), below(rng, count)
        factor = _LEAST_FACTOR + (_GREATEST_FACTOR - _LEAST_FACTOR) * uniform(rng)
        for gene in range(width):
            own, lead, low, high = members[member, gene], members[leader, gene], box.low[gene], box.high[gene]
            if types[gene] == UNORDERED:
                value = lead if jumps or uniform(rng) < _INHERITANCE else own
                if jumps and uniform(rng) < _CHANGES / width:
                    value = low + below(rng, int(high - low) + 1)
            elif jumps:
                value = lead + (length * (high - low) * normal(rng) if uniform(rng) < rate else 0.0)
            else:
                value = own + factor * (lead - own + members[plus, gene] - members[minus, gene])
            if types[gene] == INTEGER:
                value = np.floor(value + uniform(rng))
            value = min(max(value, low), high)
            trials[member, gene] = log(np.rint(exp(value))) if types[gene] == LOG_INTEGER else value
    return trials
