"""Active CMA-ES with restarts."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from islands.algorithms.base import Algorithm, Context, IslandLayout, Settings
from islands.algorithms.continuous.cma import FULL_WIDTH, Cma, usual_size
from islands.algorithms.continuous.noise import noisy_size
from islands.algorithms.continuous.relay import Relay, RelayState, island_layout, require_fit
from islands.algorithms.continuous.searcher import Searcher
from islands.core.arrays import Rng
from islands.core.limits import FULL_COVARIANCE_GENES
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.errors import JobError
from islands.problems.base import Problem
from islands.spec.base import Number


class CmaesSettings(Settings):
    sigma: Number = Field(0.2, ge=1e-12, le=1, description="The first step size, as a share of each range.")
    diagonal: bool | None = Field(
        None, description=f"Learns no correlations, in linear time; by default with over {FULL_WIDTH} genes."
    )


@stored("cmaes")
@dataclass(slots=True)
class Restarts:
    """Large and small populations take turns, so that each kind gets half of the budget (Hansen's BIPOP, 2009)."""

    large_size: int = 0
    large_lead: int = 0  # evaluations
    is_large: bool = False
    started: int = 0


class Cmaes(Relay):
    """Adapts a normal distribution to the landscape, and restarts with growing and with small populations."""

    Settings = CmaesSettings

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context, steady=context.layout.count > 1)
        if settings.diagonal is False and self.box.width > FULL_COVARIANCE_GENES:
            raise JobError("algorithm.diagonal", f"must be true with over {FULL_COVARIANCE_GENES:,} genes")

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        require_fit("cmaes", problem)
        return cls

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        if settings.diagonal is None:
            settings.diagonal = problem.space.width > FULL_WIDTH

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        width = problem.space.width
        return island_layout(noisy_size(width, horizon) if problem.noisy else usual_size(width), parallelism)

    def new_schedule(self) -> Restarts:
        return Restarts()

    def next_searcher(self, state: RelayState, rng: Rng) -> Searcher:
        restarts: Restarts = state.schedule
        sigma, diagonal = self.settings.sigma, self.settings.diagonal
        if self.problem.noisy:
            return self.next_under_noise(state, sigma, diagonal, rng, 0 if self.steady or state.used else self.size)
        if not restarts.large_size:
            restarts.large_size, restarts.is_large = self.size, True
            cma = Cma.begin(self.box, self.origin(state, rng), sigma, self.size, diagonal)
            cma.follows = True
            return cma
        restarts.large_lead += (state.used - restarts.started) * (1 if restarts.is_large else -1)
        restarts.started = state.used
        restarts.is_large = restarts.large_lead <= 0 or restarts.large_size == self.size
        if restarts.is_large:
            size = restarts.large_size = self.fitted(2 * restarts.large_size)
        else:
            reach, growth = generator(rng).random(2)
            size = self.fitted(self.size * (restarts.large_size / self.size) ** (growth**2 / 2))
            sigma *= 0.01**reach
        cma = Cma.begin(self.box, self.box.sample(1, rng, 0.8)[0], sigma, size, diagonal)
        cma.progress.rival = self.rival(state)
        return cma
