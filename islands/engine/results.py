"""A job's state as JSON data, in the user's own types, signs and units."""

from collections import Counter
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.core.population import Population
from islands.engine.finale import best_rows, verdict
from islands.engine.plan import Plan
from islands.engine.records import Notes
from islands.engine.run import RunState
from islands.engine.search import Checkpoint, Search
from islands.evaluators.outcomes import FAILURES
from islands.problems.base import Problem

Json = dict[str, Any]


def strict(value: Any) -> Any:
    """JSON data in which whatever is not a finite number is null, and all text can be written as UTF-8."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {strict(str(key)): strict(item) for key, item in value.items()}
    return [strict(item) for item in value] if isinstance(value, list | tuple) else value


def individual(problem: Problem, members: Population, row: int) -> Json:
    values = members.objectives[row].tolist()
    return {
        "variables": problem.variables(members.genes[row]),
        "objectives": {
            objective.name: strict(value * objective.sign + 0.0)
            for objective, value in zip(problem.objectives, values, strict=True)
        },
        "feasible": bool(members.violation[row] == 0),
        "violation": strict(members.violation[row]),
    }


@dataclass
class Answers:
    """What a job has found: its front, or else its one best solution, or nothing yet."""

    problem: Problem
    notes: Notes
    samples: list[int] | None = None

    @staticmethod
    def of_run(problem: Problem, run: RunState, finale: RunState | None) -> "Answers":
        ledger = run.ledger
        if finale and finale.ended and len(finale.ledger.finalists):
            return Answers(problem, *verdict(problem, finale.ledger.finalists))
        if len(ledger.finalists):
            return Answers(problem, ledger.finalists.take(ledger.finalists.members.ranking()[:1]))
        return Answers(problem, ledger.front if len(ledger.front) else ledger.best)

    @staticmethod
    def of_job(problem: Problem, state: Checkpoint) -> "Answers":
        runs = [Answers.of_run(problem, run, state.finales.get(run.number)) for run in state.runs]
        runs = [run for run in runs if run.samples] or runs
        notes = Notes.join([run.notes for run in runs])
        rows = best_rows(notes.members) if len(runs) > 1 else np.arange(len(notes))
        rows = rows[notes.members.take(rows).ranking()]
        samples = [count for run in runs for count in run.samples or ()]
        return Answers(problem, notes.take(rows), [samples[row] for row in rows] if samples else None)

    @property
    def best_row(self) -> int:
        return self.problem.best_of(self.notes.members) if len(self.notes) > 1 else 0

    def genes(self, point: int | None) -> Floats | None:
        row = self.best_row if point is None else point
        return self.notes.members.genes[row] if 0 <= row < len(self.notes) else None

    def best(self) -> Json | None:
        return self._solution(self.best_row) if len(self.notes) else None

    def front(self) -> list[Json]:
        if len(self.problem.objectives) == 1:
            return []
        return [self._solution(row) for row in np.flatnonzero(self.notes.members.violation == 0).tolist()]

    def _solution(self, row: int) -> Json:
        outputs = self.problem.outputs(self.notes.members.genes[row], self.notes.outputs[row])
        solution = individual(self.problem, self.notes.members, row) | {"outputs": strict(outputs)}
        return solution | {"samples": self.samples[row]} if self.samples else solution


def figures(search: Search) -> Json:
    """The part of a status that the search knows."""
    state = search.state
    ledgers = [run.ledger for run in [*state.runs, *state.finales.values()]]
    causes: Counter[tuple[str, str]] = Counter()
    for ledger in ledgers:
        causes.update({(kind, cause): n for kind, known in ledger.causes.items() for cause, n in known.items()})
    evaluations = sum(ledger.evaluations for ledger in ledgers)
    reasons = Counter(run.ended for run in state.runs)
    commonest = sorted(causes.items(), key=lambda entry: (-entry[1], entry[0]))[:40]
    error = None
    if search.done and any(run.ended and not len(run.ledger.best) for run in state.runs):
        error = "every evaluation failed. The commonest cause:\n" + strict(commonest[0][0][1])
    progress = sum(run.progress for run in search.runs) / len(search.runs)
    return {
        "stop_reason": reasons.most_common(1)[0][0] if search.done and not error else None,
        "error": error,
        "progress": progress,
        "seconds": state.seconds,
        "generation": max(run.ledger.generation for run in state.runs),
        "evaluations": evaluations,
        "calls": search.calls if search.plan.problem.has_evaluator else evaluations,
        "failures": {kind: sum(ledger.failures.get(kind, 0) for ledger in ledgers) for kind in FAILURES},
        "causes": [{"failure": kind, "cause": strict(cause), "count": n} for (kind, cause), n in commonest],
        "best": Answers.of_job(search.plan.problem, state).best(),
    }


def blank_figures(plan: Plan) -> Json:
    """The figures of a job that has not begun, and the directions of its objectives."""
    directions = {1: "minimize", -1: "maximize"}
    return {
        "stop_reason": None,
        "error": None,
        "progress": 0.0,
        "seconds": 0.0,
        "generation": 0,
        "evaluations": 0,
        "calls": 0,
        "failures": dict.fromkeys(FAILURES, 0),
        "causes": [],
        "best": None,
        "objectives": [
            {"name": each.name, "direction": directions[int(each.sign)]} for each in plan.problem.objectives
        ],
    }


def findings(plan: Plan, state: Checkpoint) -> Json:
    """What a result holds beyond the status."""
    answers = Answers.of_job(plan.problem, state)
    return {"best": answers.best(), "front": answers.front(), "runs": _runs(plan, state) if plan.job.runs > 1 else None}


def _runs(plan: Plan, state: Checkpoint) -> Json:
    """Statistics of the first objective, over the runs that found something feasible; the others' values are null."""
    values: list[float | None] = []
    spent = []
    for run in state.runs:
        finale = state.finales.get(run.number)
        answers = Answers.of_run(plan.problem, run, finale)
        members = answers.notes.members
        found = len(members) and members.violation[answers.best_row] == 0
        values.append(
            members.objectives[answers.best_row, 0] * plan.problem.objectives[0].sign + 0.0 if found else None
        )
        spent.append(run.ledger.evaluations + (finale.ledger.evaluations if finale else 0))
    numbers = np.array([value for value in values if value is not None])
    return strict(
        {
            "count": len(values),
            "mean": numbers.mean() if len(numbers) else None,
            "std": numbers.std(ddof=1) if len(numbers) > 1 else None,
            "median": np.median(numbers) if len(numbers) else None,
            "values": values,
            "hits": sum(run.ended == "target" for run in state.runs),
            "evaluations": spent,
        }
    )


def seconds_left(status: Json) -> float | None:
    """At the pace so far. None where the stop gives no measure of progress."""
    return status["seconds"] * (1 / status["progress"] - 1) if status["progress"] > 0 else None
