"""A job's history, population and calls as rows of JSON data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from islands.core.population import Population
from islands.core.serialization import unpack
from islands.engine.checkpoint import Checkpoint, RunState
from islands.engine.plan import Plan
from islands.engine.recorder import NOT_FINITE
from islands.engine.records import BEST, BEST_VIOLATION, IMMIGRANTS, MEAN, Calls
from islands.results.answers import Json, individual, strict

_BAND_POINTS = 200


def history(plan: Plan, run: RunState, after: int = -1) -> list[Json]:
    """The generations later than `after`. A `best` is the first objective of the best so far, if that is feasible."""
    past, progress, sign = run.progress.history, run.progress, plan.problem.objectives[0].sign

    def value(violation: float, objective: float) -> float | None:
        return objective * sign + 0.0 if violation == 0 else None

    rows: list[Json] = []
    variables, shown = None, b""
    for row in np.flatnonzero(past.generations > after).tolist():
        generation = int(past.generations[row])
        if past.best[row, 0] < np.inf and past.genes[row].tobytes() != shown:
            variables, shown = plan.problem.variables(past.genes[row]), past.genes[row].tobytes()
        islands: list[Json] = [
            {
                "island": island,
                "best": value(cells[BEST_VIOLATION], cells[BEST]),
                "mean": strict(cells[MEAN] * sign),
                "immigrants": int(cells[IMMIGRANTS]),
            }
            for island, cells in enumerate(past.islands[row].tolist())
        ]
        for entry, figures in zip(islands, past.figures.get(generation, ()), strict=False):
            entry["figures"] = strict(figures)
        best = value(*past.best[row].tolist())
        rows.append(_history_row(run, generation, int(past.evaluations[row]), best, variables, islands))
    if (
        run.ended
        and progress.evaluations > progress.base_evaluations
        and progress.generation > after
        and len(progress.best)
    ):
        members = progress.best.members  # the stop cut the last generation short, so its islands have no figures
        variables = plan.problem.variables(members.genes[0]) if past.genes.shape[1] else None
        best = value(float(members.violation[0]), float(members.objectives[0, 0]))
        rows.append(_history_row(run, progress.generation, progress.evaluations, best, variables, []))
    return rows


def _history_row(run: RunState, generation: int, evaluations: int, best: Any, variables: Any, islands: Any) -> Json:
    return {
        "run": run.number,
        "generation": generation,
        "evaluations": evaluations,
        "best": best,
        "variables": variables,
        "islands": islands,
    }


def band(plan: Plan, state: Checkpoint) -> list[Json]:
    """The quartiles of the runs' best values against evaluations. A run that has ended keeps its last value."""
    counts = [run.progress for run in state.runs if len(run.progress.best)]
    if not counts:
        return []
    marks = np.unique(np.concatenate([[*progress.history.evaluations, progress.evaluations] for progress in counts]))
    marks = marks[np.unique(np.linspace(0, len(marks) - 1, _BAND_POINTS).astype(int))]
    curves = []
    for progress in counts:
        members = progress.best.members
        best = np.vstack([[np.inf, np.inf], progress.history.best, [members.violation[0], members.objectives[0, 0]]])
        steps = np.append(progress.history.evaluations, progress.evaluations).searchsorted(marks, "right")
        curves.append(np.where(best[steps, 0] == 0, best[steps, 1], np.inf))
    quartiles = np.quantile(curves, [0.25, 0.5, 0.75], axis=0, method="nearest") * plan.problem.objectives[0].sign
    return [
        {"evaluations": mark, "low": low, "median": median, "high": high}
        for mark, (low, median, high) in zip(marks.tolist(), np.sort(quartiles, axis=0).T.tolist(), strict=True)
        if np.isfinite([low, high]).all()
    ]


def populations(state: Checkpoint) -> Iterator[tuple[int, int, Population]]:
    """Each island that has finished a generation, with its run and number."""
    for run in state.runs:
        for island, snapshot in enumerate(run.islands):
            if snapshot.population:
                yield run.number, island, unpack(snapshot.population)


def evaluations(plan: Plan, calls: Calls, rows: range) -> Iterator[Json]:
    """Some of these calls, with the scores that their outputs give."""
    problem = plan.problem
    outputs = [calls.outcomes.row(row).outputs for row in rows]  # which stand even if the formulas cannot use them
    scored = problem.score(calls.genes, calls.outcomes)
    for row, replied in zip(rows, outputs, strict=True):
        if scored.violation[row] == np.inf:
            calls.outcomes.fail(row, "nan", NOT_FINITE)
        outcome = calls.outcomes.row(row)
        entry = dict(zip(("run", "generation", "island", "index"), calls.places[row].tolist(), strict=True))
        if problem.match:
            players = np.split(calls.genes[row], 2)
            described: Json = {"variables": dict(zip("ab", map(problem.variables, players), strict=True))}
            described |= {"objectives": {}, "feasible": outcome.failure is None, "violation": None}
        else:
            described = individual(problem, scored, row)
        reply = {"outputs": replied, "failure": outcome.failure, "cause": outcome.cause}
        yield entry | described | strict(reply) | {"seconds": outcome.seconds}
