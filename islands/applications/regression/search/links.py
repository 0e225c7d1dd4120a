"""Views of the target in which a law may be simpler: a product has a sum as its logarithm, a distance as its square."""

from dataclasses import dataclass

import numpy as np

from islands.applications.regression.formula.tree import EXP, GROUP, Factor, Sum, Term
from islands.applications.regression.formula.vocabulary import Vocabulary
from islands.applications.regression.numeric.sample import Sample

_WIDEST = 1e12  # ratio of the target's magnitudes; beyond it a few rows would decide a transformed fit


@dataclass(frozen=True)
class Link:
    """The target is `sign` times a function of the transformed target in `sample`."""

    sample: Sample
    sign: float = 1.0
    kind: int = GROUP
    exponent: float = 1.0

    def undo(self, terms: Sum) -> Sum:
        return [Term([Factor(self.kind, terms, self.exponent)], self.sign)]


def links(sample: Sample, vocabulary: Vocabulary) -> list[Link]:
    """The first is the target itself. The others need it to keep one sign."""
    found = [Link(sample)]
    sign = float(np.sign(sample.target[0]))
    values = sign * sample.target
    if max(values.max() / _WIDEST, 1e-50) < values.min() < 1e50:
        if EXP in vocabulary.kinds:
            found.append(Link(sample.with_target(np.log(values)), sign, EXP))
        for exponent in filter(vocabulary.allows_exponent, (-1.0, 0.5, -0.5)):
            found.append(Link(sample.with_target(values ** (1 / exponent)), sign, GROUP, exponent))
    return found
