"""The simple genetic algorithm (Holland, 1975) as a preset of `ga`, and his inversion, which reorders genes."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from islands.algorithms.base import Algorithm, Context, Settings
from islands.algorithms.evolutionary.breeding import GaSettings, SelectionField, SurvivorsField
from islands.algorithms.evolutionary.ga import Ga
from islands.algorithms.evolutionary.labelled import LabelledGa
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.errors import JobError
from islands.operators.mutation.permutations import invert
from islands.operators.variation import Variation
from islands.problems.base import Problem
from islands.spec.base import Number
from islands.spec.job import Job
from islands.spec.variables import IntSpec, RealSpec

# Both are tuned.
_USUAL_REORDER = 0.1
_FLIPS = 0.1  # in a child, on average: unscaled roulette without elites cannot hold out against many more


class SgaSettings(GaSettings):
    """Holland's simple GA: bit strings, roulette, one-point crossover, bit flip, and children replace all parents."""

    selection: SelectionField = "roulette"
    survivors: SurvivorsField = {"name": "generational", "elites": 0}  # noqa: RUF012
    reorder: Number = Field(
        0.0, ge=0, le=1, description=f"The chance that a child's genes are reordered; true means {_USUAL_REORDER}."
    )

    @field_validator("reorder", mode="before")
    @classmethod
    def _allow_switch(cls, value: Any) -> Any:
        return _USUAL_REORDER * value if isinstance(value, bool) else value


class Sga(Ga):
    """Holland's simple GA: bit strings, roulette, one-point crossover, bit flip, and children replace all parents."""

    Settings: ClassVar[type[Settings]] = SgaSettings

    def __new__(cls, settings: Any, context: Context) -> "Sga":
        # Only reordering needs labels, and `choose` does not see the settings.
        return super().__new__(ReorderingSga if settings.reorder else cls)

    @classmethod
    def prepare(cls, job: Job) -> None:
        tables = job.algorithm if isinstance(job.algorithm, list) else [job.algorithm]
        if any(table.get("name") not in ("sga", "ga") for table in tables):
            return  # the islands share one layout of genes, and the other methods need their numbers plain
        for variable in job.variables.values():
            if isinstance(variable, RealSpec | IntSpec):
                variable.encoding = variable.encoding or "binary"

    @classmethod
    def choose(cls, problem: Problem, horizon: int, parallelism: int | None) -> type[Algorithm]:
        if problem.match:
            raise JobError("algorithm.name", 'sga needs a fitness, and matches give none; use "ga"')
        return cls

    @classmethod
    def vary(cls, settings: Any, problem: Problem) -> Variation:
        flip = {"name": "bit_flip", "rate": _FLIPS / problem.space.width}
        preferred = {"crossover": {"name": "one_point"}, "mutation": flip}
        return Variation(problem.space, settings.crossover, settings.mutation, preferred)


class ReorderingSga(LabelledGa, Sga):
    """The genes stay in the job's order, so their meaning never changes. The labels say which gene lies at each place
    of the string, and only crossover looks at them."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        if self.space.kinds != {"bit"}:
            raise JobError("algorithm.reorder", "needs a bit string: use only bits, and numbers with an encoding")

    def _new_labels(self, residents: Population | None) -> Floats:
        return np.arange(self.space.width, dtype=np.float64)

    def _breed(self, population: Population, parents: Ints, rng: Rng, progress: float) -> Floats:
        length = self.space.width
        ranking = population.ranking()
        fitter = ranking[ranking.argsort()[parents].reshape(-1, 2).min(axis=1)]
        labels = population.genes[fitter.repeat(2), length:]
        places = np.arange(len(parents))[:, None], labels.astype(np.int64)
        strings = population.genes[parents[:, None], places[1]]
        children = np.empty((len(parents), 2 * length))
        children[places] = self.variation.breed(strings, np.arange(len(parents)), rng, progress)
        invert(labels, rng, self.settings.reorder if length > 1 else 0.0, 1)
        children[:, length:] = labels
        return children
