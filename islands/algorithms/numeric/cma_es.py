"""CMA-ES as a member of a portfolio, which does not wait for a generation's slowest calls.

With a model it is lq-CMA-ES (Hansen, "A Global Surrogate Assisted CMA-ES", 2019): a generation is scored in growing
instalments, the most promising first, and the model ranks it as soon as the model proves right.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

import numpy as np

from islands.algorithms.base import Context, Demand, record_of
from islands.algorithms.numeric.cma import FULL_WIDTH, Cma, usual_size
from islands.algorithms.numeric.member import NumericMember
from islands.algorithms.portfolio.portfolio import largest_batch
from islands.algorithms.surrogate.quadratic import QuadraticModel
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Scored, join_scored
from islands.core.serialization import stored

# The paper's.
_TRUSTED = 0.85  # rank correlation between the model and the latest values
_FEWEST_COMPARED, _MOST_COMPARED = 15, 200  # of those values

# Tuned on benchmarks.rounds.
_QUORUM = 0.75  # the share of the calls that a generation waits for
_FIRST_INSTALMENT = 16  # one candidate, and one more for so many
_ALL_WORKERS_UP_TO = 32  # of more, a generation takes half: its progress grows only as the logarithm of its size


@stored("cma-es.brood")
@dataclass(slots=True)
class Brood:
    """The generation in hand."""

    genes: Floats
    first_id: int
    released: int  # rows that may be sent
    order: Ints | None = None  # in which a model has its rows sent
    sent: int = 0
    rows: list[int] = field(default_factory=list)  # that have been told
    parts: list[Scored] = field(default_factory=list)


@stored("cma-es")
@dataclass(slots=True)
class CmaEsState:
    restarts: Any  # what the restart strategy remembers
    run: Cma | None = None
    model: QuadraticModel | None = None
    brood: Brood | None = None
    runs: int = 0  # that have ended
    workers: int = 1
    asked: int = 0
    pending: int = 0


class CmaEs(NumericMember[CmaEsState]):
    """A subclass is a restart strategy."""

    def __init__(
        self,
        settings: Any,
        context: Context,
        model_terms: int = 0,
        diagonal: bool | None = None,
        polished: bool = False,
    ) -> None:
        """`polished` says that a local search refines what its runs find."""
        super().__init__(settings, context)
        self.model_terms, self.polished = model_terms, polished
        self.diagonal = self.box.width > FULL_WIDTH if diagonal is None else diagonal
        self.batch_limit = largest_batch(context)

    def new_restarts(self) -> Any:
        return None

    @abstractmethod
    def next_run(self, state: CmaEsState, demand: Demand, rng: Rng) -> Cma: ...

    def new_run(self, mean: Floats, sigma: float, size: float, demand: Demand) -> Cma:
        """With a population near this size that memory allows, and that fills whole rounds if it needs several."""
        rows, workers = max(1, min(round(size), self.batch_limit)), demand.parallelism
        rows = ceil(rows / workers - 0.25) * workers if rows > workers else rows
        return Cma.begin(self.box, mean, sigma, rows, self.diagonal)

    def least_size(self, demand: Demand) -> int:
        workers = demand.parallelism
        return max(usual_size(self.box.width), record_of(demand).least_batch, workers // 4)

    def state_bytes(self) -> int:
        width = self.box.width
        size = min(self.batch_limit, self.context.horizon // self.context.layout.count + self.size)
        return 8 * width * (2 * (1 if self.diagonal else width) + 4 * size + 2 * self.model_terms)

    def start(self, initial: Floats, rng: Rng) -> CmaEsState:
        return CmaEsState(self.new_restarts())

    def ask(self, state: CmaEsState, demand: Demand, rng: Rng) -> Floats:
        state.workers = demand.parallelism
        if state.run is None:
            state.run = self.next_run(state, demand, rng)
            if self.model_terms:
                state.model = QuadraticModel(self.model_terms, self.nobody.genes, self.nobody.violation)
        elif state.run.done:
            if not state.pending:
                state.run, state.model, state.runs = None, None, state.runs + 1
            return self.nobody.genes
        brood = state.brood = state.brood or self._breed(state, state.run, demand, rng)
        first, brood.sent = brood.sent, min(brood.released, brood.sent + demand.most)
        state.asked += brood.sent - first
        state.pending += brood.sent - first
        return brood.genes[slice(first, brood.sent) if brood.order is None else brood.order[first : brood.sent]]

    def tell(self, state: CmaEsState, ids: Ints, scored: Scored, rng: Rng) -> None:
        run, model, brood = state.run, state.model, state.brood
        assert run is not None
        state.pending -= len(ids)
        if model:
            model.remember(scored, run.size)
        if brood is None or ids.item(-1) < brood.first_id:
            return
        if not model and len(ids) == len(brood.genes) and ids.item(0) == brood.first_id:
            self.learn(state, run, scored, None)
            state.brood = None
            return
        current = np.flatnonzero(ids >= brood.first_id)
        places = ids[current] - brood.first_id
        brood.rows += (places if brood.order is None else brood.order[places]).tolist()
        brood.parts.append(scored.take(current))
        if brood.sent < brood.released or len(brood.rows) < _QUORUM * brood.released:
            return
        rows = np.array(brood.rows)
        if model:
            self._consult(state, run, model, brood, rows)
        else:
            self.learn(state, run, join_scored(brood.parts).take(rows.argsort()), np.sort(rows))
            state.brood = None

    def sample(self, state: CmaEsState, run: Cma, count: int, rng: Rng) -> Floats:
        return run.ask(self.box, rng, count)

    def learn(self, state: CmaEsState, run: Cma, scored: Scored, rows: Ints | None) -> None:
        """Takes the scores of what `sample` gave, or of these rows of it, which ascend."""
        run.tell(self.box, scored, rows)

    def _breed(self, state: CmaEsState, run: Cma, demand: Demand, rng: Rng) -> Brood:
        genes = self.sample(state, run, min(demand.wanted, max(_ALL_WORKERS_UP_TO, state.workers // 2)), rng)
        brood = Brood(genes, state.asked, len(genes))
        if state.model and (forecast := state.model.fit(run.whiten, genes, 0)[0]) is not None:
            brood.released = 0
            _release(brood, forecast, state.workers)
        return brood

    def _consult(self, state: CmaEsState, run: Cma, model: QuadraticModel, brood: Brood, rows: Ints) -> None:
        """Ends the generation if the model can rank it or if all of it has been sent, and otherwise releases more."""
        compared = max(_FEWEST_COMPARED, min(int(1.2 * len(rows)), 3 * len(brood.genes) // 4, _MOST_COMPARED))
        forecast, agreement = model.fit(run.whiten, brood.genes, compared)
        values = np.concatenate([part.objectives[:, 0] for part in brood.parts])
        if len(rows) < len(brood.genes) and forecast is not None and agreement >= _TRUSTED and values.max() < inf:
            merits, ranked = forecast - forecast[rows].min() + values.min(), None
        elif brood.released == len(brood.genes):
            merits, ranked = values[rows.argsort()], np.sort(rows)
        else:
            _release(brood, forecast, state.workers)
            return
        if forecast is not None and run.hint is None:
            run.hint = (run.mean + run.scale * run.colour(model.minimum())).clip(self.box.low, self.box.high)
        middle = run.update(self.box, merits, ranked)
        run.done |= run.progress.is_over(0.0, float(values.min()), 0.0, merits.item(middle))
        state.brood = None


def _release(brood: Brood, forecast: Floats | None, workers: int) -> None:
    """The next instalment, in whole rounds: half as many again as have been sent, or without a forecast all."""
    size = count = len(brood.genes)
    brood.order = np.arange(size) if brood.order is None else brood.order
    waiting = brood.order[brood.released :]
    if forecast is not None:
        waiting[:] = waiting[forecast[waiting].argsort(kind="stable")]
        count = max(1 + size // _FIRST_INSTALMENT, (brood.released + 1) // 2)
    brood.released = min(size, brood.released + ceil(count / workers) * workers)
