"""Where runs of BFGS or SQP start, as members of a portfolio."""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf

from islands.algorithms.base import USUAL_LAG, Demand, record_of
from islands.algorithms.generational import Generation
from islands.algorithms.numeric.member import NumericGenerational, incumbent
from islands.algorithms.numeric.quasi_newton import QuasiNewton
from islands.algorithms.record import Record
from islands.core.arrays import Floats, Rng
from islands.core.population import Scored
from islands.core.serialization import stored

_FORMULA_TRIALS = 3  # at once in a line search, where time matters more than evaluations; tuned on benchmarks.overhead


@stored("local-restarts")
@dataclass(slots=True)
class LocalState:
    run: QuasiNewton | None = None
    runs: int = 0


class LocalRestarts(NumericGenerational[LocalState]):
    gives_up = True  # on a run that cannot reach the best known

    @abstractmethod
    def next_start(self, state: LocalState, record: Record, rng: Rng) -> Floats | None: ...

    def state_bytes(self) -> int:
        return 3 * 8 * len(self.box.reals) * self.box.width

    def begin(self, initial: Floats, rng: Rng) -> LocalState:
        return LocalState()

    def propose(self, state: LocalState, demand: Demand, rng: Rng) -> Floats:
        record, has_evaluator = record_of(demand), self.problem.has_evaluator
        if state.run is None and len(record.best) and (start := self.next_start(state, record, rng)) is not None:
            run = QuasiNewton(start, 1 if has_evaluator else _FORMULA_TRIALS)
            run.incumbent = incumbent(record) if self.gives_up else inf
            known = record.noise if record.noise and len(record.noise.levels) > record.best.excess.shape[1] else None
            # On a rugged landscape what looks like noise may be fine structure, and every other run takes it for that.
            is_exact = known and (known.is_exact or (record.rugged and state.runs % 2))
            run.noise, run.measuring = None if is_exact else known, has_evaluator and not known
            state.run, state.runs = run, state.runs + 1
        if state.run is None or state.run.done:
            state.run = None
            return self.nobody.genes
        return state.run.ask(self.box, rng, demand.parallelism)

    def update(self, state: LocalState, scored: Scored, rng: Rng) -> None:
        assert state.run is not None
        state.run.tell(self.box, scored)


class Polish(LocalRestarts):
    """Opens from the best on a smooth landscape, and then refines what global runs find."""

    gives_up = False

    def lag(self, state: Generation[LocalState]) -> int:
        return 1 if state.method.run and not state.method.run.setbacks else USUAL_LAG

    def next_start(self, state: LocalState, record: Record, rng: Rng) -> Floats | None:
        found, record.unpolished = record.unpolished, None
        if record.rugged is False and not (state.runs or record.modelled or self.box.has_integers):
            found = record.best
        return found.genes[0].copy() if found else None


class Multistart(LocalRestarts):
    """From random points."""

    def next_start(self, state: LocalState, record: Record, rng: Rng) -> Floats:
        return self.box.sample(1, rng)[0]


class IntegerShifts(LocalRestarts):
    """From the best with an integer or two moved, for integers that constraints tie to reals."""

    def next_start(self, state: LocalState, record: Record, rng: Rng) -> Floats:
        return self.box.nudge(record.best.genes[0], rng)
