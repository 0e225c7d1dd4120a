"""`auto` for several objectives, and for jobs that only breeding can search. docs/objectives.md says why."""

from dataclasses import replace
from typing import Any

from islands.algorithms.base import IslandLayout
from islands.algorithms.evolutionary.asynchronous import AsynchronousGa
from islands.algorithms.evolutionary.breeding import ga_layout
from islands.algorithms.evolutionary.pareto.adaptive import AdaptiveNsga2
from islands.algorithms.evolutionary.pareto.nsga2 import Nsga2
from islands.algorithms.portfolio import Member, Portfolio
from islands.algorithms.surrogate.members import bayesian_members
from islands.problems.base import Problem

_BAYESIAN_HORIZON = 1_000  # beyond it, pre-screening alone finds wider fronts; tuned on benchmarks.fronts


class ParetoAuto(Portfolio):
    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return _one_island_for_calls(Nsga2.layout(settings, problem, horizon, None), problem)

    def choose_members(self) -> list[Member]:
        job, method = (self.settings, self.context), Nsga2 if self.problem.noisy else AdaptiveNsga2
        opening = bayesian_members(*job) if self.context.horizon <= _BAYESIAN_HORIZON else []
        return [*opening, Member(method(*job), listens=True, supplies_population=True)]


class GeneticAuto(Portfolio):
    """For trees and machines, and for noise beside bits, choices or permutations."""

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        return _one_island_for_calls(ga_layout(problem, horizon, None), problem)

    def choose_members(self) -> list[Member]:
        job = self.settings, self.context
        return [*bayesian_members(*job), Member(AsynchronousGa(*job), listens=True, supplies_population=True)]


def _one_island_for_calls(layout: IslandLayout, problem: Problem) -> IslandLayout:
    return replace(layout, count=1, fixed_size=False) if problem.has_evaluator else layout
