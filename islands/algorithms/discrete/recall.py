"""Remembers scores, so that a costly evaluator is sent nothing twice."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Scored
from islands.core.serialization import stored

# Past either of these, the older half is forgotten.
_MOST_CANDIDATES = 2**14
_MOST_NUMBERS = 2**19


@stored("discrete.recall")
@dataclass(slots=True)
class Recall:
    """A score is the violation, the objective and the excesses, as bytes, under the hash of a candidate's values."""

    scores: dict[int, bytes] = field(default_factory=dict)

    def unknown(self, keys: list[int]) -> Ints:
        """The first row with each key that has no score."""
        firsts: dict[int, int] = {}
        for row, key in enumerate(keys):
            if key not in self.scores:
                firsts.setdefault(key, row)
        return np.fromiter(firsts.values(), np.int64, len(firsts))

    def note(self, keys: list[int], scored: Scored) -> None:
        table = np.concatenate((scored.violation[:, None], scored.objectives, scored.excess), axis=1)
        self.scores.update(zip(keys, table.view(f"V{8 * table.shape[1]}").ravel().tolist(), strict=True))

    def look_up(self, keys: list[int], genes: Floats) -> Scored:
        table = np.frombuffer(b"".join([self.scores[key] for key in keys])).reshape(len(keys), -1)
        return Scored(genes, table[:, 1:2].copy(), table[:, 0].copy(), table[:, 2:].copy())

    def widen(self, constraints: int) -> None:
        """Until something has not failed, the number of constraints is not known."""
        self.scores = dict.fromkeys(self.scores, np.full(2 + constraints, np.inf).tobytes())

    def trim(self, constraints: int) -> None:
        if len(self.scores) > min(_MOST_CANDIDATES, _MOST_NUMBERS // (2 + constraints)):
            self.scores = dict(islice(self.scores.items(), len(self.scores) // 2, None))
