"""Finds the most promising candidate in each of several regions, by evolution on a model."""

from collections.abc import Callable
from math import erfc, exp, log, sqrt

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, normal, uniform
from islands.kernels.decorators import inlined, kernel
from islands.space import Space

REAL, WHOLE, LOG_WHOLE, UNORDERED = range(4)


def natures(space: Space) -> Ints:
    """How each gene varies. A whole number on a log scale has a real gene, but only some of its values differ."""
    result = np.full(space.width, UNORDERED)
    for variable in space.variables.values():
        if variable.kind == "int":
            result[variable.genes] = WHOLE
        elif variable.kind == "real":
            result[variable.genes] = LOG_WHOLE if getattr(variable, "whole", False) else REAL
    return result


def most_promising(
    promise: Callable[[Floats], Floats], centres: Floats, low: Floats, high: Floats, nature: Ints,
    effort: tuple[int, int], rng: Rng,
) -> Floats:  # fmt: skip
    """One row for each region. `promise` scores rows that are grouped by region; `effort` is members and rounds."""
    members = centres[:, None].repeat(effort[0], axis=1)
    scores = np.full(members.shape[:2], -np.inf)
    trials = np.empty_like(members)
    for step in range(effort[1]):
        _breed(members, scores.argmax(axis=1), low, high, nature, step == 0, trials, rng)
        new = promise(trials.reshape(-1, len(nature))).reshape(scores.shape)
        better = new >= scores
        members[better], scores[better] = trials[better], new[better]
    return members[np.arange(len(members)), scores.argmax(axis=1)]


@kernel
def _breed(
    members: Floats, leaders: Ints, low: Floats, high: Floats, nature: Ints, scatter: bool, trials: Floats, rng: Rng
) -> None:
    """Differential evolution towards each region's leader, mixed with jumps of any length and changes of option."""
    regions, count, width = members.shape
    for region in range(regions):
        group = members[region]
        for member in range(count):
            jumps = scatter or uniform(rng) < 0.3
            length = 0.5 * (0.02 if scatter else 0.005) ** uniform(rng)
            rate = max(uniform(rng) ** 2, 1.5 / width)
            plus, minus, factor = below(rng, count), below(rng, count), 0.4 + 0.5 * uniform(rng)
            for gene in range(width):
                own, lead = group[member, gene], group[leaders[region], gene]
                least, most = low[region, gene], high[region, gene]
                if nature[gene] == UNORDERED:
                    value = lead if jumps or uniform(rng) < 0.3 else own
                    if jumps and uniform(rng) < 1.5 / width:
                        value = least + below(rng, int(most - least) + 1)
                elif jumps:
                    value = lead + (length * (most - least) * normal(rng) if scatter or uniform(rng) < rate else 0.0)
                else:
                    value = own + factor * (lead - own + group[plus, gene] - group[minus, gene])
                if nature[gene] == WHOLE:
                    value = np.floor(value + uniform(rng))
                value = min(max(value, least), most)
                trials[region, member, gene] = log(np.rint(exp(value))) if nature[gene] == LOG_WHOLE else value


@inlined
def _log_below(z: float) -> float:
    """The log of the standard normal distribution function."""
    return log(erfc(-z / sqrt(2)) / 2) if z > -30 else -z * z / 2 - log(-z) - 0.919


@inlined
def _log_gain(z: float) -> float:
    """The log of the expected amount by which a standard normal number falls below z."""
    if z > -10:
        return log(0.3989422804014327 * exp(-z * z / 2) + z * erfc(-z / sqrt(2)) / 2)
    return -z * z / 2 - 2 * log(-z) - 0.948


@kernel
def log_promise(means: Floats, deviations: Floats, reach: Floats, failures: Floats, aims: Floats) -> Floats:
    """The log of expected improvement times the chances of being feasible and of not failing.

    `reach` and `failures` are distances to the points that succeeded and failed. `aims` holds each region's value to
    beat, infinite until something is feasible, and the boldness by which it multiplies deviations.
    """
    scores = np.zeros(len(means))
    for row in range(len(means)):
        region = row * len(aims) // len(means)
        if aims[region, 0] < np.inf:
            deviation = deviations[row, 0] * aims[region, 1]
            scores[row] = log(deviation) + _log_gain((aims[region, 0] - means[row, 0]) / deviation)
        for column in range(1, means.shape[1]):
            scores[row] += _log_below(-means[row, column] / deviations[row, column])
        success = failure = np.inf
        for other in range(reach.shape[1]):
            success = min(success, reach[row, other])
        for other in range(failures.shape[1]):
            failure = min(failure, failures[row, other])
        if success == 0 or failure == 0:
            scores[row] = -1e300
        else:
            scores[row] -= 8 * log(1 + (success / failure) ** 6)
    return scores
