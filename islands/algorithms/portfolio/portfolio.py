"""An algorithm portfolio (Gomes and Selman, 2001) whose members share their results."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isqrt
from typing import Any

import numpy as np

from islands.algorithms.base import USUAL_LAG, Algorithm, Context, Demand, IslandLayout
from islands.algorithms.portfolio.enumeration import numbered_candidates, space_size
from islands.algorithms.portfolio.members import Account, Member, queue
from islands.algorithms.portfolio.results import MOST_NUMBERS, appended, no_results, thinned, with_columns
from islands.algorithms.record import Record, leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.keys import candidate_keys
from islands.core.population import Population, Scored, join_scored
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.operators.variation import Variation
from islands.problems.base import Problem

COSTLY_HORIZON = 20_000  # longer jobs have cheap calls, and the engine itself never repeats a slow one
_LARGEST_BATCH = 4_096
_BATCH_GENES = 2**20  # bounds the memory of one batch
_FREE_ASKS = 12  # of one member for one demand, that may be answered wholly from the record
_LEAST_GAIN = 1e-11  # relative; less is rounding
# The evaluations, for each gene, after which the least batch grows by a row; tuned on time against BBOB's targets.
_CALLS_A_ROW, _FORMULAS_A_ROW, _LARGEST_LEAST_BATCH = 500, 200, 512
_NO_IDS: Ints = np.empty(0, np.int64)
_NOBODY = -1  # the member that asked for initial rows and for filling


def is_costly(problem: Problem, horizon: int) -> bool:
    """Whether an evaluation is worth more than the time that it takes to remember it."""
    return problem.has_evaluator and horizon <= COSTLY_HORIZON


def largest_batch(context: Context) -> int:
    return max(context.layout.size, min(_LARGEST_BATCH, _BATCH_GENES // context.problem.space.width))


@stored("portfolio.batch")
@dataclass(slots=True)
class Batch:
    """Candidates that one member asked for together, and of which some are pending."""

    member: int
    first: int  # the portfolio's id for the first, which the others follow
    ids: Ints  # the member's
    pending: int


@stored("portfolio")
@dataclass(slots=True)
class PortfolioState:
    record: Record
    accounts: list[Account]
    queue: list[int]
    initial: Floats  # not yet asked for
    passed_over: Ints  # the ids that were pending at the last tell; all that were asked for since are, too
    batches: list[Batch] = field(default_factory=list)
    cache: dict[int, int] = field(default_factory=dict)  # a candidate's key to its row of the results; -1 while pending
    repeats: list[list[Any]] = field(default_factory=list)  # of pending candidates: key, member, its id, its genes
    constraints: int = 0  # columns, once they are known
    asked: int = 0
    enumerated: int = 0


class Portfolio(Algorithm[PortfolioState]):
    """Asks its members in turn until a demand is met, and meets what they cannot with variations of the best.

    A costly evaluator is sent nothing twice. A space smaller than the budget is searched whole, which ends the run.
    """

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.budget = max(1, context.horizon // context.layout.count)  # of this island
        self.costly = is_costly(self.problem, context.horizon)
        self.caches = self.costly and not self.problem.noisy
        self.batch_limit = self.size if context.layout.fixed_size else largest_batch(context)
        self.space_size = inf if self.problem.noisy else space_size(self.space)
        # Without a cache nobody knows what has been tried, so the members must leave enough to try everything.
        is_swept = self.space_size <= self.budget and not self.caches
        self.sweep_from = min(self.space_size, self.budget - self.space_size) if is_swept else inf
        self._batch_growth = self.space.width * (_CALLS_A_ROW if self.problem.has_evaluator else _FORMULAS_A_ROW)
        self.members = self.choose_members()
        self._listeners = [number for number, member in enumerate(self.members) if member.listens]

    @abstractmethod
    def choose_members(self) -> list[Member]:
        """Built with this portfolio's settings and context. Of those with equal claims, the earlier goes first."""

    def is_gain(self, state: PortfolioState, scored: Scored, best: int) -> bool:
        """Whether results that are not yet on record earn their member a rebate. `best` is their leading row."""
        violation, value = standing(scored, best)
        return (violation, value + _LEAST_GAIN * abs(value)) < _best_standing(state.record)

    @classmethod
    def layout(cls, settings: Any, problem: Problem, horizon: int, parallelism: int | None) -> IslandLayout:
        """Calls are spread over the workers from one island, but formulas only by giving each worker an island."""
        count = 1 if problem.has_evaluator else parallelism or 1
        size = min(max(isqrt(horizon // count), 16), 256) if count > 1 else 16  # long generations hide their overhead
        return IslandLayout(count=count, size=size, interval=10, migrants=1, fixed_size=count > 1)

    def usual_parallelism(self) -> int:
        return max((member.method.usual_parallelism() for member in self.members), default=1)

    def state_bytes(self) -> int:
        record = 3 * 8 * MOST_NUMBERS if self.costly else 2 * 8 * self.batch_limit * self.space.width
        record = min(record, 8 * self.budget * (3 * self.space.width + 100))
        return record + sum(member.method.state_bytes() for member in self.members)

    def lag(self, state: PortfolioState) -> int:
        """That of the member whose turn it is."""
        for number in state.queue:
            if state.accounts[number].running:
                return self.members[number].method.lag(state.accounts[number].state)
        return USUAL_LAG if state.record.spent else 1

    def start(self, initial: Floats, rng: Rng) -> PortfolioState:
        shape, none = (self.space.width, len(self.problem.objectives)), initial[:0]
        record = Record(no_results(*shape), no_results(*shape), none.copy(), guessed=len(initial) > 0)
        accounts = [Account(member.method.start(none.copy(), rng), float(member.delay)) for member in self.members]
        order = queue(self.members, accounts, record)
        return PortfolioState(record, accounts, order, initial.copy(), _NO_IDS)

    def ask(self, state: PortfolioState, demand: Demand, rng: Rng) -> Floats:
        record, first, earlier = state.record, state.asked, len(state.record.pending)
        # A costly candidate that would have to wait for a worker is better made later, from more results.
        most = demand.wanted if self.caches and demand.parallelism > 1 else demand.most
        wanted, end = first + demand.wanted, first + most
        while len(state.initial) and state.asked < end:
            rows, state.initial = state.initial[: end - state.asked], state.initial[end - state.asked :]
            self._send(state, _NOBODY, rows, rng)
        members_end = end if end < self.sweep_from else int(self.sweep_from)
        passed: set[int] = set()
        while state.asked < min(wanted, members_end) and len(passed) < len(state.queue):
            number = next(number for number in state.queue if number not in passed) if passed else state.queue[0]
            room = members_end - state.asked
            own = Demand(min(wanted - state.asked, room), room, demand.parallelism, record)
            if not self._ask_member(state, number, own, rng):
                passed.add(number)
        if state.asked < wanted:
            self._fill(state, wanted if self.costly else min(max(wanted, first + self._filling_batch(state)), end), rng)
        return record.pending[earlier:]

    def tell(self, state: PortfolioState, ids: Ints, scored: Scored, rng: Rng) -> None:
        record, scored = state.record, self._conform(state, scored)
        if len(ids) == len(record.pending):
            state.passed_over, record.pending = _NO_IDS, record.pending[:0]
        else:
            since = np.arange(state.asked - len(record.pending) + len(state.passed_over), state.asked)
            pending, left = np.concatenate([state.passed_over, since]), np.ones(len(record.pending), np.bool_)
            left[pending.searchsorted(ids)] = False
            state.passed_over, record.pending = pending[left], record.pending[left]
        if len(state.batches) == 1 and len(ids) == len(state.batches[0].ids):
            batch = state.batches.pop()
            self._deliver(state, batch.member, batch.ids, scored, rng)
        else:
            for batch in state.batches:
                if batch.first <= ids[-1] and ids[0] < batch.first + len(batch.ids):
                    rows = slice(*ids.searchsorted([batch.first, batch.first + len(batch.ids)]))
                    if len(own := batch.ids[ids[rows] - batch.first]):
                        batch.pending -= len(own)
                        self._deliver(state, batch.member, own, scored.part(rows), rng)
            state.batches = [batch for batch in state.batches if batch.pending]
        record.spent += len(ids)
        record.least_batch = min(record.spent // self._batch_growth, _LARGEST_LEAST_BATCH)
        if self.costly:
            self._remember(state, scored, rng)
        else:
            record.results = scored

    def accept(self, state: PortfolioState, results: Population, rng: Rng) -> None:
        record = state.record
        is_complete = isinstance(results, Scored) or not self.problem.constrained
        scored = self._conform(state, results)
        _note_best(record, scored, leader(scored.objectives, scored.violation))
        for member, account in zip(self.members, state.accounts, strict=True):
            if member.listens or account.running:
                member.method.accept(account.state, scored, rng)
        if self.costly and is_complete:
            new = scored.take(self._unknown(state, self._keys(scored.genes))) if self.caches else scored
            record.spent += len(new)
            self._remember(state, new, rng)

    def population(self, state: PortfolioState) -> Population:
        """A member's, or else the latest results with the best known in place of their worst."""
        if supplier := self._supplier(state):
            return supplier[0].population(supplier[1])
        results, best = state.record.results, state.record.best
        latest = results.part(slice(-self.size, None))
        order = latest.ranking()
        if len(best) and not self.problem.noisy and (not len(latest) or standing(best) < standing(latest, order[0])):
            return join_scored([best, latest.take(order[:-1])])
        return latest.take(order)

    def emigrants(self, state: PortfolioState, count: int) -> Population:
        if supplier := self._supplier(state):
            return supplier[0].emigrants(supplier[1], count)
        if count == 1 and len(state.record.best) and not self.problem.noisy:
            return state.record.best.take([0])
        return super().emigrants(state, count)

    def _supplier(self, state: PortfolioState) -> tuple[Algorithm, Any] | None:
        for member, account in zip(self.members, state.accounts, strict=True):
            if member.supplies_population and len(member.method.population(account.state)):
                return member.method, account.state
        return None

    def _ask_member(self, state: PortfolioState, number: int, demand: Demand, rng: Rng) -> bool:
        """Sends what it asks for. False if it has nothing more for this demand."""
        member, account, before = self.members[number], state.accounts[number], state.asked
        for _ in range(_FREE_ASKS):
            rows = member.method.ask(account.state, demand, rng)
            if not len(rows):
                break
            account.running = True
            account.turn_spent += max(len(rows), state.record.least_batch)
            self._send(state, number, rows, rng)
            if account.turn_spent >= member.turn:
                self._end_turn(state, number)
            if state.asked > before:
                return True
        else:  # it is going over old ground
            self._end_turn(state, number)
            return False
        if account.pending:
            return False
        if not account.running:
            state.queue.remove(number)
            state.queue.append(number)
            return False
        found, account.run_best, account.running = account.run_best, None, False
        # Under constraints a run that ends behind may still lie in a better basin.
        if member.is_global and found and (account.gained or self.problem.constrained) and found.violation[0] < inf:
            state.record.unpolished = found
        self._end_turn(state, number)
        return bool(found)

    def _end_turn(self, state: PortfolioState, number: int) -> None:
        state.accounts[number].end_turn(self.members[number])
        state.queue = queue(self.members, state.accounts, state.record)

    def _send(self, state: PortfolioState, number: int, rows: Floats, rng: Rng) -> None:
        """Makes the new rows pending, and answers repeats from the record, now or when their result comes."""
        record, first, count = state.record, 0, len(rows)
        if number != _NOBODY:
            account = state.accounts[number]
            first, account.asked, account.pending = account.asked, account.asked + count, account.pending + count
        ids = np.arange(first, first + count)
        if self.caches:
            keys = self._keys(rows)
            new = self._unknown(state, keys)
            state.cache.update({keys[row]: -1 for row in new})
            if len(new) < len(rows):
                if number != _NOBODY:
                    repeated = sorted(set(range(len(rows))).difference(new))
                    state.repeats += [[keys[row], number, ids.item(row), rows[row].copy()] for row in repeated]
                rows, ids = rows[new], ids[new]
        if count := len(rows):
            state.batches.append(Batch(number, state.asked, ids, count))
            record.pending = np.concatenate([record.pending, rows]) if len(record.pending) else rows.copy()
            state.asked += count
        if state.repeats:
            self._answer_repeats(state, rng)

    def _answer_repeats(self, state: PortfolioState, rng: Rng) -> None:
        ready = [repeat for repeat in state.repeats if state.cache[repeat[0]] >= 0]
        state.repeats = [repeat for repeat in state.repeats if state.cache[repeat[0]] < 0]
        for number in sorted({repeat[1] for repeat in ready}):
            keys, _, ids, genes = zip(*(repeat for repeat in ready if repeat[1] == number), strict=True)
            scored = state.record.results.take([state.cache[key] for key in keys])
            scored.genes = np.array(genes)  # other genes may stand for the same values
            account = state.accounts[number]
            account.pending -= len(ids)
            self.members[number].method.tell(account.state, np.array(ids), scored, rng)

    def _deliver(self, state: PortfolioState, number: int, ids: Ints, scored: Scored, rng: Rng) -> None:
        best = leader(scored.objectives, scored.violation)
        if number == _NOBODY:
            _note_best(state.record, scored, best)
        else:
            account = state.accounts[number]
            account.gained = account.gained or self.is_gain(state, scored, best)
            if account.run_best is None or standing(scored, best) < standing(account.run_best):
                account.run_best = _copy_row(scored, best)
                if standing(scored, best) < _best_standing(state.record):
                    state.record.best = account.run_best
            account.pending -= len(ids)
            self.members[number].method.tell(account.state, ids, scored, rng)
        for listener in self._listeners:
            if listener != number:
                self.members[listener].method.accept(state.accounts[listener].state, scored, rng)

    def _conform(self, state: PortfolioState, results: Population) -> Scored:
        """Gives results the constraints' columns of the first that came with any."""
        record, columns = state.record, results.excess.shape[1] if isinstance(results, Scored) else -1
        if not state.constraints and isinstance(results, Scored) and columns and results.violation.min() < inf:
            state.constraints = columns
            record.best = with_columns(record.best, columns, results.equalities)
            record.results = with_columns(record.results, columns, results.equalities)
        wanted = state.constraints or int(self.problem.constrained)
        if isinstance(results, Scored) and columns == wanted:
            return results
        return with_columns(results, wanted, record.best.equalities)

    def _remember(self, state: PortfolioState, scored: Scored, rng: Rng) -> None:
        record = state.record
        if self.caches:
            state.cache.update({key: row for row, key in enumerate(self._keys(scored.genes), len(record.results))})
        everything = record.results = appended(record.results, scored)
        if state.repeats:
            self._answer_repeats(state, rng)
        record.results = thinned(everything)
        if self.caches and record.results is not everything:
            state.cache = dict.fromkeys(self._keys(record.pending), -1)
            state.cache.update({key: row for row, key in enumerate(self._keys(record.results.genes))})

    def _filling_batch(self, state: PortfolioState) -> int:
        return self.batch_limit if state.asked >= self.sweep_from else self.size

    def _fill(self, state: PortfolioState, end: int, rng: Rng) -> None:
        """Asks up to this id: for mutants of the best, then random rows, then all that a small space has left."""
        best = state.record.best
        for is_near in (True, False):
            count = int(min(end, self.sweep_from)) - state.asked
            if count <= 0 or (is_near and not len(best)):
                continue
            drawn = 4 * count + 8 if self.caches else count
            rows = best.genes.repeat(drawn, axis=0) if is_near else sample(self.space, drawn, rng)
            if is_near:
                self._variation.mutate(rows, rng)
            if self.caches:
                rows = rows[self._unknown(state, self._keys(rows))]
            self._send(state, _NOBODY, rows[:count], rng)
        while state.asked < end and state.enumerated < self.space_size < inf:
            numbers = np.arange(state.enumerated, min(state.enumerated + end - state.asked, int(self.space_size)))
            state.enumerated += len(numbers)
            self._send(state, _NOBODY, numbered_candidates(self.space, numbers), rng)

    def _keys(self, genes: Floats) -> list[int]:
        return candidate_keys(self.problem.values(genes), np.uint64(0), False).tolist()

    def _unknown(self, state: PortfolioState, keys: list[int]) -> list[int]:
        """The first row with each key that is neither on record nor pending."""
        firsts: dict[int, int] = {}
        for row, key in enumerate(keys):
            if key not in state.cache:
                firsts.setdefault(key, row)
        return list(firsts.values())

    @cached_property
    def _variation(self) -> Variation:
        return Variation(self.space)


def _best_standing(record: Record) -> tuple[float, float]:
    """Without a best, what anything but a failure beats."""
    return standing(record.best) if len(record.best.violation) else (inf, -inf)


def _note_best(record: Record, scored: Scored, row: int) -> None:
    if standing(scored, row) < _best_standing(record):
        record.best = _copy_row(scored, row)


def _copy_row(scored: Scored, row: int) -> Scored:
    """Several times as quick as `take`."""
    rows = slice(row, row + 1)
    scores = scored.objectives[rows].copy(), scored.violation[rows].copy(), scored.excess[rows].copy()
    return Scored(scored.genes[rows].copy(), *scores, scored.equalities, scored.outputs[rows].copy(), scored.shapes)
