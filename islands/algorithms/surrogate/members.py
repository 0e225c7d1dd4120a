"""When Bayesian optimisation joins a portfolio, and for how many calls."""

from math import inf
from typing import Any

from islands.algorithms.base import Context, Demand, is_numeric, record_of
from islands.algorithms.portfolio import Member
from islands.algorithms.surrogate.bayesian import BayesianOptimisation, BayesianState
from islands.core.arrays import Floats, Rng
from islands.space.layout import STRING_KINDS

_WIDEST = 128  # genes
_LONGEST_HORIZON = 5_000  # a job that plans for more has cheap calls, beside which the model's time would show
# Tuned on the TUNING problems of benchmarks/mixed_problems.py.
_MOST_CALLS = 1_000
_MOST_NUMERIC_CALLS = 200  # with one objective and only numbers, other members converge sooner after these
_FEWEST_DESIGNS = 4  # an allowance of fewer calls than so many first designs would be mostly chance
_OPENING_SHARE = 0.6  # of the allowance
_LOCAL_ROUNDS = 16  # with fewer left, a local method would gain less than the opening still does


def bayesian_members(settings: Any, context: Context, reserve: int = 0) -> list[Member]:
    """The member, if the job suits it. It leaves `reserve` calls to others, and a long horizon allows it less."""
    problem, horizon = context.problem, context.horizon
    suits = problem.space.kinds <= set(STRING_KINDS) and problem.space.width <= _WIDEST and not problem.match
    if not (suits and problem.has_evaluator and horizon <= _LONGEST_HORIZON):
        return []
    most = _MOST_NUMERIC_CALLS if is_numeric(problem) else _MOST_CALLS
    calls = min(most * most // horizon, horizon - reserve) // context.layout.count
    if problem.noisy and (horizon <= _MOST_CALLS or not is_numeric(problem)):
        return [Member(BayesianOptimisation(settings, context, inf), inf, supplies_population=True)]
    method = BayesianOptimisation(settings, context, calls)
    worthwhile = calls >= min(_FEWEST_DESIGNS * method.design, method.horizon - reserve)
    return [Member(method, inf)] if worthwhile and not problem.noisy else []


def opening_members(settings: Any, context: Context) -> list[Member]:
    """The member that goes before a local method, to find it a good basin."""
    methods: list[Any] = [member.method for member in bayesian_members(settings, context)]
    return [Member(_Opening(settings, context, method.allowance), inf) for method in methods]


class _Opening(BayesianOptimisation):
    """Stands aside at once where a local method has an edge: from the user's guess, or with outputs to fit."""

    def ask(self, state: BayesianState, demand: Demand, rng: Rng) -> Floats:
        record, calls = record_of(demand), _OPENING_SHARE * self.allowance
        guessed = not state.asked and (record.spent or len(record.pending))
        done = state.asked >= calls and self.horizon - calls >= _LOCAL_ROUNDS * demand.parallelism
        if guessed or done or record.results.outputs.shape[1] > 1:
            return record.pending[:0]
        return super().ask(state, demand, rng)
