"""A natural evolution strategy's distribution of steps, which a whole population shares, since what makes a step bad
changes slowly along a front.

Its shape follows the natural gradient, as in xNES (Glasmachers and others, 2010), and its size a success rule.
"""

from dataclasses import dataclass

import numpy as np

from islands.core.arrays import Bools, Floats
from islands.core.serialization import stored

_MOST_SHAPED = 100  # numbers for which a full covariance is learnt

# These are tuned, on other instances of benchmarks.fronts.
_FIRST_SIGMA, _LEAST_SIGMA, _MOST_SIGMA = 0.1, 1e-12, 0.5
_SUCCESS = 0.15  # the share of steps that should gain
_RATE, _RATE_OFFSET = 3, 6  # each step teaches the shape _RATE / (n ** 2 + _RATE_OFFSET)


@stored("nes")
@dataclass(slots=True)
class Nes:
    sigma: float
    shape: Floats  # a square root of the covariance; empty for many numbers

    @staticmethod
    def first(width: int) -> "Nes":
        return Nes(_FIRST_SIGMA, np.eye(width if width <= _MOST_SHAPED else 0))

    def steps(self, draws: Floats) -> Floats:
        """`draws` are standard normal."""
        return self.sigma * (draws @ self.shape.T if len(self.shape) else draws)

    def learn(self, draws: Floats, gains: Floats, successes: Bools) -> None:
        """Takes what the step from each draw gained, of which only the order counts."""
        count, width = draws.shape
        change = (successes.sum() - _SUCCESS * count) / (1 + (width + count) / 2)
        self.sigma = float(min(max(self.sigma * np.exp(change), _LEAST_SIGMA), _MOST_SIGMA))
        if count < 2 or not len(self.shape):
            return
        utility = gains.argsort(kind="stable").argsort() / (count - 1) - 0.5
        rate = min(_RATE / (width * width + _RATE_OFFSET), (count * width) ** -0.5)
        half = np.eye(width) + rate / 2 * (draws.T * utility) @ draws
        shape = self.shape @ half @ half + 1e-12 * np.eye(width)  # so that no direction is lost for good
        self.shape = shape / np.sqrt(np.square(shape).sum() / width)
