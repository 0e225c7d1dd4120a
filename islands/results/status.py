"""A job's status and result as JSON data."""

from collections import Counter

from islands.engine.checkpoint import Checkpoint
from islands.engine.plan import Plan
from islands.engine.search import LEAST_ROUNDS, Search
from islands.engine.tasks import CallTask, EpochTask
from islands.evaluators.outcomes import FAILURES
from islands.results.answers import Answers, Json, run_statistics, strict

_OVERDUE_FACTOR, _OVERDUE_SECONDS = 5, 2.0  # times the longest call so far, and at least
_COMPILING_SECONDS = 1.5  # by which an epoch overruns
_STILL_IMPROVING = "the search was still improving when it stopped; resume it with a larger budget for a better answer"
_COMPILING = "kernels are compiling, which takes up to half a minute on first use"


def blank_status(plan: Plan) -> Json:
    """That of a job that has not begun."""
    directions = {1: "minimize", -1: "maximize"}
    return {
        "waiting": None,
        "seconds_left": None,
        "stop_reason": None,
        "error": None,
        "progress": 0.0,
        "seconds": 0.0,
        "generation": 0,
        "evaluations": 0,
        "calls": 0,
        "busy": 0,
        "repeatable": plan.job.repeatable,
        "notes": [],
        "failures": dict.fromkeys(FAILURES, 0),
        "causes": [],
        "best": None,
        "objectives": [
            {"name": each.name, "direction": directions[int(each.sign)]} for each in plan.problem.objectives
        ],
    }


def running_status(search: Search) -> Json:
    status, waiting = _counts(search), search.health.outage or _compiling(search)
    share, stop = status["progress"], search.plan.job.stop
    if share and not waiting and stop.stagnation is None:  # which could end it at any time
        compiling = max((run.compiling_seconds for run in search.active.values()), default=0.0)
        status["seconds_left"] = max(status["seconds"] - compiling, 0.0) * (1 / share - 1)
    notes = [*status["notes"], *filter(None, [_overdue(search), _idle(search)])]
    busy = len(search.out) if search.plan.problem.has_evaluator else 0
    return status | {"waiting": strict(waiting), "busy": busy, "notes": strict(notes)}


def final_result(search: Search, error: str | None) -> tuple[Json, Json]:
    """The last status, and what the result holds beyond it. `error` is what broke the job off, if anything did."""
    search.close()
    plan, state, status = search.plan, search.state, _counts(search)
    rest = beyond_status(plan, state)
    if search.done and not error and status["best"] is None:
        error = _why_no_answer(search, status["causes"])
    if not plan.policy.trusts_scores and status["best"] and "samples" not in status["best"]:
        if error:
            rest |= {"best": None, "front": []}
        else:
            status["notes"].append("`best` rests on a single sample, as the job ended before its re-evaluation")
    if search.done and not error:
        reasons = Counter(run.ended for run in state.runs if run.ended != "failures")
        status["stop_reason"] = reasons.most_common(1)[0][0]
    cut_short = plan.policy.needs_only_leaders and status["stop_reason"] in ("evaluations", "generations", "seconds")
    if cut_short and any(run.progress.still_improving for run in state.runs):
        status["notes"].append(_STILL_IMPROVING)
    return status | {"best": rest["best"], "error": strict(error)}, rest


def beyond_status(plan: Plan, state: Checkpoint) -> Json:
    answers = Answers.of_job(plan, state)
    runs = run_statistics(plan, state) if plan.job.runs > 1 else None
    return {"best": answers.best(), "front": answers.front(), "runs": runs}


def _counts(search: Search) -> Json:
    plan, state = search.plan, search.state
    counted = [run.progress for run in [*state.runs, *state.reevaluations.values()]]
    causes: Counter[tuple[str, str]] = Counter()
    for progress in counted:
        causes.update({(kind, cause): n for kind, known in progress.causes.items() for cause, n in known.items()})
    commonest = sorted(causes.items(), key=lambda entry: (-entry[1], entry[0]))[:40]
    evaluations = sum(state.evaluations(run.number) for run in state.runs)
    shares = [
        search.active[run.number].share_done for run in state.runs if not run.ended and run.number in search.active
    ]
    restarted = "an upgrade changed the method, so it started again from the results so far"
    return blank_status(plan) | {
        "progress": (sum(shares) + sum(run.ended not in (None, "failures") for run in state.runs)) / len(state.runs),
        "seconds": state.seconds,
        "generation": max(run.progress.generation for run in state.runs),
        "evaluations": evaluations,
        "calls": search.calls if plan.problem.has_evaluator else evaluations,
        "notes": strict(search.health.notes) + [restarted] * state.restarted,
        "failures": {kind: sum(progress.failures.get(kind, 0) for progress in counted) for kind in FAILURES},
        "causes": [{"failure": kind, "cause": strict(cause), "count": n} for (kind, cause), n in commonest],
        "best": Answers.of_job(plan, state).best(),
    }


def _why_no_answer(search: Search, causes: list[Json]) -> str:
    if not causes:
        return "no call finished within stop.seconds; allow more, or give the evaluator a timeout if calls can hang"
    which = " of the final re-evaluation" if search.state.reevaluations else ""
    return f"every evaluation{which} failed. The commonest cause:\n{causes[0]['cause']}"


def _compiling(search: Search) -> str | None:
    """Nothing else takes long before a job's first generation, but for a call."""
    for sent in [search.step] if search.plan.problem.has_evaluator else search.out.values():
        if sent and sent.run and isinstance(sent.task, EpochTask) and search.state.seconds < 60:
            overrun = search.health.now - sent.began - sent.task.seconds
            if overrun > _COMPILING_SECONDS and not (search.plan.problem.has_evaluator and search.out):
                return _COMPILING
    return None


def _overdue(search: Search) -> str | None:
    longest, sent = search.cost.longest_call, next(iter(search.out.values()), None)
    if longest is None or sent is None or not search.plan.problem.has_evaluator:
        return None
    age = search.health.now - sent.began
    if age < (max(_OVERDUE_FACTOR * longest, _OVERDUE_SECONDS) if isinstance(sent.task, CallTask) else 60):
        return None
    which, problem = "a call", search.plan.problem
    if isinstance(sent.task, CallTask) and not problem.match:
        which = f"the call with {problem.variables(sent.task.genes[0])!s:.300}"
    host = search.health.hosts.get(sent.machine, "a worker")
    return (
        f"{which} on {host} is overdue: it has run for {age:,.0f} s, and the longest so far took {longest:.3g} s. "
        "A `timeout` on the evaluator ends such calls"
    )


def _idle(search: Search) -> str | None:
    """What keeps the job from using all the workers that it could have."""
    plan, given, workers = search.plan, search.plan.job.parallelism, search.workers
    if search.runs_epochs or len(search.out) >= workers:
        return None
    runs, islands = len(search.active), plan.layout.count
    if isinstance(given, int) and given < workers:
        width, remedy = given, 'raise `parallelism`, or set it to "auto"'
    elif plan.batch:
        width, remedy = runs * islands, "set `batch = false` or raise `islands.count`"
    elif plan.layout.fixed_size:
        width, remedy = runs * islands * plan.layout.size, "raise `islands.size` or `islands.count`"
    elif given == "auto":
        width = runs * search.parallelism
        remedy = f"raise `stop.evaluations`, of which it leaves {LEAST_ROUNDS} rounds, or set `parallelism = {workers}`"
    else:
        width, remedy = (
            runs * search.parallelism,
            f'set `parallelism = {workers}`, or "auto" if it need not be repeatable',
        )
    return (
        f"it runs about {width} calls at once, and could have {workers} workers; {remedy}" if width < workers else None
    )
