"""A normal distribution of steps that a whole island shares, since what makes a step bad changes slowly along a front.

Its shape follows the natural gradient, as in xNES (Glasmachers and others, 2010), and its size a success rule.
"""

from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Bools, Floats
from islands.core.serialization import stored

_MOST_SHAPED = 100  # numbers for which a full covariance is learnt
_SUCCESS = 0.15


@stored("pareto.cloud")
@dataclass(slots=True)
class Cloud:
    sigma: float
    shape: Floats  # a square root of the covariance; empty for many numbers
    draws: Floats  # the standard normal ones behind the latest steps

    @staticmethod
    def first(width: int) -> "Cloud":
        return Cloud(0.1, np.eye(width if width <= _MOST_SHAPED else 0), np.empty((0, width)))

    def steps(self, count: int, random: np.random.Generator) -> Floats:
        self.draws = random.standard_normal((count, self.draws.shape[1]))
        return self.sigma * (self.draws @ self.shape.T if len(self.shape) else self.draws)

    def learn(self, gains: Floats, successes: Bools) -> None:
        """Takes what each of the latest steps gained, of which only the order counts."""
        count, width = self.draws.shape
        change = (successes.sum() - _SUCCESS * count) / (1 + (width + count) / 2)
        self.sigma = float(min(max(self.sigma * np.exp(change), 1e-12), 0.5))
        if count < 2 or not len(self.shape):
            return
        utility = gains.argsort(kind="stable").argsort() / (count - 1) - 0.5
        rate = min(3 / (width * width + 6), (count * width) ** -0.5)
        half = np.eye(width) + rate / 2 * (self.draws.T * utility) @ self.draws
        shape = self.shape @ half @ half + 1e-12 * np.eye(width)  # so that no direction is lost for good
        self.shape = shape / np.sqrt(np.square(shape).sum() / width)
