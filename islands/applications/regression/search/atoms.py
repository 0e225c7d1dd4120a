"""Small pieces of formula, with their values, from which additions are built."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from islands.applications.regression.formula.tree import (
    ABS,
    COS,
    EXP,
    GROUP,
    KIND,
    LOG,
    SIN,
    SPAN,
    TANH,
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
    size_of,
)
from islands.applications.regression.formula.vocabulary import Vocabulary
from islands.applications.regression.numeric.fitter import Fitter
from islands.core.arrays import Floats

_MOST_INPUTS = 24  # a wider table shows each generation some of its inputs
_INVENTED = 48
_BORROWED = 24
_LARGEST_BORROWED = 20  # nodes


class Atoms:
    """One generation's stock: first the `plain` ones, which are 1 and each input and its inverse."""

    def __init__(self, fitter: Fitter, vocabulary: Vocabulary, donors: Sequence[Floats], random: Random) -> None:
        self._fitter, self._vocabulary, self._random = fitter, vocabulary, random
        varying = fitter.sample.varying
        self.inputs = random.sample(varying, min(len(varying), _MOST_INPUTS))
        self.products: list[list[Factor]] = []
        self._sizes: list[int] = []
        self.values = np.empty((1 + 3 * len(self.inputs) + _INVENTED + _BORROWED, fitter.rows))
        self._add([])
        for index in self.inputs:
            self._add([column(index)])
            self._add([column(index, -1.0)])
        self.plain = len(self.products)
        for index in self.inputs:
            self._add([column(index, random.choice((2.0, 2.0, -2.0, 0.5, -0.5, 3.0)))])
        for _ in range(_INVENTED if varying else 0):
            self._add(self._invent())
        for _ in range(_BORROWED if donors else 0):
            self._add(self._borrow(random.choice(donors)))
        self.values = self.values[: len(self.products)]
        self.sizes = np.array(self._sizes, np.float64)

    def any(self) -> list[Factor]:
        return self._random.choice(self.products)

    def bend(self, terms: Sum, values: Floats) -> list[Factor]:
        """A random function of a sum, scaled and shifted so that its bend falls among the sum's `values`."""
        random = self._random
        low, high, pivot = float(values.min()), float(values.max()), float(values[random.randrange(len(values))])
        width = high - low
        if not 1e-100 < width < 1e100:
            return []
        kind = random.choice([GROUP, GROUP, *self._vocabulary.kinds])
        if kind == EXP and random.random() < 0.4:
            square = Factor(GROUP, [*terms, constant(-pivot)], 2.0)
            return [Factor(EXP, [Term([square], -((self._spread(1.5, 8) / width) ** 2))])]
        if kind == EXP:
            rate = random.choice((-1, -1, 1)) * self._spread(1, 20) / width
            return [Factor(EXP, scaled([*terms, constant(-(low if rate < 0 else high))], rate))]
        if kind in (SIN, COS, TANH):
            shift = [] if random.random() < 0.4 else [constant(-pivot)]
            return [Factor(kind, scaled([*terms, *shift], self._spread(2, 16) / width))]
        if kind == ABS or (kind == GROUP and random.random() < 0.3):
            return [Factor(kind, [*terms, constant(-pivot)], random.choice((1.0, 2.0)) if kind == GROUP else 1.0)]
        gap = width * self._spread(0.04, 1)
        outside = [*terms, constant(gap - low)] if random.random() < 0.7 else [*scaled(terms, -1), constant(gap + high)]
        return [Factor(kind, outside, 1.0 if kind == LOG else random.choice((-1.0, -1.0, -0.5, 0.5)))]

    def _spread(self, low: float, high: float) -> float:
        return low * math.exp(self._random.random() * math.log(high / low))

    def _invent(self) -> list[Factor]:
        random = self._random
        first, second, third = (random.randrange(self.plain) for _ in range(3))
        shape = random.random()
        if shape < 0.55:
            index = random.choice(self.inputs)
            terms, values = [Term([column(index)])], self._fitter.sample.columns[0, index]
        elif shape < 0.8:
            picked = [first, second, third][: random.choice((2, 2, 3))]
            terms = [Term([factor for atom in picked for factor in self.products[atom]])]
            values = self.values[picked].prod(axis=0)
        else:
            left, right = random.choice(self.inputs), random.choice(self.inputs)
            one, other = self._fitter.sample.columns[0, left], self._fitter.sample.columns[0, right]
            ratio = 1.0 if random.random() < 0.5 else float(np.ptp(one) / (np.ptp(other) or 1.0)) * self._spread(0.3, 3)
            ratio *= random.choice((-1, 1))
            terms, values = [Term([column(left)]), Term([column(right)], ratio)], one + ratio * other
        if random.random() < 0.65:
            return self.bend(terms, values)
        kind = random.choice([GROUP, *self._vocabulary.kinds])
        if kind == GROUP:
            return [Factor(kind, terms, random.choice((2.0, 2.0, -1.0, 0.5)))]
        sign = random.choice((-1, 1)) if kind == EXP else 1
        return [Factor(kind, scaled(terms, sign), 2.0 if kind in (SIN, COS) and random.random() < 0.2 else 1.0)]

    def _borrow(self, donor: Floats) -> list[Factor]:
        row = self._random.randrange(len(donor))
        piece = donor[row : row + int(donor[row, SPAN])]
        if not 1 < len(piece) <= _LARGEST_BORROWED:
            return []
        part = parts(piece)[0]
        factors = part.factors if piece[0, KIND] == TERM else [part]
        return raised(factors, -1.0) if self._random.random() < 0.15 else factors

    def _add(self, factors: list[Factor]) -> None:
        if factors in self.products:
            return
        nodes = flatten([Term(factors)])
        if self._vocabulary.allows(nodes) and self._fitter.is_bounded(nodes):
            self.values[len(self.products)] = self._fitter.values(nodes)
            self.products.append(factors)
            self._sizes.append(size_of(nodes) + 1 if factors else 0)
