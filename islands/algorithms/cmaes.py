"""`cmaes`: a portfolio of one member."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from islands.algorithms.base import Algorithm, IslandLayout, Settings
from islands.algorithms.numeric.cma import FULL_WIDTH, usual_size
from islands.algorithms.numeric.cma_restarts import Bipop, NoisyCmaEs, noisy_size
from islands.algorithms.numeric.member import require_numeric
from islands.algorithms.portfolio import Member, Portfolio, PortfolioState
from islands.core.limits import FULL_COVARIANCE_GENES
from islands.errors import JobError
from islands.problems.base import Problem
from islands.spec.base import Number


class CmaesSettings(Settings):
    sigma: Number = Field(0.2, ge=1e-12, le=1, description="The first step size, as a share of each range.")
    diagonal: bool | None = Field(
        None, description=f"Learns no correlations, in linear time; by default with over {FULL_WIDTH} genes."
    )


class Cmaes(Portfolio):
    """Adapts a normal distribution to the landscape, and restarts with growing and with small populations."""

    Settings = CmaesSettings

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        require_numeric("cmaes", problem)
        return cls

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        if settings.diagonal is None:
            settings.diagonal = problem.space.width > FULL_WIDTH

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        width = problem.space.width
        size = noisy_size(width, horizon) if problem.noisy else usual_size(width)
        return replace(super().layout(settings, problem, horizon, parallelism), size=size)

    def choose_members(self) -> list[Member]:
        settings = self.settings
        if settings.diagonal is False and self.space.width > FULL_COVARIANCE_GENES:
            raise JobError("algorithm.diagonal", f"must be true with over {FULL_COVARIANCE_GENES:,} genes")
        if not self.problem.noisy:
            return [Member(Bipop(settings, self.context, diagonal=settings.diagonal))]
        method = NoisyCmaEs(settings, self.context, diagonal=settings.diagonal)
        method.first_sigma, method.first_size = settings.sigma, self.size
        return [Member(method, supplies_population=True)]

    def usual_parallelism(self) -> int:
        return self.size if self.costly else 1

    def lag(self, state: PortfolioState) -> int:
        return 1
