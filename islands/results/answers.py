"""What a job has found, as JSON data in the user's own types, signs and units."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.core.population import Population
from islands.engine.checkpoint import Checkpoint, RunState
from islands.engine.plan import Plan
from islands.engine.policy import best_rows, meets
from islands.engine.records import Contenders
from islands.engine.reevaluation import final_estimate
from islands.problems.base import Problem

Json = dict[str, Any]


def strict(value: Any) -> Any:
    """JSON data in which whatever is not a finite number is null, and all text can be written as UTF-8."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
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
    """A front, or else the one best solution, or nothing yet."""

    plan: Plan
    found: Contenders
    samples: list[int] | None = None

    @staticmethod
    def of_run(plan: Plan, run: RunState, reevaluation: RunState | None) -> "Answers":
        problem, progress = plan.problem, run.progress
        if reevaluation and reevaluation.ended:
            samples = reevaluation.progress.kept
            if len(samples):
                return Answers(plan, *final_estimate(problem, samples))
            return Answers(plan, progress.kept.take(np.arange(0)))
        found = plan.policy.answer(progress.best, progress.kept)
        # Only a repeatable run that met its stop has to pass over the calls that it made and did not count.
        if problem.has_evaluator and plan.policy.trusts_scores and not (run.ended and plan.job.repeatable):
            rivals = Contenders.join([found, progress.contenders, *filter(None, [run.stored_best])])
            found = rivals.take(best_rows(rivals.members)) if len(rivals) > len(found) else found
        return Answers(plan, found)

    @staticmethod
    def of_job(plan: Plan, state: Checkpoint) -> "Answers":
        runs = [Answers.of_run(plan, run, state.reevaluations.get(run.number)) for run in state.runs]
        runs = [run for run in runs if run.samples] or runs
        found = Contenders.join([run.found for run in runs])
        rows = best_rows(found.members) if len(runs) > 1 else np.arange(len(found))
        rows = rows[found.members.take(rows).ranking()]
        samples = [count for run in runs for count in run.samples or ()]
        return Answers(plan, found.take(rows), [samples[row] for row in rows] if samples else None)

    @property
    def best_row(self) -> int:
        """Of a front, one that meets the target if any does."""
        if len(self.found) < 2:
            return 0
        members, target = self.found.members, self.plan.target
        rows = np.flatnonzero(meets(members, target)) if target is not None else np.arange(0)
        row = self.plan.problem.best_of(members)
        return row if row in rows or not len(rows) else int(rows[self.plan.problem.best_of(members.take(rows))])

    def genes(self, point: int | None) -> Floats | None:
        row = self.best_row if point is None else point
        return self.found.members.genes[row] if 0 <= row < len(self.found) else None

    def best(self) -> Json | None:
        return self._solution(self.best_row) if len(self.found) else None

    def front(self) -> list[Json]:
        if len(self.plan.problem.objectives) == 1:
            return []
        return [self._solution(row) for row in np.flatnonzero(self.found.members.violation == 0).tolist()]

    def _solution(self, row: int) -> Json:
        outputs = self.plan.problem.outputs(self.found.members.genes[row], self.found.outputs[row])
        solution = individual(self.plan.problem, self.found.members, row) | {"outputs": strict(outputs)}
        return solution | {"samples": self.samples[row]} if self.samples else solution


def run_statistics(plan: Plan, state: Checkpoint) -> Json:
    """Statistics of the first objective, over the runs that found something feasible; the others' values are null."""
    values: list[float | None] = []
    spent = []
    for run in state.runs:
        reevaluation = state.reevaluations.get(run.number)
        answers = Answers.of_run(plan, run, reevaluation)
        members = answers.found.members
        found = len(members) and members.violation[answers.best_row] == 0
        values.append(
            members.objectives[answers.best_row, 0] * plan.problem.objectives[0].sign + 0.0 if found else None
        )
        spent.append(state.evaluations(run.number))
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
