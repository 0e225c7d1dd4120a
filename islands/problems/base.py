"""The contract between a problem and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from islands.core.arrays import Floats
from islands.core.population import Population, Scored
from islands.evaluators.base import Definition
from islands.evaluators.outcomes import Outcomes
from islands.space import Space
from islands.spec.base import Model


@dataclass(frozen=True)
class Objective:
    name: str
    sign: float  # 1 to minimise, -1 to maximise: the user's value times this is what populations hold


class Problem(ABC):
    """Built from a job at submission, where it raises JobError for a bad one, and again on each worker."""

    space: Space
    objectives: list[Objective]
    constrained = False
    has_evaluator = False  # evaluations are calls of the user's code, and so may be costly
    noisy = False
    match = False  # a candidate is then two individuals side by side, scored with minus the first one's result

    @property
    def allows_target(self) -> bool:
        """Whether `stop.target` has a meaning. It is judged on the first objective."""
        return len(self.objectives) == 1 and not self.match

    @abstractmethod
    def score(self, genes: Floats, outcomes: Outcomes | None) -> Scored:
        """Scores each row as it would be scored alone, bit for bit, in new arrays beside `genes` itself.

        `outcomes` holds the evaluator's replies, if there is an evaluator. A row whose call failed, or whose score is
        not finite, gets infinities. A reply that does not fit the formulas is marked with `outcomes.fail`.
        """

    def predict(self, genes: Floats, outputs: Floats, shapes: dict[str, list[int]]) -> Scored:
        """The scores that these candidates would get if the evaluator gave these outputs, such as a model's.

        `outputs` and `shapes` are laid out as in a `Scored` that has them. Without an evaluator the scores are exact.
        """
        return self.score(genes, None)

    def values(self, genes: Floats) -> Floats:
        """What an evaluator is sent for these candidates."""
        if self.match:
            return self.space.decode(genes.reshape(-1, self.space.width)).reshape(len(genes), -1)
        return self.space.decode(genes)

    def definitions(self) -> Mapping[str, Definition]:
        """The names, other than variables, that a command's fields may have."""
        return {}

    def encode(self, solution: Mapping[str, Any], field: str) -> Floats:
        """The genes of an entry of `initial`."""
        return self.space.encode(solution, field)

    def variables(self, genes: Floats) -> dict[str, Any]:
        """One individual's variables as JSON data."""
        return self.space.show(self.space.decode(genes[None])[0])

    def outputs(self, genes: Floats, evaluated: dict[str, Any]) -> dict[str, Any]:
        """One individual's outputs: those of the evaluator, and any that the problem derives."""
        return evaluated

    def best_of(self, front: Population) -> int:
        """The row of a front to report as `best`: the nearest to the ideal point, with each objective normalised."""
        gaps = front.objectives - front.objectives.min(axis=0)
        spans = gaps.max(axis=0)
        return int(np.square(gaps / np.where(spans > 0, spans, 1)).sum(axis=1).argmin())

    def default_stop(self) -> dict[str, Any]:
        """The `stop` of a job that gives none. It always holds `evaluations`, which is also the default horizon."""
        if self.has_evaluator:
            return {"evaluations": min(max(1_000, 200 * self.space.width), 20_000)}
        return {"evaluations": min(max(20_000, 10_000 * self.space.width), 1_000_000)}

    def picture(self, genes: Floats) -> dict[str, Any] | None:
        """JSON data for drawing one solution, such as the points of a tour."""
        return None


class ReadyMade(Problem):
    Spec: ClassVar[type[Model]]  # the `problem` table, `type` included

    @abstractmethod
    def __init__(self, spec: Any, files: Mapping[str, Path]) -> None:
        """`files` maps each entry of the job's `files` to where it lies. Defaults are filled into `spec` in place."""
