"""The one protocol for search methods: ask for candidates while others are pending, and tell any of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import Field

from islands.algorithms.record import Record
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.errors import JobError
from islands.problems.base import Problem
from islands.spec.base import Model, Whole
from islands.spec.job import Job

State = TypeVar("State")

USUAL_LAG = 4  # rounds


class Settings(Model):
    """The `algorithm` table. A method with parameters of its own extends it."""

    name: str = "auto"
    horizon: Whole | None = Field(
        None, ge=1, le=2**62, description="The evaluations that schedules plan for; by default the first budget."
    )


@dataclass(frozen=True)
class IslandLayout:
    count: int
    size: int
    interval: int
    migrants: int
    # Each island asks for one generation of `size` at a time. Otherwise there is one island, which is asked for as
    # many candidates as the workers can take while earlier ones are still out.
    fixed_size: bool = True


@dataclass(frozen=True)
class Context:
    """All that a method may know of its job. Nothing here depends on `stop`, the clock or the cluster."""

    problem: Problem
    horizon: int  # evaluations planned for one run, over all of its islands
    parallelism: int | None  # the number that the job gives, if it gives one
    layout: IslandLayout
    island: int
    watch: list[str]


class Demand(NamedTuple):
    """What one `ask` is for."""

    wanted: int  # candidates that would keep the workers busy
    most: int  # a method whose natural batch is larger than `wanted` may return up to this many
    parallelism: int  # calls that run at once, and so the results that come back in one round
    record: Record | None = None  # a portfolio's, which it shows to its members


def record_of(demand: Demand) -> Record:
    assert demand.record is not None, "this method runs only in a portfolio"
    return demand.record


def is_numeric(problem: Problem) -> bool:
    return problem.space.kinds <= {"real", "int"} and len(problem.objectives) == 1 and not problem.match


class Algorithm(ABC, Generic[State]):
    """One island's method. The object holds only constants and scratch space, and is rebuilt in any process at any
    time. All that changes lives in `State`, which islands.core.serialization must be able to pack, and all chance
    comes from `rng`. The state may be packed and moved between any two calls.

    Candidates are numbered from 0 in the order in which `ask` returns them. Results come back in any order and any
    grouping, and a method cannot tell whether they come as they arrive or on a fixed lag. A run may stop after any
    evaluation, and the engine itself keeps the best ever seen.
    """

    Settings: ClassVar[type[Settings]] = Settings
    plays_matches: ClassVar[bool] = False
    # Raise it when older states can no longer be read. A stored job then starts this method again from its record.
    version: ClassVar[int] = 1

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
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        """The default islands. The job's own `islands` table overrides any part, so every layout must work."""
        return IslandLayout(count=1, size=16, interval=10, migrants=1, fixed_size=False)

    def usual_parallelism(self) -> int:
        """How many calls to run at once for a job that gives a seed and no `parallelism`: as many as cost little."""
        return 1

    def state_bytes(self) -> int:
        """The most that one island's state takes, apart from a few populations, for the limit on a job's memory."""
        return 0

    @abstractmethod
    def start(self, initial: Floats, rng: Rng) -> State:
        """The state before the first `ask`. The first candidates must be the rows of `initial`, unchanged."""

    @abstractmethod
    def ask(self, state: State, demand: Demand, rng: Rng) -> Floats:
        """Up to `demand.most` rows of valid genes, C-ordered; the engine copies those that outlast the next `ask`.

        It returns none while it must wait for pending results. None with nothing pending means that the method has
        nothing left to try, as when it has searched the whole space, and ends its run.
        """

    @abstractmethod
    def tell(self, state: State, ids: Ints, scored: Scored, rng: Rng) -> None:
        """Takes the scores of the pending candidates with these numbers, which ascend. Each is told once."""

    @abstractmethod
    def accept(self, state: State, results: Population, rng: Rng) -> None:
        """Takes, at any time, one or more results that it did not ask for: migrants, or the record of an earlier
        method. They are `Scored` wherever their constraints' values are known."""

    @abstractmethod
    def population(self, state: State) -> Population:
        """The island's scored individuals: at least one, once all of the first `ask` has been told."""

    def emigrants(self, state: State, count: int) -> Population:
        """Copies of up to `count` of the best, best first. They are also the finalists of noisy and match jobs."""
        population = self.population(state)
        return population.take(population.ranking()[:count])

    def lag(self, state: State) -> int:
        """How many rounds of candidates may be out at once in a repeatable run. More keep the
        workers busy while a slow call is awaited; fewer suit a method whose every step needs the last one's results."""
        return USUAL_LAG

    def figures(self, state: State) -> dict[str, Any]:
        """JSON data for this generation's entry in the history. Asked for only when the job has `watch`."""
        return {}
