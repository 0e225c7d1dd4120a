"""Sums up scored candidates on the worker, so that only a few of them travel to the controller."""

from typing import Any

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Population
from islands.engine.records import COLUMNS, Contenders, Failures, Trace
from islands.evaluators.outcomes import Outcomes
from islands.kernels.decorators import inlined_no_refcount

NOT_FINITE = "an objective or a constraint is not a finite number"
_MOST_GENES = 2**20


@inlined_no_refcount
def review(objectives: Floats, violation: Floats, best: Floats, improved: Ints) -> tuple[int, int, float]:
    """Lists in `improved` each row that beats `best`, a (violation, objective) pair which it keeps up to date.

    Returns how many did, how many rows failed, and the mean objective of the others.
    """
    least, lowest = best[0], best[1]
    count = failed = 0
    total = 0.0
    for row in range(len(violation)):
        value, excess = objectives[row, 0], violation[row]
        if excess == np.inf:
            failed += 1
            continue
        total += value
        if excess < least or (excess == least and value < lowest):
            least, lowest = excess, value
            improved[count] = row
            count += 1
    best[0], best[1] = least, lowest
    return count, failed, total / (len(violation) - failed)


class Recorder:
    def __init__(self, width: int, objectives: int) -> None:
        self.rows: list[float] = []  # COLUMNS numbers for each finished generation
        self.figures: dict[int, dict[str, Any]] = {}
        self._shape = width, objectives
        self._places: list[tuple[int, int]] = []
        self._scores: list[float] = []
        self._genes: list[bytes] = []
        self._outputs: list[dict[str, Any]] = []
        self._failures: list[Failures] = []

    def note(self, position: int, index: int, members: Population, row: int, outcomes: Outcomes | None) -> None:
        self._places.append((position, index))
        self._scores += members.objectives[row].tolist()
        self._scores.append(members.violation[row])
        self._genes.append(members.genes[row, : self._shape[0]].tobytes())
        self._outputs.append({} if outcomes is None else outcomes.row(row).outputs)

    @property
    def full(self) -> bool:
        """Wide candidates that keep improving should be reported before they pile up."""
        return len(self._genes) * self._shape[0] > _MOST_GENES

    def note_failures(self, position: int, start: int, violation: Floats, outcomes: Outcomes | None) -> None:
        rows = np.flatnonzero(violation == np.inf)
        if outcomes is None:
            self._failures.append(Failures(position, rows + start, "nan", NOT_FINITE))
            return
        groups: dict[tuple[str, ...], list[int]] = {}
        for row in rows.tolist():
            groups.setdefault(tuple(outcomes.failed.get(row, ("nan", NOT_FINITE))), []).append(start + row)
        self._failures += [Failures(position, np.array(indices), *reason) for reason, indices in groups.items()]

    def trace(self, leaders_only: bool) -> Trace:
        """With `leaders_only`, a contender is dropped if an earlier one, from any of these islands, is as good."""
        width, objectives = self._shape
        scores = np.array(self._scores).reshape(-1, objectives + 1)
        places = np.array(self._places, np.int64).reshape(-1, 2)
        kept = np.lexsort(places.T[::-1])
        if leaders_only:
            improved = np.empty(len(kept), np.int64)
            count = review(scores[kept, :-1].copy(), scores[kept, -1], np.full(2, np.inf), improved)[0]
            kept = kept[improved[:count]]
        genes = np.frombuffer(b"".join([self._genes[row] for row in kept.tolist()])).reshape(-1, width)
        members = Population(genes, scores[kept, :-1], scores[kept, -1])
        contenders = Contenders(places[kept], members, [self._outputs[row] for row in kept.tolist()])
        return Trace(np.array(self.rows, np.float64).reshape(-1, COLUMNS), contenders, self._failures, self.figures)
