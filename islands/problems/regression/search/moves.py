"""Ways to change a formula. Most add a part whose number is zero, so the child starts as good as its parent."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np

from islands.arrays import Floats, Rng
from islands.problems.regression.formula.simplify import simplify
from islands.problems.regression.formula.tree import (
    COS,
    EXP,
    GROUP,
    KIND,
    SIN,
    TERM,
    Factor,
    Sum,
    Term,
    column,
    constant,
    flatten,
    parts,
    raised,
    scaled,
    unflatten,
)
from islands.problems.regression.formula.vocabulary import Vocabulary
from islands.problems.regression.numeric.evaluate import ADJOINT, INNER
from islands.problems.regression.numeric.fitter import Fitter
from islands.problems.regression.numeric.screen import MOST_ATOMS, screen
from islands.problems.regression.search.atoms import Atoms

_PLACES = 4  # screened for one addition
_TRIES = 24  # atoms screened for each factor at a place
_NEARLY_ONE = 1.0001  # an exponent that changes nothing yet, but is fitted
WEIGHTS = dict(grow=30, regrow=20, powers=8, wrap=8, alter=10, cross=8, gather=6, expand=2, drop=5, thaw=3)


class Edit:
    """A formula opened for change: `parts[row]` is the live Term or Factor of `nodes[row]`."""

    def __init__(self, nodes: Floats) -> None:
        self.parts = parts(nodes)
        self.root: Sum = self.parts[0].terms
        kinds = nodes[:, KIND].tolist()
        self.terms = [row for row, kind in enumerate(kinds) if kind == TERM]
        self.factors = [row for row, kind in enumerate(kinds) if kind != TERM and row]
        self.sums = [row for row, kind in enumerate(kinds) if kind < TERM]

    def owner(self, row: int) -> tuple[int, list[Any], int]:
        """The row of a part's parent, the parent's list of children, and the part's place in it."""
        part = self.parts[row]
        for above in range(row - 1, -1, -1):
            parent = self.parts[above]
            children = parent.factors if isinstance(parent, Term) else parent.terms
            for place, child in enumerate(children):
                if child is part:
                    return above, children, place
        raise ArithmeticError("the part has the number zero")

    def replace(self, row: int, others: Sequence[Any]) -> None:
        _, children, place = self.owner(row)
        children[place : place + 1] = others


class Moves:
    def __init__(
        self, fitter: Fitter, vocabulary: Vocabulary, atoms: Atoms, donors: Sequence[Floats], random: Random, rng: Rng
    ) -> None:
        self._fitter, self._vocabulary, self._atoms, self._donors = fitter, vocabulary, atoms, donors
        self._random, self._rng = random, rng
        self._price = 0.0

    def vary(self, parent: Floats, price: float) -> Sum:
        """Raises ArithmeticError when the move leads nowhere."""
        self._price = price
        self.last = self._random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0] if len(parent) > 2 else "grow"
        return getattr(self, "_" + self.last)(parent)

    def _grow(self, nodes: Floats) -> Sum:
        return self._add_best(unflatten(nodes))

    def _regrow(self, nodes: Floats) -> Sum:
        return self._add_best(self._drop(nodes))

    def _add_best(self, terms: Sum) -> Sum:
        """Screens products of atoms at a few places, and makes the most promising addition."""
        fitter, atoms, random = self._fitter, self._atoms, self._random
        nodes = flatten(simplify([*terms, constant(1e-9 * math.sqrt(fitter.sample.variance))]))
        if len(nodes) > fitter.capacity or fitter.fit(nodes, None, 0) is None:
            raise ArithmeticError("nothing can be added to a formula without values")
        edit, costs, chosen = Edit(nodes), atoms.sizes * self._price, np.empty(MOST_ATOMS, np.int64)
        best, finish = -math.inf, None
        for _ in range(random.randint(1, _PLACES)):
            direction, size, insert = self._place(edit)
            gain = screen(
                direction, fitter.basis, fitter.residual, atoms.values, costs, atoms.plain, _TRIES, self._rng, chosen
            )
            if gain - size * self._price > best:
                picked = chosen.tolist()
                picked = picked[: picked.index(-1)] if -1 in picked else picked
                best = gain - size * self._price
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

    def _expand(self, nodes: Floats) -> Sum:
        """Multiplies out a bracket, or moves a factor into one."""
        edit = Edit(nodes)
        brackets = [row for row in edit.factors if edit.parts[row].kind == GROUP]
        if not brackets:
            raise ArithmeticError("there is no bracket")
        row = self._random.choice(brackets)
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

    def _thaw(self, nodes: Floats) -> Sum:
        return unflatten(nodes)


def _is_like(factor: Factor, other: Factor) -> bool:
    return factor[:2] == other[:2] and abs(factor.exponent - other.exponent) < 0.5
