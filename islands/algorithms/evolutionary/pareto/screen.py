"""Saves calls of an evaluator: of many children, only those that a model expects to do best are sent."""

import numpy as np

from islands.algorithms.evolutionary.pareto.moves import Numbers
from islands.algorithms.evolutionary.pareto.samples import Samples
from islands.algorithms.evolutionary.pareto.survival import best_first
from islands.core.arrays import Floats, Ints
from islands.core.population import Population, Scored
from islands.space import Space
from islands.space.layout import STRING_KINDS

_MOST_FEATURES = 120
_MOST_CONSTRAINTS = 100
_SAMPLES = 250
_RARELY = 0.02


class Screen:
    """The model is a cubic radial basis function with a linear tail, through the latest evaluations."""

    def __init__(self, space: Space, numbers: Numbers) -> None:
        self._numbers = numbers
        flags = [
            (column, option)
            for block in space.blocks
            if block.kind in ("bit", "choice")
            for column in range(block.columns.start, block.columns.stop)
            for option in range(int(block.kind == "bit"), int(space.high[column]) + 1)
        ]
        self._columns, self._options = np.array(flags, np.int64).reshape(-1, 2).T

    @staticmethod
    def suits(space: Space) -> bool:
        options = sum(space.high[block.columns].sum() for block in space.blocks if block.kind == "choice")
        return space.kinds <= set(STRING_KINDS) and space.width + options <= _MOST_FEATURES

    def remember(self, samples: Samples, scored: Scored) -> None:
        limits = scored.excess if scored.excess.shape[1] <= _MOST_CONSTRAINTS else scored.violation[:, None]
        usable = scored.violation < np.inf
        if usable.any():
            samples.add(self._features(scored.genes[usable]), np.hstack([scored.objectives, limits])[usable], _SAMPLES)

    def order(self, samples: Samples, children: Floats, population: Population) -> Ints:
        """The children's rows, from the most promising."""
        count = population.objectives.shape[1]
        guesses = _interpolate(samples, self._features(children))
        violation = guesses[:, count:].clip(0).sum(axis=1)
        if population.violation[0] == 0 and (violation == 0).mean() < _RARELY:  # as under an equality: left to repair
            violation[:] = 0
        guessed = Population(children, guesses[:, :count], violation)
        rows = best_first(Population.join([guessed, population]), len(children) + len(population))
        return rows[rows < len(children)]

    def _features(self, genes: Floats) -> Floats:
        return np.hstack([self._numbers.points(genes), 0.5 * (genes[:, self._columns] == self._options)])


def _interpolate(samples: Samples, points: Floats) -> Floats:
    centre = samples.points.mean(axis=0)
    radius = np.abs(samples.points - centre).max(initial=1e-12)
    known, wanted = (samples.points - centre) / radius, (points - centre) / radius
    # A few huge values, such as penalties, would bend the whole model.
    low, middle, high = np.quantile(samples.values, [0.0, 0.5, 0.8], axis=0)
    values = np.minimum(samples.values, np.maximum(high + 3 * (high - low), np.abs(middle)))

    def basis(rows: Floats) -> Floats:
        squares = (np.square(rows).sum(axis=1)[:, None] + np.square(known).sum(axis=1) - 2 * rows @ known.T).clip(0)
        return np.hstack([squares * np.sqrt(squares), np.ones((len(rows), 1)), rows])

    top, tail = basis(known), known.shape[1] + 1
    system = np.vstack([top, np.hstack([top[:, -tail:].T, np.zeros((tail, tail))])])
    system += np.diag(np.repeat([1e-8, -1e-8], [len(known), tail]))  # solvable even with repeated or too few points
    return basis(wanted) @ np.linalg.solve(system, np.vstack([values, np.zeros((tail, values.shape[1]))]))
