"""Ways to change a formula. Each takes the flat form, and raises ArithmeticError when it leads nowhere."""

import math
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from islands.applications.regression.formula.edit import Edit
from islands.applications.regression.formula.tree import (
    COS,
    GROUP,
    LOG,
    SIN,
    Factor,
    Sum,
    Term,
    column,
    constant,
    flatten,
    raised,
    scaled,
    unflatten,
)
from islands.applications.regression.formula.vocabulary import Vocabulary
from islands.applications.regression.numeric.fitter import Fitter
from islands.applications.regression.search.atoms import Atoms
from islands.applications.regression.search.growth import Growth
from islands.core.arrays import Floats, Rng


class Variation:
    def __init__(
        self, fitter: Fitter, vocabulary: Vocabulary, atoms: Atoms, donors: Sequence[Floats], random: Random, rng: Rng
    ) -> None:
        self._fitter, self._vocabulary, self._atoms, self._donors = fitter, vocabulary, atoms, donors
        self._random, self._growth = random, Growth(fitter, vocabulary, atoms, random, rng)

    def vary(self, parent: Floats, price: float) -> tuple[Sum, float]:
        """A child, and the share of its round exponents to fit along with its other numbers."""

        def grow(nodes: Floats) -> Sum:
            return self._growth.add_best(unflatten(nodes), price)

        def regrow(nodes: Floats) -> Sum:
            return self._growth.add_best(self._drop(nodes), price)

        weights: dict[Callable[[Floats], Sum], int] = {
            grow: 30,
            regrow: 20,
            self._alter: 10,
            self._cross: 8,
            self._powers: 7,
            self._gather: 7,
            self._wrap: 5,
            self._snap: 5,
            self._drop: 4,
            self._extract: 4,
            self._expand: 3,
            unflatten: 3,
        }
        move = self._random.choices(list(weights), list(weights.values()))[0] if len(parent) > 2 else grow
        thaw = 0.0 if move == self._snap else self._random.choice((0.0, 0.0, 0.2, 1.0))
        return move(parent), thaw

    def _powers(self, nodes: Floats) -> Sum:
        """Lets a term take any power of the positive inputs."""
        edit, box = Edit(nodes), self._fitter.sample.box
        term = edit.parts[self._random.choice(edit.terms)]
        if self._vocabulary.any_power:
            term.factors.extend(column(index, 0.0) for index in self._atoms.inputs[:10] if box[index, 0] > 0)
        else:
            term.factors.extend(self._atoms.products[self._random.randrange(self._atoms.plain)])
        return edit.root

    def _wrap(self, nodes: Floats) -> Sum:
        """Passes some terms of a sum through a function, scaled to keep their values as nearly as it can."""
        edit, random = Edit(nodes), self._random
        terms = edit.parts[random.choice([0, *edit.sums])].terms
        share = random.choice((0.4, 1.0))
        inside = [term for term in terms if term.factors and random.random() < share]
        values = self._fitter.values(flatten(inside)).copy()
        bent = self._atoms.bend(inside, values)
        nodes = flatten([Term(bent)])
        if not bent or len(nodes) > self._fitter.capacity:
            raise ArithmeticError("there is nothing to bend")
        new = self._fitter.values(nodes)
        centred = new - new.mean()
        slope = float((centred * values).sum()) / float(np.square(centred).sum())
        terms[:] = [term for term in terms if term not in inside]
        terms += [Term(bent, slope), constant(float(values.mean() - slope * new.mean()))]
        return edit.root

    def _alter(self, nodes: Floats) -> Sum:
        edit, random, draw = Edit(nodes), self._random, self._random.random()
        row = random.choice(edit.factors)
        kind, terms, exponent = factor = edit.parts[row]
        if draw < 0.25:
            new = self._atoms.any()
        elif draw < 0.4:
            new = [factor, *self._atoms.any()]
        elif draw < 0.55:
            new = [
                Factor(kind, terms, random.choice((-exponent, exponent + 1, exponent - 1, exponent / 2, exponent * 2)))
            ]
        elif kind >= 0 and draw < 0.8:
            new = [column(random.choice(self._atoms.inputs or [kind]), exponent)]
        elif kind >= 0:
            new = [Factor(random.choice(self._vocabulary.kinds or [GROUP]), [Term([column(kind)])], exponent)]
        elif kind in (SIN, COS) and draw < 0.75:  # the same values, in case the phase can then be dropped
            new = [Factor(SIN + COS - kind, [*terms, constant(math.pi / (2 if kind == COS else -2))], exponent)]
        elif draw < 0.85:
            new = [Factor(kind, scaled(terms, random.choice((0.5, 2.0, -1.0))), exponent)]
        else:
            new = [Factor(random.choice([GROUP, *self._vocabulary.kinds]), terms, exponent)]
        edit.replace(row, new)
        return edit.root

    def _cross(self, nodes: Floats) -> Sum:
        """Adds terms of another formula; pruning then keeps the best of both."""
        share = self._random.choice((0.3, 0.6, 1.0))
        donated = unflatten(self._random.choice(self._donors))
        return unflatten(nodes) + [term for term in donated if self._random.random() < share]

    def _gather(self, nodes: Floats) -> Sum:
        """Takes a factor out of the terms that share it."""
        edit = Edit(nodes)
        for row in self._random.sample(edit.factors, len(edit.factors)):
            _, terms, _ = edit.owner(edit.owner(row)[0])
            factor = edit.parts[row]
            sharing = [term for term in terms if any(_is_like(factor, other) for other in term.factors)]
            if len(sharing) > 1:
                common = [own for own in sharing[0].factors if all(own in term.factors for term in sharing)]
                common = common or [factor]
                rests = [Term([*term.factors, *raised(common, -1.0)], term.coefficient) for term in sharing]
                terms[:] = [term for term in terms if term not in sharing] + [Term([*common, Factor(GROUP, rests)])]
                return edit.root
        raise ArithmeticError("no terms share a factor")

    def _extract(self, nodes: Floats) -> Sum:
        """Moves factors out of a bracket: those of its one term, or one that some term has."""
        edit = Edit(nodes)
        row = self._bracket(edit)
        _, terms, exponent = edit.parts[row]
        moved = self._random.choice([term.factors for term in terms if term.factors])
        if len(terms) > 1 and self._random.random() < 0.6:
            moved = [self._random.choice(moved)]
        rests = [Term([*term.factors, *raised(moved, -1.0)], term.coefficient) for term in terms]
        edit.replace(row, [*raised(moved, exponent), Factor(GROUP, rests, exponent)])
        return edit.root

    def _bracket(self, edit: Edit) -> int:
        brackets = [row for row in edit.factors if edit.parts[row].kind == GROUP]
        if not brackets:
            raise ArithmeticError("there is no bracket")
        return self._random.choice(brackets)

    def _expand(self, nodes: Floats) -> Sum:
        """Multiplies out a bracket, or moves a factor into one."""
        edit = Edit(nodes)
        row = self._bracket(edit)
        bracket, (_, factors, place) = edit.parts[row], edit.owner(row)
        del factors[place]
        moved = [factor for factor in factors if bracket.exponent == 1 or self._random.random() < 0.5]
        factors[:] = [factor for factor in factors if factor not in moved]
        inside = raised(moved, 1 / bracket.exponent)
        terms = [Term([*term.factors, *inside], term.coefficient) for term in bracket.terms]
        factors.append(Factor(GROUP, terms, bracket.exponent))
        return edit.root

    def _drop(self, nodes: Floats) -> Sum:
        """Removes a term, or puts a factor's mean in its place."""
        edit = Edit(nodes)
        row = self._random.randrange(1, len(nodes))
        part = edit.parts[row]
        if isinstance(part, Term) and len(edit.owner(row)[1]) > 1:
            edit.replace(row, [])
        else:
            factors = part.factors if isinstance(part, Term) else [part]
            mean = float(self._fitter.values(flatten([Term(factors)])).mean())
            level = [Factor(GROUP, [constant(mean)])]
            edit.replace(row, [Term(level, part.coefficient)] if isinstance(part, Term) else level)
        return edit.root

    def _snap(self, nodes: Floats) -> Sum:
        """Rounds all the nearly round exponents at once, which pruning cannot do when they prop each other up."""
        edit, reach = Edit(nodes), self._random.choice((0.002, 0.03, 0.25))
        as_logarithm = LOG in self._vocabulary.kinds and self._random.random() < 0.3
        for row in reversed(edit.factors):
            kind, terms, exponent = edit.parts[row]
            nearest = round(2 * exponent) / 2
            if not 0 < abs(exponent - nearest) <= reach:
                continue
            if nearest:
                edit.replace(row, [Factor(kind, terms, nearest)])
            elif as_logarithm:
                logarithm = Term([Factor(LOG, [Term([Factor(kind, terms)])])], exponent)
                edit.replace(row, [Factor(GROUP, [constant(1.0), logarithm])])
            else:
                edit.replace(row, [])
        return edit.root


def _is_like(factor: Factor, other: Factor) -> bool:
    return factor[:2] == other[:2] and abs(factor.exponent - other.exponent) < 0.5
