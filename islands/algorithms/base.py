"""The contract between a search method and the engine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from islands.arrays import Floats, Rng
from islands.errors import JobError
from islands.population import Population, Scored
from islands.problems.base import Problem
from islands.spec.base import Model, Whole
from islands.spec.job import Job

State = TypeVar("State")


class Settings(Model):
    """The `algorithm` table. A method with parameters of its own extends it."""

    name: str = "auto"
    horizon: Whole | None = Field(
        None, ge=1, le=2**62, description="The evaluations that schedules plan for; by default the first budget."
    )


@dataclass(frozen=True)
class Layout:
    count: int
    size: int
    interval: int
    migrants: int


@dataclass(frozen=True)
class Context:
    """All that a method may know of its job. Nothing here depends on `stop`, the clock or the cluster."""

    problem: Problem
    horizon: int  # evaluations planned for one run, over all of its islands
    parallelism: int | None
    layout: Layout
    island: int
    watch: list[str]


class Algorithm(ABC, Generic[State]):
    """One island's method. The object holds only constants and scratch space, and is rebuilt on any worker at any
    time. All that changes lives in `State`, which islands.plain must be able to pack, and all chance comes from `rng`.

    A generation is one `ask` and one `tell`. The state may be packed and moved between them; `accept` comes only
    after a `tell`. A run may stop after any evaluation, and the engine itself keeps the best ever seen.
    """

    Settings: ClassVar[type[Settings]] = Settings
    plays_matches: ClassVar[bool] = False

    # The most rows that `ask` ever returns. Islands run ahead of each other on the strength of this bound, so with
    # several islands it should be close to the usual number.
    batch_limit: int

    def __init__(self, settings: Any, context: Context) -> None:
        """Must be quick and compile nothing. Raises JobError, with a field from the job's root, to refuse a job."""
        if context.problem.match and not self.plays_matches:
            raise JobError("algorithm.name", 'this method needs a fitness, and matches give none; use "ga" or "auto"')
        self.settings = settings
        self.context = context
        self.problem = context.problem
        self.space = context.problem.space
        self.size = self.batch_limit = context.layout.size

    @classmethod
    def prepare(cls, job: Job) -> None:
        """Fills in defaults that the method needs elsewhere in the job, before the problem is built."""
        return

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type["Algorithm"]:
        """The class that really runs this job. It gets the settings parsed by `cls.Settings`."""
        return cls

    @classmethod
    def settle(cls, settings: Any, problem: Problem) -> None:
        """Fills in the defaults to be shown in `spec`. Settled settings must mean the same when submitted again."""
        return

    @classmethod
    @abstractmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> Layout:
        """The default islands. The job's own `islands` table overrides any part, so every layout must work."""

    @abstractmethod
    def start(self, initial: Floats, rng: Rng) -> State:
        """The state before the first `ask`, which must begin with the rows of `initial` (at most `size`), unchanged."""

    @abstractmethod
    def ask(self, state: State, rng: Rng) -> Floats:
        """From 1 to `batch_limit` rows of valid genes, C-ordered. The engine is done with them before the next ask."""

    @abstractmethod
    def tell(self, state: State, scored: Scored, rng: Rng) -> None:
        """Takes the scores of all the rows last asked for, in order."""

    @abstractmethod
    def accept(self, state: State, migrants: Population, rng: Rng) -> None:
        """Takes one or more scored individuals from other islands, which may run other methods."""

    @abstractmethod
    def population(self, state: State) -> Population:
        """The island's scored individuals: at least one, after the first `tell`."""

    def emigrants(self, state: State, count: int) -> Population:
        """Copies of up to `count` of the best, best first. They are also the finalists of noisy and match jobs."""
        population = self.population(state)
        return population.take(population.ranking()[:count])

    def figures(self, state: State) -> dict[str, Any]:
        """JSON data for this generation's entry in the history. Asked for only when the job has `watch`."""
        return {}
