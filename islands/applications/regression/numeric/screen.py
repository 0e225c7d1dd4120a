"""Judges many possible additions to a formula without fitting any of them.

Adding c * g at some place changes the prediction, to first order, by c * direction * g. What that can gain, after all
the other numbers adapt, follows from its projection on the basis and the residual that `linearise` leaves, as
in orthogonal least squares (Chen, Billings and Luo, 1989).
"""

from typing import NamedTuple

import numpy as np

from islands.applications.regression.numeric.algebra import dot, multiply, set_product, set_scaled
from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below
from islands.kernels.decorators import kernel

MOST_ATOMS = 4


class Offer(NamedTuple):
    atoms: Floats  # a row of values for each
    costs: Floats
    plain: int  # the first so many are drawn more often
    tries: int  # for each factor


@kernel
def screen(direction: Floats, basis: Floats, residual: Floats, offer: Offer, rng: Rng, chosen: Ints) -> float:
    """Builds g greedily as a product of atoms, whose indices it writes to `chosen`, ending with -1.

    Returns the fall in log(error) less the atoms' costs.
    """
    atoms, costs, plain, tries = offer
    product, trial = np.empty(len(residual)), np.empty(len(residual))
    set_scaled(product, 1.0, direction)
    error, best, spent = dot(residual, residual), -np.inf, 0.0
    for place in range(MOST_ATOMS):
        chosen[place] = -1
        for attempt in range(tries):
            atom = below(rng, plain if attempt % 3 == 0 else len(atoms))
            set_product(trial, product, atoms[atom])
            length, overlap = dot(trial, trial), dot(trial, residual)
            novel = length
            for vector in range(len(basis)):
                novel -= dot(trial, basis[vector]) ** 2
            if novel > 1e-9 * length:
                gain = -np.log(max(1.0 - overlap * overlap / novel / error, 1e-9)) - spent - costs[atom]
                if gain > best:
                    best, chosen[place] = gain, atom
        if chosen[place] < 0:
            break
        multiply(product, atoms[chosen[place]])
        spent += costs[chosen[place]]
    return best
