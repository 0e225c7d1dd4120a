"""The two kinds of work that a search hands out, and their answers. All of them are plain data."""

from dataclasses import dataclass, field

from islands.core.arrays import Floats, Ints
from islands.core.population import Population
from islands.core.serialization import stored
from islands.engine.delivery import Delivery
from islands.engine.migration import Mailbox
from islands.engine.quota import Quota
from islands.engine.records import CallReport, Trace
from islands.evaluators.outcomes import Outcome, Outcomes


@stored("batch")
@dataclass(slots=True)
class Batch:
    """Candidates of one `ask` that have no score yet."""

    ids: Ints  # as the method numbers them
    genes: Floats
    keys: Ints  # none without an evaluator
    indices: Ints  # in the generation; none without an evaluator
    generation: int

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: slice | Ints) -> "Batch":
        keys, indices = (self.keys[rows], self.indices[rows]) if len(self.keys) else (self.keys, self.indices)
        return Batch(self.ids[rows], self.genes[rows], keys, indices, self.generation)


@stored("snapshot")
@dataclass(slots=True)
class IslandSnapshot:
    """An island between tasks. Only `private` needs its method to be read; the rest outlives the method."""

    private: bytes | None = None  # None until the method starts
    method: str = ""  # the name and version of the one that wrote `private`
    population: bytes | None = None  # packed
    generation: int = 0  # the oldest that is open, or else the next
    sizes: list[int] = field(default_factory=list)  # of the open generations
    scored: int = 0  # in the oldest
    evaluations: int = 0  # in the generations that this method has finished
    pending: list[Batch] = field(default_factory=list)
    waiting: bool = False  # it has done all that it can without more results, migrants or quota
    exhausted: bool = False  # its method has nothing left to try


@stored("finale")
@dataclass(slots=True)
class Finalists:
    """Makes a run the play-off or re-evaluation of another."""

    finalists: Floats
    evaluations: int
    seconds: float | None = None
    number: int = 1  # among that run's re-evaluations


@stored("known-calls")
@dataclass(slots=True)
class KnownCalls:
    """Calls that must not be made again."""

    keys: Ints
    outcomes: list[bytes]  # packed one by one, since few are ever read


@stored("epoch-task")
@dataclass(slots=True)
class EpochTask:
    """Runs islands until they need something from outside, or the time is up. It is a pure function of these fields."""

    run: int
    finalists: Finalists | None
    first_generation: int  # in which the islands' methods started
    islands: dict[int, IslandSnapshot]
    mailbox: Mailbox
    unheard: dict[int, list[Population]]  # by island, results that its method did not ask for
    quota: Quota
    delivery: Delivery
    target: float | None  # minimised
    target_from: int  # a position
    stagnation: int | None
    seconds: float
    lead: int  # generations, over all of its islands, after which other workers need its migrants
    on_worker: bool  # otherwise it is a step, which leaves calls of the evaluator to `CallTask`
    outcomes: dict[int, dict[int, Outcome]] = field(default_factory=dict)  # for a step, by island and id
    known: KnownCalls | None = None  # on a worker


@stored("epoch-report")
@dataclass(slots=True)
class EpochReport:
    islands: dict[int, IslandSnapshot]
    mailbox: Mailbox
    trace: Trace
    calls: CallReport | None
    compiling: float = 0.0  # seconds


@stored("call-task")
@dataclass(slots=True)
class CallTask:
    """Calls the evaluator. The answer is the `Outcomes` of all the candidates, or of the first few."""

    genes: Floats
    keys: Ints


@stored("unloadable")
@dataclass(slots=True)
class Unloadable:
    """The answer of a machine on which the evaluator cannot be started."""

    cause: str


Task = EpochTask | CallTask
Answer = EpochReport | Outcomes | Unloadable
