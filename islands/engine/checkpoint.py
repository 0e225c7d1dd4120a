"""All that a job needs in order to go on, apart from its spec and its stored calls."""

from dataclasses import dataclass, field, replace

from islands.core.population import Population
from islands.core.serialization import stored
from islands.engine.migration import Mailbox
from islands.engine.plan import Plan
from islands.engine.progress import Progress
from islands.engine.records import Contenders, Control
from islands.engine.tasks import Finalists, IslandSnapshot


@stored("run-state")
@dataclass(slots=True)
class RunState:
    number: int
    finalists: Finalists | None  # if it is the re-evaluation of the run with this number
    islands: list[IslandSnapshot]
    mailbox: Mailbox
    progress: Progress
    seconds: float = 0.0
    ended: str | None = None  # the key of `stop` that was met, "exhausted" or "failures"
    first_generation: int = 0  # in which the islands' methods started
    carried: int = 0  # counted evaluations that those methods did not ask for
    unheard: dict[int, list[Population]] = field(default_factory=dict)  # by island, results to tell its method of
    extensions: int = 0  # times that `stop.convergence` has doubled its budget
    # Re-evaluations that showed the target to have been met by luck, and the first generation that may try again.
    checks: int = 0
    check_evaluations: int = 0
    target_from: int = 0
    stored_best: Contenders | None = None  # the best or the front of its paid calls, counted or not

    @staticmethod
    def new(plan: Plan, number: int, finalists: Finalists | None = None) -> "RunState":
        count, width = 1 if finalists else plan.layout.count, plan.reported_width(finalists is not None)
        progress = Progress.empty(plan.job.runs, count, width, len(plan.problem.objectives))
        return RunState(number, finalists, [IslandSnapshot() for _ in range(count)], Mailbox({}), progress)


@stored("job-state")
@dataclass(slots=True)
class Checkpoint:
    runs: list[RunState]
    reevaluations: dict[int, RunState] = field(default_factory=dict)  # by run
    seconds: float = 0.0
    cheap_calls: int = 0
    paid_calls: int = 0  # that were stored by then
    reviewed_calls: int = 0  # the first paid calls, which `stored_best` covers
    control: Control | None = None
    restarted: bool = False  # whether a method had to start again from the record

    @staticmethod
    def new(plan: Plan) -> "Checkpoint":
        return Checkpoint([RunState.new(plan, number) for number in range(plan.job.runs)])

    def evaluations(self, number: int) -> int:
        """Those of a run and of its re-evaluations."""
        run, reevaluation = self.runs[number], self.reevaluations.get(number)
        spent = run.progress.evaluations + run.check_evaluations
        return spent + reevaluation.progress.evaluations if reevaluation else spent

    def snapshot(self) -> "Checkpoint":
        """A copy whose islands, results and history another thread may read while the job goes on."""

        def copy(run: RunState) -> RunState:
            progress = replace(run.progress, history=replace(run.progress.history))
            return replace(run, islands=list(run.islands), progress=progress)

        reevaluations = {number: copy(run) for number, run in self.reevaluations.items()}
        return replace(self, runs=list(map(copy, self.runs)), reevaluations=reevaluations)
