"""Checks a job, settles its defaults, and builds its problem and algorithms."""

import secrets
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from islands.algorithms import ALGORITHMS
from islands.algorithms.base import Algorithm, Context, IslandLayout
from islands.applications import APPLICATIONS
from islands.core import limits
from islands.engine.migration import Topology
from islands.engine.policy import policy_for
from islands.errors import JobError
from islands.evaluators.launch import check_evaluator
from islands.problems.base import Problem
from islands.problems.custom import CustomProblem
from islands.spec.base import parse
from islands.spec.job import Job, Stop

_COPIES = 4  # of an island that exist at once: on its worker, packed there, in the controller, and in a checkpoint
_MIGRANTS_BYTES = 700  # for one group of them, apart from its numbers
_EXTENSIONS = 4  # times that the default budget of calls may double while the search is still improving


class Plan:
    """The constants of a job. Building it again from `spec` gives the same plan, and compiles and runs nothing.

    `folder` already holds the job's `files`, and `workers` are those that there are when the job is submitted.
    Raises JobError for a bad job.
    """

    def __init__(self, data: Any, folder: Path, workers: int = 1) -> None:
        job = self.job = parse(Job, data)
        self.folder = folder
        _settle_parallelism(job, workers)
        self.seed = job.seed = secrets.randbelow(2**32) if job.seed is None else job.seed
        tables = job.algorithm if isinstance(job.algorithm, list) else [job.algorithm]
        fields = [f"algorithm.{n}" for n in range(len(tables))] if tables is job.algorithm else ["algorithm"]
        named, settings = [], []
        for table, field in zip(tables, fields, strict=True):
            named.append(ALGORITHMS.find(table.get("name", "auto"), f"{field}.name"))
            settings.append(parse(named[-1].Settings, table, field))
            named[-1].prepare(job)

        files = {name: folder / name for name in job.files}
        problem = self.problem = _build_problem(job, files)
        self._application = APPLICATIONS.find(job.problem["type"]) if job.problem else None
        self.batch = job.evaluator is not None and job.evaluator.type == "python" and job.evaluator.batch
        if job.evaluator is not None:
            check_evaluator(job.evaluator, problem.space, files, problem.definitions())
        self.policy = policy_for(problem)
        default_stop = problem.default_stop()
        if not job.stop.model_dump(exclude_none=True):
            job.stop = parse(Stop, default_stop)
            if problem.has_evaluator and self.policy.needs_only_leaders:
                job.stop.convergence = default_stop["evaluations"]
                job.stop.evaluations = default_stop["evaluations"] << _EXTENSIONS
        self.check_stop(job.stop)

        horizon = settings[0].horizon or job.stop.budget or default_stop["evaluations"]
        self.layout = self._settle_layout(self._choose(named[0], horizon), settings[0], horizon, len(tables))
        if job.stop.generations is not None and not settings[0].horizon:
            by_generations = (job.stop.generations + 1) * self.layout.count * self.layout.size
            horizon = min(by_generations, job.stop.evaluations or 2**62)

        methods = []
        for method, setting, field in zip(named, settings, fields, strict=True):
            if self._application and self._application.exclusive and setting.name != "auto":
                raise JobError(f"{field}.name", "this problem has a method of its own; leave `algorithm` out")
            setting.horizon = setting.horizon or horizon
            methods.append(self._choose(method, setting.horizon))
            methods[-1].settle(setting, problem)
            if job.watch and methods[-1].figures is Algorithm.figures:
                raise JobError("watch", 'needs the algorithm "ga" or "sga" on a bit string; name one of them')
        settled = [setting.model_dump(mode="json", exclude_none=True) for setting in settings]
        job.algorithm = settled if tables is job.algorithm else settled[0]
        self.algorithms: list[Algorithm] = []
        for island in range(self.layout.count):
            setting = settings[island % len(tables)]
            context = Context(problem, setting.horizon or horizon, self._width, self.layout, island, job.watch)
            self.algorithms.append(methods[island % len(tables)](setting, context))

        self._check_memory()

        if len(job.initial) > self.layout.count * self.layout.size:
            raise JobError("initial", "holds more solutions than the islands do; raise islands.size")
        rows = [problem.encode(solution, f"initial.{n}") for n, solution in enumerate(job.initial)]
        self.initial = np.array(rows).reshape(len(rows), problem.space.width)

    @property
    def spec(self) -> dict[str, Any]:
        """A valid job with every default filled in."""
        return self.job.model_dump(mode="json", exclude_none=True)

    @property
    def target(self) -> float | None:
        """As it is inside, where every objective is minimised."""
        return None if self.job.stop.target is None else self.job.stop.target * self.problem.objectives[0].sign

    def topology(self, run: int, first_generation: int = 0) -> Topology:
        layout, given = self.layout, self.job.islands
        name = given.topology if layout.migrants else "none"
        return Topology(name, layout.count, layout.interval, given.delay, (self.seed, run), first_generation)

    def reported_width(self, in_reevaluation: bool) -> int:
        """The genes that are reported of a candidate: a play-off's matches are reported with both players."""
        return self.problem.space.width * (2 if in_reevaluation and self.problem.match else 1)

    def check_stop(self, stop: Stop) -> None:
        if not stop.model_dump(exclude_none=True):
            raise JobError("stop", "is empty; give generations, evaluations, seconds, target or stagnation")
        if stop.target is not None and not self.problem.allows_target:
            raise JobError("stop.target", "needs exactly one objective; stop by evaluations or generations")
        if stop.stagnation is not None and self.problem.match:
            raise JobError("stop.stagnation", "matches give no fitness to stagnate; stop by evaluations")
        if stop.convergence is not None and not self.policy.needs_only_leaders:
            raise JobError("stop.convergence", "needs exactly one objective, without noise; stop by evaluations")

    @property
    def _width(self) -> int | None:
        return None if self.job.parallelism == "auto" else self.job.parallelism

    def _choose(self, method: type[Algorithm], horizon: int) -> type[Algorithm]:
        if self._application and method is ALGORITHMS.find("auto"):
            method = self._application.solver(self.problem)
        return method.choose(self.problem, horizon, self._width)

    def _settle_layout(self, method: type[Algorithm], settings: Any, horizon: int, methods: int) -> IslandLayout:
        job = self.job
        layout = asdict(method.layout(settings, self.problem, horizon, self._width))
        layout["count"] = min(max(layout["count"], methods), limits.ISLANDS)
        given = job.islands.model_dump(include=set(layout), exclude_none=True)
        sized = given.pop("fixed_size", "count" in given or "size" in given)
        layout |= given
        layout["fixed_size"] |= sized or layout["count"] > 1
        if "size" not in given:
            for_parallelism = -(-(self._width or 0) // layout["count"]) if "count" in given else 0
            layout["size"] = max(layout["size"], for_parallelism, -(-len(job.initial) // layout["count"]))
        if layout["count"] < methods:
            raise JobError("islands.count", f"must be at least {methods}, one for each algorithm")
        if given.get("migrants", 0) > layout["size"]:
            raise JobError("islands.migrants", f"must be at most the island size, {layout['size']}")
        layout["migrants"] = min(layout["migrants"], layout["size"])
        job.islands = job.islands.model_copy(update=layout)
        return IslandLayout(**layout)

    def _check_memory(self) -> None:
        layout, problem = self.layout, self.problem
        individual = 8 * (problem.space.width + len(problem.objectives) + 1)
        groups = self.topology(0).routes * (self.job.islands.delay + 2)
        parts = {
            "populations": layout.count * layout.size * individual,
            "migrants": groups * (layout.migrants * individual + _MIGRANTS_BYTES),
            "methods": sum(algorithm.state_bytes() for algorithm in self.algorithms),
        }
        memory = self.memory = self.job.runs * _COPIES * sum(parts.values())
        if memory > limits.JOB_MEMORY_BYTES:
            largest = max(parts, key=lambda part: min(self.job.runs * _COPIES * parts[part], limits.JOB_MEMORY_BYTES))
            field, advice = {
                "populations": ("islands.size", "smaller or fewer islands"),
                "migrants": ("islands.topology", "a sparser topology, fewer islands or migrants, a shorter delay"),
                "methods": ("algorithm", "a method that needs less, fewer islands"),
            }[largest]
            raise JobError(
                field,
                f"these {largest} need about {memory / 2**30:,.1f} GiB, and a job may use "
                f"{limits.JOB_MEMORY_BYTES // 2**30} GiB; use {advice}, or fewer runs",
            )


def method_name(algorithm: Algorithm | type[Algorithm]) -> str:
    """Tells apart methods, and versions of one, that cannot read each other's state."""
    kind = algorithm if isinstance(algorithm, type) else type(algorithm)
    return f"{kind.__name__}/{kind.version}"


def _settle_parallelism(job: Job, workers: int) -> None:
    """Records whether the user asked for a repeatable run, before a seed is drawn for them."""
    if job.evaluator is None:
        if job.parallelism == "auto" or (job.parallelism is None and job.stop.seconds and workers > 1):
            job.parallelism = max(workers, 1)
        job.repeatable = True
        return
    wanted = job.seed is not None if job.repeatable is None else job.repeatable
    job.repeatable = wanted and job.parallelism != "auto" and job.stop.seconds is None
    if not job.repeatable:
        job.parallelism = job.parallelism or "auto"


def _build_problem(job: Job, files: dict[str, Path]) -> Problem:
    if job.problem is None:
        return CustomProblem(job, files)
    kind = APPLICATIONS.find(job.problem.get("type"), "problem.type").problem
    spec = parse(kind.Spec, job.problem, "problem")
    problem = kind(spec, files)
    job.problem = spec.model_dump(mode="json", exclude_none=True)
    return problem
