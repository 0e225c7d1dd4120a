"""L-SHADE (Tanabe and Fukunaga, 2014) over numbers and options together, with the options taken as integers."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

from islands.algorithms.base import Context, Demand, record_of
from islands.algorithms.local.basin_hopping import completed, narrowed, string_box
from islands.algorithms.numeric.lshade import LShade, LShadeState, Shade
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored

_MOST_GENES = 2**20  # in a population

# These are tuned, on the TUNING problems of benchmarks.mixed_problems.
_FIRST_RUN, _SHORTEST_RUN = 200, 100  # evaluations for each gene; the latter for a run that starts in the second half
_LAST_RUN_FROM, _LAST_RUN = 2.5, 0.75  # with fewer runs' worth left, one takes this share, and hops the rest
_MEMBERS_PER_ROOT, _MEMBERS = 0.8, (8, 500)  # of a run's evaluations


@stored("mixed-lshade")
@dataclass(slots=True)
class MixedState(LShadeState):
    held: Floats | None = None  # a row that supplies the permutations
    runs: int = 0


class MixedLShade(LShade):
    """Each run is twice as long as the last, and one ends shortly before the horizon."""

    def __init__(self, settings: Any, context: Context, portion: float) -> None:
        """`portion` is the part of the island's evaluations that it shares with basin hopping."""
        super().__init__(settings, context)
        self.box, self._portion = string_box(self.space), portion

    def start(self, initial: Floats, rng: Rng) -> MixedState:
        return MixedState()

    def ask(self, state: Any, demand: Demand, rng: Rng) -> Floats:
        record = record_of(demand)
        if state.run is None:
            left = round(self.remaining(record) * self._portion)
            is_early = not state.runs and self.remaining(record) > record.spent
            if not len(record.best) or not (is_early or left > _SHORTEST_RUN * self.box.width):
                return record.pending[:0]
            state.run, state.held = self._begin_run(left, state.runs, demand, rng), record.best.genes[0].copy()
            if not state.runs:
                state.run.members.genes[0] = state.held[: self.box.width]
            state.runs += 1
        return completed(super().ask(state, demand, rng).reshape(-1, self.box.width), state.held)

    def tell(self, state: LShadeState, ids: Ints, scored: Scored, rng: Rng) -> None:
        super().tell(state, ids, narrowed(scored, self.box.width), rng)

    def accept(self, state: LShadeState, results: Population, rng: Rng) -> None:
        if self.box.width == self.space.width:
            super().accept(state, results, rng)

    def _begin_run(self, left: int, runs: int, demand: Demand, rng: Rng) -> Shade:
        budget = _FIRST_RUN * self.box.width << min(runs, 40)
        if left < _LAST_RUN_FROM * budget:
            budget = round(_LAST_RUN * left)
        size = max(round(_MEMBERS_PER_ROOT * isqrt(budget)), _MEMBERS[0], demand.parallelism // 2)
        size = min(size, _MEMBERS[1], _MOST_GENES // self.box.width)
        return Shade.begin(self.box, size, max(self.size, demand.parallelism // 2), budget, False, rng)
