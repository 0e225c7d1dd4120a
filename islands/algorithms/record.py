"""What all the members of a portfolio know."""

from dataclasses import dataclass

from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.core.serialization import stored


@stored("record")
@dataclass(slots=True)
class Record:
    best: Scored  # none or one
    results: Scored  # oldest first, failures included; a long run keeps the best and the latest
    pending: Floats  # the genes that are out, whichever member asked for them
    spent: int = 0  # results so far, kept or not
