"""`auto` for one objective over reals and integers. docs/auto.md gives the reasons."""

from math import inf

from islands.algorithms.base import USUAL_LAG
from islands.algorithms.numeric import brent_step, quasi_newton
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.brent_step import BrentStep, SeparableBrentStep
from islands.algorithms.numeric.cma_restarts import Ipop, LocalCmaEs, NoisyCmaEs
from islands.algorithms.numeric.local_restarts import IntegerShifts, Multistart, Polish
from islands.algorithms.numeric.lshade import LShade
from islands.algorithms.numeric.probe import LandscapeProbe
from islands.algorithms.portfolio import Member, Portfolio, PortfolioState
from islands.algorithms.record import leader
from islands.algorithms.surrogate.members import bayesian_members, opening_members
from islands.algorithms.surrogate.quadratic import affordable_terms
from islands.algorithms.surrogate.trust_region import SHORT_BUDGET, TrustRegion
from islands.core.population import Scored

_FEWEST_STEPS = 8  # that the budget must allow a method which spends an evaluation on each gene at each step
_STEP_LENGTHS, _FEWEST_ROUNDS = 6, 60  # tuned on benchmarks.rounds
_LONG, _RECENT = 40, 4  # rounds; likewise
_LONGEST_LAG = 12  # rounds; with log-normal call times of sigma 1, four keep workers only 0.6 busy
_ROUNDING = 1e-15  # of all that has been gained
_WAITING_SHARE = 0.5  # of a job with only a seed, which then still ends five times sooner on 16 workers than on one


class NumericAuto(Portfolio):
    """Opens with the methods that finish easy problems soonest, then shares the budget among restarts of all kinds."""

    def choose_members(self) -> list[Member]:
        job, problem, box = (self.settings, self.context), self.problem, Box.of(self.space)
        if problem.noisy:
            return [*bayesian_members(*job), Member(NoisyCmaEs(*job), supplies_population=True)]
        width, affordable = box.width, self.budget // _FEWEST_STEPS
        widest = quasi_newton.WIDEST_CONSTRAINED if problem.constrained else quasi_newton.WIDEST
        descends = 0 < len(box.reals) <= min(widest, affordable)
        sweeps = width <= min(brent_step.WIDEST, affordable) and not problem.constrained
        modelled = self.costly and TrustRegion.suits(problem, self.budget)
        # Under constraints, trust regions do all that SQP does in fewer calls, for as long as their allowance lasts.
        replaced = modelled and problem.constrained and not box.has_integers and self.budget <= SHORT_BUDGET
        differences = descends and not replaced
        terms = (
            affordable_terms(width, self.context.horizon) if problem.has_evaluator and not problem.constrained else 0
        )

        def shares(smooth: float, rugged: float, integers: float) -> tuple[float, float]:
            return (integers, integers) if box.has_integers else (smooth, rugged)

        # Shares and delays are tuned on BBOB and benchmarks.constrained; benchmarks.members shows what each one earns.
        table = [
            (not replaced, Member(LandscapeProbe(*job), inf, is_global=False)),
            (sweeps, Member(SeparableBrentStep(*job), inf)),
            (differences, Member(Polish(*job), inf, is_global=False)),
            (differences, Member(Multistart(*job), *shares(3, 0.05, 0.3), delay=10 * width, is_global=False)),
            (True, Member(Ipop(*job, terms, polished=descends), *shares(2, 6, 3), delay=20 * width)),
            (descends and box.has_integers, Member(IntegerShifts(*job), 2, delay=15 * width, is_global=False)),
            (True, Member(LocalCmaEs(*job, terms, polished=descends), *shares(1, 4, 3), delay=50 * width)),
            (sweeps, Member(BrentStep(*job), *shares(0.3, 0.2, 0.3), delay=20 * width)),
            (True, Member(LShade(*job), *shares(1, 0.5, 2), delay=300 * width)),
        ]
        regions = TrustRegion(*job)
        local = [
            Member(regions, *shares(30 if replaced else 10 if problem.constrained else 3, 0.3, 1), is_global=False)
        ] * modelled
        bayesian = bayesian_members(*job, regions.reserve() * modelled)
        if box.has_integers:
            first = bayesian + local
        else:
            first = (opening_members(*job) if modelled and not problem.constrained else []) + local + bayesian
        return first + [member for suits, member in table if suits]

    def usual_parallelism(self) -> int:
        """A gradient and a few step lengths, if that leaves enough rounds. Cheap calls go in their natural batches."""
        return max(1, min(self.space.width + _STEP_LENGTHS, self.budget // _FEWEST_ROUNDS)) if self.costly else 1

    def lag(self, state: PortfolioState) -> int:
        """Waiting for each round idles three workers in four when calls take uneven times, so a long run does it only
        while the best is improving, and keeps ever more out while it is not."""
        results, workers = state.record.results, self.context.parallelism or self.usual_parallelism()
        if self.problem.noisy or self.budget < _LONG * workers or not len(results):
            return super().lag(state)
        stale = _since_gain(results) // workers if self.costly else _RECENT + 1  # rounds
        may_wait = self.context.parallelism or state.asked < _WAITING_SHARE * self.budget
        if stale <= _RECENT and may_wait:
            return super().lag(state)
        return min(max(2 * (stale - _RECENT), USUAL_LAG), _LONGEST_LAG)


def _since_gain(results: Scored) -> int:
    """The results that have come since the best last gained more than rounding."""
    row, values = leader(results.objectives, results.violation), results.objectives[:, 0]
    if results.violation[row] == 0:
        spread = values[results.violation < inf][0] - values[row]
        row = int(((results.violation == 0) & (values <= values[row] + _ROUNDING * abs(spread))).argmax())
    return len(results) - row
