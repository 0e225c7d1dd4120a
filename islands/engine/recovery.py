"""Takes a run on from its record, when its methods never saw some of the stored calls or cannot be read at all."""

from collections.abc import Iterable, Iterator

import numpy as np

from islands.core.population import Population, Scored
from islands.engine.checkpoint import Checkpoint, RunState
from islands.engine.migration import Mailbox
from islands.engine.plan import Plan, method_name
from islands.engine.policy import best_rows
from islands.engine.records import Calls, Contenders
from islands.engine.reevaluation import SuccessiveHalving
from islands.engine.tasks import IslandSnapshot
from islands.engine.trials import TrialStore

_MOST_RETOLD = 5_000  # stored calls that a method is told of when it starts again


def by_run(calls: Iterable[Calls]) -> Iterator[tuple[int, Calls]]:
    """Joins calls, each part of which is of one run."""
    groups: dict[int, list[Calls]] = {}
    for call in calls:
        groups.setdefault(int(call.places[0, 0]), []).append(call)
    return ((run, Calls.join(group)) for run, group in groups.items())


def reopen(plan: Plan, state: Checkpoint, store: TrialStore) -> None:
    """Makes an ended job ready to be judged by another stop. A run in which nothing worked begins afresh, and its
    failures are not held against their candidates, since the user has presumably fixed their cause."""
    hopeless = {run.number for run in state.runs if run.progress.evaluations and not len(run.progress.best)}
    unanswered = hopeless | {number for number, run in state.reevaluations.items() if not len(run.progress.best)}
    if unanswered:
        calls = [(key, call) for key, call in store.paid_since(0).items() if call.places[0, 0] in unanswered]
        store.void([key for key, call in calls if _score(plan, Calls.join([call])).violation[0] == np.inf])
    state.runs = [RunState.new(plan, run.number) if run.number in hopeless else run for run in state.runs]
    unchecked = {number for number, run in state.reevaluations.items() if not run.ended and plan.target is not None}
    state.reevaluations = {}
    for run in state.runs:
        run.ended = "target" if run.ended == "target" and run.number in unchecked else None


def restart_unreadable(plan: Plan, state: Checkpoint, store: TrialStore) -> None:
    """Starts again from the record each unfinished run that another version of its methods wrote."""
    for number, run in state.reevaluations.items():
        if not run.ended and run.islands[0].method not in ("", method_name(SuccessiveHalving)):
            state.reevaluations[number] = RunState.new(plan, number, run.finalists)  # it finds its calls stored
    names = [method_name(algorithm) for algorithm in plan.algorithms]
    runs = [
        run
        for run in state.runs
        if not run.ended and any(each.method not in ("", name) for each, name in zip(run.islands, names, strict=True))
    ]
    stored = dict(by_run(store.paid_since(0).values())) if runs else {}
    for run in runs:
        _restart(plan, run, stored.get(run.number))
        state.restarted, state.paid_calls = True, store.paid_count


def adopt(plan: Plan, run: RunState, calls: Calls) -> None:
    """Counts calls that no island is waiting for, as far as the budget allows, and has the first island told."""
    budget = plan.job.stop.evaluations
    room = budget - plan.policy.reserve(budget) - run.check_evaluations - run.progress.evaluations if budget else None
    calls = calls.part(list(range(len(calls)))[: room and max(room, 0)])
    if not len(calls) or plan.problem.match:
        return
    scored = _score(plan, calls)
    failed = [(failure, cause) for failure, cause in calls.outcomes.failed.values()]
    run.progress.adopt(plan.policy, _contenders(calls, scored), failed)
    run.carried += len(calls)
    run.unheard.setdefault(0, []).append(scored)


def review_stored(plan: Plan, state: Checkpoint, store: TrialStore) -> None:
    """Brings each run's `stored_best` up to date."""
    if plan.policy.trusts_scores and state.reviewed_calls < store.paid_count:
        review_calls(plan, state, store.paid_since(state.reviewed_calls).values())
    state.reviewed_calls = store.paid_count


def review_calls(plan: Plan, state: Checkpoint, made: Iterable[Calls]) -> None:
    for number, calls in by_run(made):
        run, new = state.runs[number], _contenders(calls, _score(plan, calls))
        rivals = Contenders.join([run.stored_best, new]) if run.stored_best else new
        run.stored_best = rivals.take(best_rows(rivals.members))


def adopt_unseen(plan: Plan, state: Checkpoint, store: TrialStore) -> None:
    """A run that is not repeatable will not ask again for the calls that it made after its checkpoint."""
    if not plan.job.repeatable and state.paid_calls < store.paid_count:
        batches = [batch for run in state.runs for island in run.islands for batch in island.pending]
        pending = {key for batch in batches for key in batch.keys.tolist()}
        unseen = [call for key, call in store.paid_since(state.paid_calls).items() if key not in pending]
        for number, calls in by_run(unseen):
            if not state.runs[number].ended:
                adopt(plan, state.runs[number], calls)


def _restart(plan: Plan, run: RunState, calls: Calls | None) -> None:
    progress = run.progress
    counted = progress.has_counted(calls.places[:, 1:]) if calls else np.zeros(0, np.bool_)
    progress.forget_uncounted()
    run.islands = [IslandSnapshot(population=each.population, generation=progress.base) for each in run.islands]
    run.mailbox, run.first_generation, run.carried = Mailbox({}), progress.base, progress.evaluations
    record: list[Population] = [progress.best.members] if len(progress.best) and plan.policy.trusts_scores else []
    if calls and counted.any() and not plan.problem.match:
        record.insert(0, _score(plan, calls.part(np.flatnonzero(counted)[-_MOST_RETOLD:].tolist())))
    run.unheard = {0: record}
    if calls:
        adopt(plan, run, calls.part(np.flatnonzero(~counted).tolist()))


def _score(plan: Plan, calls: Calls) -> Scored:
    """It marks failures in `calls`, so they must not be those that are yet to be stored."""
    return plan.problem.score(calls.genes, calls.outcomes)


def _contenders(calls: Calls, scored: Scored) -> Contenders:
    rows = np.flatnonzero(scored.violation < np.inf)
    members = Population(scored.genes[rows], scored.objectives[rows], scored.violation[rows])
    return Contenders(
        np.zeros((len(rows), 2), np.int64), members, [calls.outcomes.row(r).outputs for r in rows.tolist()]
    )
