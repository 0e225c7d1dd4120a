"""Adds the part that promises most. Its coefficient starts at zero, so the child starts as good as its parent."""

import math
from collections.abc import Callable
from random import Random

import numpy as np

from islands.applications.regression.formula.edit import Edit
from islands.applications.regression.formula.simplify import simplify
from islands.applications.regression.formula.tree import (
    EXP,
    GROUP,
    Factor,
    Sum,
    Term,
    column,
    constant,
    flatten,
)
from islands.applications.regression.formula.vocabulary import Vocabulary
from islands.applications.regression.numeric.evaluate import ADJOINT, INNER
from islands.applications.regression.numeric.fitter import Fitter
from islands.applications.regression.numeric.screen import MOST_ATOMS, Offer, screen
from islands.applications.regression.search.atoms import Atoms
from islands.core.arrays import Floats, Rng

_PLACES = 4  # screened for one addition
_TRIES = 24  # atoms screened for each factor at a place
_NEARLY_ONE = 1.0001  # an exponent that changes nothing yet, but is fitted


class Growth:
    def __init__(self, fitter: Fitter, vocabulary: Vocabulary, atoms: Atoms, random: Random, rng: Rng) -> None:
        self._fitter, self._vocabulary, self._atoms, self._random, self._rng = fitter, vocabulary, atoms, random, rng

    def add_best(self, terms: Sum, price: float) -> Sum:
        """Screens products of atoms at a few places, and makes the most promising addition."""
        fitter, atoms, random = self._fitter, self._atoms, self._random
        nodes = flatten(simplify([*terms, constant(1e-9 * math.sqrt(fitter.sample.variance))]))
        if len(nodes) > fitter.capacity or fitter.fit(nodes, None, 0) is None:
            raise ArithmeticError("nothing can be added to a formula without values")
        edit, chosen = Edit(nodes), np.empty(MOST_ATOMS, np.int64)
        offer = Offer(atoms.values, atoms.sizes * price, atoms.plain, _TRIES)
        best, finish = -math.inf, None
        for _ in range(random.randint(1, _PLACES)):
            direction, size, insert = self._place(edit)
            gain = screen(direction, fitter.basis, fitter.residual, offer, self._rng, chosen)
            if gain - size * price > best:
                picked = chosen.tolist()
                picked = picked[: picked.index(-1)] if -1 in picked else picked
                best = gain - size * price
                finish = insert, [factor for atom in picked for factor in atoms.products[atom]]
        if finish is not None:
            finish[0](Term(finish[1], 0.0))
        return edit.root

    def _place(self, edit: Edit) -> tuple[Floats, int, Callable[[Term], None]]:
        """A place for a term: how the prediction responds there, the size of the wrapping, and how to put it in."""
        random, work, draw = self._random, self._fitter.work, self._random.random()
        if draw < 0.2 or not edit.factors:
            return work[ADJOINT, 0], 2, edit.root.append
        if draw < 0.45:
            row = random.choice(edit.factors)
            factor = edit.parts[row]
            if factor.kind < 0:
                return work[ADJOINT, row], 2, factor.terms.append
            base = Term([column(factor.kind)])
            return work[ADJOINT, row], 2, lambda new: edit.replace(row, [Factor(GROUP, [base, new], factor.exponent)])
        if draw < 0.55:
            level = edit.root[0].coefficient

            def scale_all(new: Term) -> None:
                edit.root[1:] = [Term([Factor(GROUP, edit.root[1:]), self._near_one(new)])]

            return work[INNER, 0] - level, 4, scale_all
        row = random.choice(edit.terms)
        term, (above, siblings, _) = edit.parts[row], edit.owner(row)
        direction = work[ADJOINT, above] * work[INNER, row]
        if draw < 0.7:
            return direction, 4, lambda new: siblings.append(Term([*term.factors, *new.factors], 0.0))
        return direction, 4, lambda new: term.factors.append(self._near_one(new))

    def _near_one(self, small: Term) -> Factor:
        if EXP in self._vocabulary.kinds and self._random.random() < 0.25:
            return Factor(EXP, [small])
        exponent = self._random.choice((1.0, 1.0, -1.0, -1.0, -0.5, -_NEARLY_ONE))
        return Factor(GROUP, [constant(1.0), small], exponent if self._vocabulary.allows_exponent(exponent) else 1.0)
