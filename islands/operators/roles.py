"""What an operator of each role must offer.

`bind` does all that can be done once, and returns a plain function that does little but call the kernel. Crossovers
and mutations see only their own block's columns, as C-ordered matrices.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population
from islands.operators.registry import Operator
from islands.space import Kind, Variable
from islands.space.layout import STRING_KINDS
from islands.spec.base import Number

Sample = Callable[[int, Rng], Floats]  # count, rng -> genes
Select = Callable[[Population, int, list[float], Rng], Ints]  # population, count, memory, rng -> rows
Cross = Callable[[Floats, Ints, Floats, Rng, float], None]  # genes, parents, children, rng, progress
Mutate = Callable[[Floats, Rng], None]  # children, rng
Survive = Callable[[Population, Population], None]  # population, children


@dataclass(frozen=True)
class Strand:
    """The genes that an operator is bound to: all of one string kind, or one permutation, tree or machine."""

    kind: Kind
    low: Floats
    high: Floats
    variables: list[Variable]

    @property
    def bounds(self) -> Floats:
        """`low` above `high`, as one argument for a kernel."""
        return np.array([self.low, self.high])


class Sampling(Operator):
    role = "sampling"

    @abstractmethod
    def bind(self, strand: Strand) -> Sample:
        """The function makes random valid rows."""


class Selection(Operator):
    role = "selection"

    @abstractmethod
    def bind(self) -> Select:
        """The function picks `count` rows in random order, favouring the feasible, then the least violating.

        `memory` is a list, at first empty, that the island keeps for it from one generation to the next.
        """


class Scaling(Operator):
    role = "scaling"

    @abstractmethod
    def baseline(self, fitness: Floats, memory: list[float]) -> float:
        """What to subtract from each fitness: finite values, at least one, of which greater is better."""


class Variator(Operator):
    kinds: list[Kind] | None = Field(None, min_length=1, description="Limits it to these kinds of gene.")

    def settle(self, kind: Kind, share: float) -> None:
        """Fills in defaults that depend on the job. `share` is the part of a whole individual that one gene of this
        kind makes up, or one permutation, tree or machine."""
        return


class Crossover(Variator):
    role = "crossover"
    positional: ClassVar[bool] = False  # it only exchanges genes, so neighbouring kinds can form one string

    rate: Number = Field(0.9, ge=0, le=1, description="The chance that a pair is crossed rather than cloned.")

    @abstractmethod
    def bind(self, strand: Strand) -> Cross:
        """The function fills rows 2k and 2k + 1 of `children` from rows parents[2k] and parents[2k + 1] of `genes`,
        which it leaves untouched. The count is even, and `progress` runs from 0 to 1 over the horizon."""


class Mutation(Variator):
    role = "mutation"
    usual: ClassVar[float] = 1.0  # mutations of one child, on average, at the default rate

    rate: Number | None = Field(
        None, ge=0, le=1, description="The chance for each gene of a string, or for each permutation, tree or machine."
    )

    def settle(self, kind: Kind, share: float) -> None:
        if self.rate is None:
            self.rate = min(self.usual * share, 0.5 if kind in STRING_KINDS else 1.0)

    @property
    def chance(self) -> float:
        """The rate, once it is settled."""
        assert self.rate is not None
        return self.rate

    @abstractmethod
    def bind(self, strand: Strand) -> Mutate:
        """The function changes `children` in place."""


class Survivors(Operator):
    role = "survivors"

    @abstractmethod
    def counts(self, size: int) -> tuple[int, int]:
        """How many children a generation has, and how many of the best parents may outlive it."""

    @abstractmethod
    def bind(self) -> Survive:
        """The function overwrites some rows of the population with children."""
