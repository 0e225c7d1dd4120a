"""Pre-screening (Jin, 2011): of many children, only those that a model expects to do best are sent to the evaluator.

The model is a cubic radial basis function with a linear tail, through the latest results. It is some forty times as
quick as the Gaussian process, which suits budgets of thousands of calls.
"""

import numpy as np

from islands.algorithms.base import Context
from islands.core.arrays import Floats
from islands.core.population import Population, Scored
from islands.space.layout import STRING_KINDS

_LONGEST_HORIZON = 5_000  # a job that plans for more has cheap calls, for which a model costs more than it saves
_MOST_FEATURES, _MOST_CONSTRAINTS, _LARGEST_ISLAND = 120, 100, 256
_SAMPLES = 250  # tuned, on other instances of benchmarks.fronts
_LARGEST = 1e100  # so that squares and sums stay finite


class Prescreening:
    def __init__(self, context: Context) -> None:
        space = context.problem.space
        kinds = np.concatenate([[block.kind] * len(space.low[block.columns]) for block in space.blocks])
        self._numbers = np.flatnonzero(np.isin(kinds, ("real", "int")) & (space.high > space.low))
        self._low, self._span = space.low[self._numbers], (space.high - space.low)[self._numbers]
        flags = [
            (column, option)
            for column in np.flatnonzero(np.isin(kinds, ("bit", "choice")))
            for option in range(int(kinds[column] == "bit"), int(space.high[column]) + 1)
        ]
        self._columns, self._options = np.array(flags, np.int64).reshape(-1, 2).T

    @staticmethod
    def suits(context: Context) -> bool:
        space = context.problem.space
        options = sum(space.high[block.columns].sum() for block in space.blocks if block.kind == "choice")
        small = space.width + options <= _MOST_FEATURES and context.layout.size <= _LARGEST_ISLAND
        costly = context.problem.has_evaluator and context.horizon <= _LONGEST_HORIZON
        return bool(costly and small and space.kinds <= set(STRING_KINDS))

    def predict(self, results: Scored, genes: Floats) -> Population | None:
        """None while every result has failed."""
        latest = results.take(np.flatnonzero(results.violation < np.inf)[-_SAMPLES:])
        if not len(latest):
            return None
        limits = latest.excess if latest.excess.shape[1] <= _MOST_CONSTRAINTS else latest.violation[:, None]
        values, objectives = np.hstack([latest.objectives, limits]), latest.objectives.shape[1]
        guesses = _interpolate(self._features(latest.genes), values.clip(-_LARGEST, _LARGEST), self._features(genes))
        return Population(genes, guesses[:, :objectives], guesses[:, objectives:].clip(0).sum(axis=1))

    def _features(self, genes: Floats) -> Floats:
        numbers = (genes[:, self._numbers] - self._low) / self._span
        return np.hstack([numbers, 0.5 * (genes[:, self._columns] == self._options)])


def _interpolate(known: Floats, values: Floats, wanted: Floats) -> Floats:
    centre = known.mean(axis=0)
    radius = np.abs(known - centre).max(initial=1e-12)
    known, wanted = (known - centre) / radius, (wanted - centre) / radius
    # A few huge values, such as penalties, would bend the whole model.
    low, middle, high = np.quantile(values, [0.0, 0.5, 0.8], axis=0)
    values = np.minimum(values, np.maximum(high + 3 * (high - low), np.abs(middle)))

    def basis(rows: Floats) -> Floats:
        squares = (np.square(rows).sum(axis=1)[:, None] + np.square(known).sum(axis=1) - 2 * rows @ known.T).clip(0)
        return np.hstack([squares * np.sqrt(squares), np.ones((len(rows), 1)), rows])

    top, tail = basis(known), known.shape[1] + 1
    system = np.vstack([top, np.hstack([top[:, -tail:].T, np.zeros((tail, tail))])])
    system += np.diag(np.repeat([1e-8, -1e-8], [len(known), tail]))  # solvable even with repeated or too few points
    return basis(wanted) @ np.linalg.solve(system, np.vstack([values, np.zeros((tail, values.shape[1]))]))
