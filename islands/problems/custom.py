"""A problem of the user's own: variables, formulas, and perhaps an evaluator."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from islands.core import limits
from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.errors import JobError
from islands.evaluators.base import Definition
from islands.evaluators.outcomes import Outcomes
from islands.formulas.replies import Replies
from islands.formulas.sheet import Sheet
from islands.problems.base import Objective, Problem
from islands.space import Space
from islands.spec.guesses import settle_guesses
from islands.spec.job import Job


class CustomProblem(Problem):
    def __init__(self, job: Job, files: Mapping[str, Path]) -> None:
        settle_guesses(job)
        self.space = Space(job.variables)
        self.constrained = bool(job.constraints)
        if job.evaluator is not None:
            self.has_evaluator, self.noisy, self.match = True, job.evaluator.noisy, job.evaluator.type == "match"
        goals = _match_goals(job) if self.match else _goals(job)
        self.objectives = [Objective(name, sign) for name, (_, _, sign) in goals.items()]
        # A match's score is not a formula of the user's, so no variable may hide the output that it reads.
        self._sheet = Sheet(job, None if self.match else self.space, files, list(goals.values()))
        is_command = job.evaluator is not None and job.evaluator.type == "command"
        self._field_names = [name for name in job.define if is_command and name != "seed"]
        self._program = None if self.has_evaluator else self._sheet.scorer(())

    def score(self, genes: Floats, outcomes: Outcomes | None) -> Scored:
        if self._program is not None:
            return self._program.score(genes, self.space.decode(genes))
        assert outcomes is not None
        return self._replies.score(genes, self._inputs(genes), outcomes)

    def predict(self, genes: Floats, outputs: Floats, shapes: dict[str, list[int]]) -> Scored:
        if self._program is not None:
            return self.score(genes, None)
        return self._replies.predict(genes, self._inputs(genes), outputs, shapes)

    def outputs(self, genes: Floats, evaluated: dict[str, Any]) -> dict[str, Any]:
        if not self._sheet.defined:
            return evaluated
        return evaluated | self._replies.report(self._inputs(genes[None])[0], evaluated)

    def definitions(self) -> Mapping[str, Definition]:
        return {name: self._sheet.definition(name) for name in self._field_names}

    @cached_property
    def _replies(self) -> Replies:
        return Replies(self._sheet)

    def _inputs(self, genes: Floats) -> Floats:
        return self.space.decode(genes) if self._sheet.width else genes[:, :0]


def _goals(job: Job) -> dict[str, tuple[str, str, float]]:
    """Each objective's name, and its field, formula and sign."""
    if not job.minimize and not job.maximize:
        if job.evaluator is None:
            raise JobError("minimize", "is missing; add `minimize` or `maximize` with a formula")
        if "value" in job.variables:
            raise JobError("variables.value", "hides the evaluator's output `value`, the objective; rename it")
        job.minimize, job.maximize = "value", None
    both_bare = isinstance(job.minimize, str) and isinstance(job.maximize, str)
    goals = {}
    for key, entry, sign in (("minimize", job.minimize, 1.0), ("maximize", job.maximize, -1.0)):
        table = {entry if both_bare else "fitness": entry} if isinstance(entry, str) else entry or {}
        for name, text in table.items():
            field = key if isinstance(entry, str) else f"{key}.{name}"
            if name in goals:
                raise JobError(field, f"two objectives are named {name!r:.60}; give each its own name in a table")
            goals[name] = field, text, sign
        if len(goals) > limits.OBJECTIVES:
            raise JobError(key, f"a job has at most {limits.OBJECTIVES} objectives; merge some")
    return goals


def _match_goals(job: Job) -> dict[str, tuple[str, str, float]]:
    for key in ("minimize", "maximize", "constraints", "define"):
        if getattr(job, key):
            raise JobError(key, "cannot be used with a `match` evaluator, whose matches alone decide; remove it")
    return {"fitness": ("evaluator.function", "value", -1.0)}
