"""Spaces, populations and statistics for the operators' tests."""

import numpy as np
from scipy import stats

from islands.core.population import Population
from islands.core.rng import stream
from islands.operators.registry import read
from islands.operators.variation import Variation
from islands.space import Space
from islands.spec.base import parse
from islands.spec.job import Job

UNLIKELY = 1e-6


def space_of(**variables):
    return Space(parse(Job, {"variables": variables}).variables)


def population_of(objectives, violation=None):
    """Each individual's one gene is its row."""
    objectives = np.array(objectives, np.float64)
    violation = np.where(np.isinf(objectives), np.inf, 0.0) if violation is None else np.array(violation, np.float64)
    return Population(np.arange(len(objectives), dtype=np.float64).reshape(-1, 1), objectives.reshape(-1, 1), violation)


def picks(selection, population, count, seed=1, memory=None):
    return read("selection", selection).bind()(population, count, [] if memory is None else memory, stream(seed))


def crossed(variable, crossover, mother, father, pairs=1, progress=0.0):
    """The first and the second children of many matings."""
    variation = Variation(space_of(x=variable), {"rate": 1} | crossover)
    children = np.empty((2 * pairs, len(mother)))
    variation.cross(np.array([mother, father], np.float64), np.tile([0, 1], pairs), children, stream(1), progress)
    return children[0::2], children[1::2]


def mutated(variable, mutation, parent, count):
    children = np.tile(np.array(parent, np.float64), (count, 1))
    Variation(space_of(x=variable), mutation=mutation).mutate(children, stream(1))
    return children


def follows(outcomes, weights):
    """Whether whole numbers from 0 pass a chi-square test against chances in proportion to `weights`."""
    weights = np.array(weights, np.float64)
    counts = np.bincount(np.asarray(outcomes, np.int64).ravel(), minlength=len(weights))
    possible = weights > 0
    if counts[~possible].any():
        return False
    expected = weights[possible] / weights.sum() * counts.sum()
    return possible.sum() == 1 or stats.chisquare(counts[possible], expected).pvalue > UNLIKELY


def distributed_as(values, cumulative):
    return stats.kstest(np.ravel(values), cumulative).pvalue > UNLIKELY
