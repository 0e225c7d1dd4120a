"""What all the members of a portfolio know."""

from dataclasses import dataclass

from islands.core.arrays import Floats
from islands.core.population import Population, Scored
from islands.core.serialization import stored
from islands.kernels.decorators import kernel


@stored("noise")
@dataclass(slots=True)
class Noise:
    """How imprecise the scores are around one point, through rounding or through a solver's tolerance."""

    levels: Floats  # of the objective, and then of each constraint
    value: float  # the objective at that point
    resolution: float  # the share of the ranges below which a step changes some score by less than its noise
    is_exact: bool  # whether there is only the rounding of float64

    def at(self, value: float) -> float:
        """The objective's noise at another value, if it shrinks with the value as rounding to so many digits does."""
        return self.levels.item(0) * (abs(value / self.value) if abs(value) < abs(self.value) else 1)


@stored("record")
@dataclass(slots=True)
class Record:
    """Only the portfolio changes it, apart from the last five fields. Its arrays are replaced, never overwritten."""

    best: Scored  # none or one, and never a failure
    # Oldest first, failures included. A long run keeps the best and the latest, and one whose evaluations are cheap
    # only the last batch.
    results: Scored
    pending: Floats  # the genes that are out, whichever member asked for them
    spent: int = 0  # results so far, kept or not
    least_batch: int = 0  # that is worth a generation's overhead; it grows, since only cheap jobs ever run for long
    guessed: bool = False  # whether the user gave a start
    unpolished: Scored | None = None  # the best of a promising global run; the local search that takes it clears it
    rugged: bool | None = None  # what the landscape probe found, once it has looked
    separable: bool = False
    noise: Noise | None = None
    modelled: bool = False  # whether trust regions descend from the best, so that no other local search need


def standing(population: Population, row: int = 0) -> tuple[float, float]:
    """Orders individuals: the lower is the better."""
    return population.violation.item(row), population.objectives.item(row, 0)


@kernel
def leader(objectives: Floats, violation: Floats) -> int:
    """The first of the best rows."""
    best = 0
    for row in range(1, len(violation)):
        if violation[row] < violation[best] or (
            violation[row] == violation[best] and objectives[row, 0] < objectives[best, 0]
        ):
            best = row
    return best
