"""What follows when a run ends: for noisy and match jobs a re-evaluation, and after a false alarm the run again."""

from math import inf

from islands.engine.checkpoint import Checkpoint, RunState
from islands.engine.plan import Plan
from islands.engine.policy import meets
from islands.engine.quota import UNLIMITED
from islands.engine.reevaluation import choose_finalists, final_estimate
from islands.engine.run import Run
from islands.engine.tasks import Finalists
from islands.errors import JobError
from islands.spec.job import Stop

_LEAST_BASIS = 100  # evaluations, of which a re-evaluation after an early stop gets its share


def next_phase(plan: Plan, state: Checkpoint, number: int, call_seconds: float) -> Run | None:
    """The run with this number, or else its re-evaluation, unless both have ended."""
    run, policy, stop = state.runs[number], plan.policy, plan.job.stop
    budget = stop.evaluations or UNLIMITED
    while not (active := _unended(plan, run)):
        if policy.trusts_scores or not len(run.progress.kept):
            return None
        if number not in state.reevaluations:
            spend = budget - state.evaluations(number)
            share = policy.reserve(max(run.progress.evaluations, _LEAST_BASIS))
            if run.ended != "evaluations" and spend - share >= policy.reserve(budget) * (run.ended == "target"):
                spend = share
            if spend <= 0:
                return None
            seconds = stop.seconds and max(stop.seconds / 4, 4 * call_seconds if call_seconds < inf else stop.seconds)
            genes = choose_finalists(plan.problem, run.progress.kept.members, spend)
            state.reevaluations[number] = RunState.new(plan, number, Finalists(genes, spend, seconds, run.checks + 1))
        reevaluation = state.reevaluations[number]
        if active := _unended(plan, reevaluation):
            return active
        if run.ended != "target" or _meets_target(plan, reevaluation):
            return None
        if state.evaluations(number) >= budget:
            run.ended = "evaluations"
            return None
        # The target was met by luck. Waiting as long again before the next check keeps their cost to a share.
        run.checks, run.target_from, run.ended = run.checks + 1, 2 * (run.progress.generation + 1), None
        run.check_evaluations += state.reevaluations.pop(number).progress.evaluations
    return active


def refuse_met_stop(plan: Plan, state: Checkpoint, stop: Stop) -> None:
    """Raises JobError if the job has gone past this stop already, so that a resume could do nothing."""
    runs = [run for run in state.runs if len(run.progress.best)]  # the others begin afresh
    spent = {
        "evaluations": max((run.progress.evaluations + run.check_evaluations for run in runs), default=0),
        "generations": max((run.progress.generation for run in runs), default=0),
        "seconds": min((run.seconds for run in runs), default=0) if len(runs) == len(state.runs) else 0,
    }
    for key, amount in spent.items():
        if (wanted := getattr(stop, key)) is not None and wanted < amount:
            raise JobError(f"stop.{key}", f"is a total, and the job has spent {amount:,.10g} already; give more")


def _unended(plan: Plan, state: RunState) -> Run | None:
    run = None if state.ended else Run(plan, state)  # which may find that it has met its stop already
    return None if state.ended else run


def _meets_target(plan: Plan, reevaluation: RunState) -> bool:
    samples, target = reevaluation.progress.kept, plan.target
    return bool(
        len(samples) and target is not None and meets(final_estimate(plan.problem, samples)[0].members, target).any()
    )
