"""The two kinds of work that a search hands out, and their answers. All of them are plain data."""

from dataclasses import dataclass

from islands.core.arrays import Floats, Ints
from islands.core.serialization import stored
from islands.engine.budget import Budget
from islands.engine.migration import Post
from islands.engine.records import Bill, Trace
from islands.evaluators.outcomes import Outcome, Outcomes


@stored("seat")
@dataclass(slots=True)
class Seat:
    """An island as the controller holds it: packed, with the few figures that scheduling needs."""

    packed: bytes | None = None  # None until it first runs
    generation: int = 0  # the one that it is in, or will ask for next
    asked: int = 0  # candidates in that generation; 0 before it is asked for
    scored: int = 0  # of those
    evaluations: int = 0  # in the generations before it


@stored("finale")
@dataclass(slots=True)
class Finale:
    """Makes a run the play-off or final re-scoring of another."""

    finalists: Floats
    evaluations: int


@stored("advance")
@dataclass(slots=True)
class Advance:
    """Runs islands until they need something from outside, or the time is up. It is a pure function of these fields."""

    run: int
    finale: Finale | None
    seats: dict[int, Seat]
    post: Post
    budget: Budget
    target: float | None  # minimised
    stagnation: int | None
    seconds: float
    stint: int  # generations, over all of its islands, after which other workers need its migrants
    on_worker: bool  # otherwise it runs in the controller, and leaves calls of the evaluator to `Evaluate`
    may_ask: bool
    outcomes: dict[int, list[Outcome]]  # by island, for its next unscored candidates
    known: bytes | None  # the packed keys and outcomes of calls that must not be made again


@stored("request")
@dataclass(slots=True)
class Request:
    """A generation that is waiting for the evaluator."""

    genes: Floats
    keys: Ints


@stored("report")
@dataclass(slots=True)
class Report:
    seats: dict[int, Seat]
    post: Post
    trace: Trace
    requests: dict[int, Request]
    bill: Bill | None
    compiling: float = 0.0  # seconds


@stored("evaluate")
@dataclass(slots=True)
class Evaluate:
    """Calls the evaluator. The answer is the `Outcomes` of all the candidates, or of the first few."""

    genes: Floats
    keys: Ints


Task = Advance | Evaluate
Answer = Report | Outcomes
