"""Self-adaptive evolution strategies (Beyer and Schwefel, 2002): each individual carries its own step sizes."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from islands.algorithms.base import Algorithm, Context, IslandLayout, Settings
from islands.algorithms.evolutionary.breeding import GaSettings
from islands.algorithms.evolutionary.labelled import LabelledGa
from islands.core import limits
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.core.rng import below, normal
from islands.errors import JobError
from islands.kernels.approximate import quick_exp
from islands.kernels.decorators import kernel
from islands.problems.base import Problem
from islands.spec.base import Number, Whole, parse

_LEAST_LOG_STEP = -690.0  # its exponential is still a normal float
_CHILDREN_PER_PARENT = 4  # tuned
_LEAST_CHILDREN = 16  # tuned
_SURVIVORS = {"comma": {"name": "generational", "elites": 0}, "plus": "plus"}


class EsSettings(Settings):
    """(mu, lambda) and (mu + lambda) evolution strategies with self-adapting steps. Lambda is the island's size."""

    mu: Whole | None = Field(
        None, ge=1, le=limits.ISLAND_SIZE, description="How many of the best breed; by default a quarter of lambda."
    )
    survivors: Literal["comma", "plus"] = Field("comma", description="With plus, parents compete with their children.")
    recombination: Literal["intermediate", "discrete", "none"] = Field(
        "intermediate", description="Each gene starts from the parents' mean, from any parent's, or from one parent's."
    )
    steps: Literal["each", "one"] = Field("each", description="A step size for each gene, or one for all.")
    sigma: Number = Field(0.2, gt=0, le=1, description="The first step size, as a share of each gene's range.")


class Es(LabelledGa):
    """(mu, lambda) and (mu + lambda) evolution strategies with self-adapting steps. Lambda is the island's size."""

    Settings: ClassVar[type[Settings]] = EsSettings

    def __init__(self, settings: Any, context: Context) -> None:
        if context.problem.match or not context.problem.space.kinds & {"real", "int"}:
            raise JobError("algorithm.name", 'es needs a fitness, and reals or ints without an encoding; use "ga"')
        super().__init__(parse(GaSettings, {"survivors": _SURVIVORS[settings.survivors]}), context)
        self.settings = settings
        self._mu = settings.mu or max(round(self.size / _CHILDREN_PER_PARENT), 1)
        if self._mu > self.size:
            raise JobError("algorithm.mu", f"must be at most lambda, which is islands.size: {self.size}")
        self._select = self._best_mu

        # Reals and then integers are the first columns of every space.
        ends = {block.kind: block.columns.stop for block in self.space.blocks}
        self._reals, self._numbers = ends.get("real", 0), ends.get("int") or ends["real"]
        low, high = self.space.low[: self._numbers], self.space.high[: self._numbers]
        # Below this step, rounding would leave an integer unchanged for good.
        least = np.zeros(self._numbers)
        least[self._reals :] = 0.5 / NormalDist().inv_cdf(1 - 0.25 / (self._numbers + 1))
        self._limits = np.array([low, high, least])
        if settings.steps == "one":  # the paper's learning rates
            self._rates = self._numbers**-0.5, 0.0
        else:
            self._rates = (2 * self._numbers) ** -0.5, (2 * self._numbers**0.5) ** -0.5

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        return cls

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        # Steps adapt only under real selection, so the smallest islands are merged.
        usual = super().layout(settings, problem, horizon, parallelism)
        size = max(usual.size, _LEAST_CHILDREN, _CHILDREN_PER_PARENT * (settings.mu or 0))
        return replace(usual, count=-(-usual.count * usual.size // size), size=min(size, limits.ISLAND_SIZE))

    def _new_labels(self, residents: Population | None) -> Floats:
        """The logarithms of the step sizes, as shares of the genes' ranges."""
        if residents is None:
            return np.full(self._numbers, np.log(self.settings.sigma))
        return residents.genes[residents.ranking()[0], self.space.width :]

    def _best_mu(self, population: Population, count: int, memory: list[float], rng: Rng) -> Ints:
        return _draw_from(population.ranking()[: self._mu], count, rng)

    def _breed(self, population: Population, parents: Ints, rng: Rng, progress: float) -> Floats:
        width, numbers, recombination = self.space.width, self._numbers, self.settings.recombination
        children = population.genes[parents]
        if numbers < width:  # the other kinds have no step size, and take their usual operators
            others = self.variation.breed(children[:, :width].copy(), np.arange(len(parents)), rng)
            children[:, numbers:width] = others[:, numbers:]
        if recombination != "none":
            best = population.genes[population.ranking()[: self._mu]]
            children[:, width:] = best[:, width:].mean(axis=0)
            if recombination == "intermediate":
                children[:, :numbers] = best[:, :numbers].mean(axis=0)
            else:
                _mix(best, children, numbers, rng)
        _mutate(children, rng, self._limits, self._reals, *self._rates)
        return children


@kernel
def _draw_from(rows: Ints, count: int, rng: Rng) -> Ints:
    picks = np.empty(count, np.int64)
    for n in range(count):
        picks[n] = rows[below(rng, len(rows))]
    return picks


@kernel
def _mix(parents: Floats, children: Floats, numbers: int, rng: Rng) -> None:
    for row in range(len(children)):
        for column in range(numbers):
            children[row, column] = parents[below(rng, len(parents)), column]


@kernel
def _mutate(children: Floats, rng: Rng, limits: Floats, reals: int, shared_rate: float, own_rate: float) -> None:
    """The steps change first, by log-normal factors, so that a step is judged by the move that it made."""
    numbers = limits.shape[1]
    steps = children.shape[1] - numbers
    for row in range(len(children)):
        shared = shared_rate * normal(rng)
        for column in range(numbers):
            low, high, least = limits[0, column], limits[1, column], limits[2, column]
            log_step = children[row, steps + column] + shared + (own_rate * normal(rng) if own_rate else 0.0)
            log_step = children[row, steps + column] = min(max(log_step, _LEAST_LOG_STEP), 0.0)
            gene = children[row, column] + max(quick_exp(log_step) * (high - low), least) * normal(rng)
            children[row, column] = min(max(gene if column < reals else np.rint(gene) + 0.0, low), high)
