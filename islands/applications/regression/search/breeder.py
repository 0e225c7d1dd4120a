"""Makes fitted children, and readies formulas for scoring. One is built for each generation."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random

import numpy as np

from islands.applications.regression.formula.simplify import simplify, without_zeros
from islands.applications.regression.formula.tree import (
    KIND,
    NUMBER,
    TERM,
    Sum,
    Term,
    column,
    constant,
    flatten,
    size_of,
    unflatten,
)
from islands.applications.regression.numeric.fitter import Fitted, Fitter
from islands.applications.regression.problem import Regression
from islands.applications.regression.search.atoms import Atoms
from islands.applications.regression.search.links import Link
from islands.applications.regression.search.variation import Variation
from islands.core.arrays import Bools, Floats, Rng
from islands.core.rng import draw, generator

_STEPS = 4
_PRUNINGS = 2


class Breeder:
    def __init__(self, problem: Regression, links: list[Link], rng: Rng) -> None:
        self._problem, self._links, self._rng = problem, links, rng
        self.random, self._generator = Random(int(draw(rng))), generator(rng)
        capacity, any_power = problem.max_nodes + 64, problem.vocabulary.any_power
        self.fitter = self._final = Fitter(problem.search_sample, capacity, any_power)
        if problem.final_sample is not problem.search_sample:
            self._final = Fitter(problem.final_sample, capacity, any_power)

    def stock(self, donors: Sequence[Floats]) -> None:
        """Must come before `children`."""
        vocabulary = self._problem.vocabulary
        self._atoms = Atoms(self.fitter, vocabulary, donors, self.random)
        self._variation = Variation(self.fitter, vocabulary, self._atoms, donors, self.random, self._rng)

    def children(self, parent: Fitted, price: float, link: int = 0) -> list[Fitted]:
        """A varied formula and its prunings: those of them that are sane and within the job's limits."""
        self.fitter.sample = self._links[link].sample
        try:
            terms, thaw = self._variation.vary(parent.nodes, price)
        except ArithmeticError:
            return []
        return self._refine(terms, price, thaw)

    def adopt(self, nodes: Floats, price: float, link: int = 0) -> list[Fitted]:
        """Fits to the target itself a formula from elsewhere, or one found for a transformed target."""
        self.fitter.sample = self._links[0].sample
        return self._refine(self._links[link].undo(unflatten(nodes)), price, 0.0)

    def starts(self, price: float, link: int) -> list[Fitted]:
        """A constant, a plane, or a power law fitted to the logarithm of the target."""
        sample, random = self._links[link].sample, self.random
        self.fitter.sample = sample
        if random.random() < 0.3:
            return self._refine([constant(0.0)], price, 0.0)
        inputs = self._atoms.inputs[: self._problem.max_size // 4 + 1]
        positive = [index for index in inputs if sample.box[index, 0] > 0]
        if not positive or random.random() < 0.25:
            return self._refine([constant(0.0), *(Term([column(index)], 0.0) for index in inputs)], price, 0.0)
        rows = sample.target != 0
        logs = np.column_stack([*sample.columns[1, positive], np.ones(len(rows))])[rows]
        powers = np.linalg.lstsq(logs, np.log(np.abs(sample.target[rows])))[0][:-1]
        if not self._problem.vocabulary.any_power or random.random() < 0.5:
            powers = powers.round()
        allowed = self._problem.vocabulary.allows_exponent
        factors = [column(*pair) for pair in zip(positive, powers.tolist(), strict=True) if allowed(pair[1])]
        return self._refine([Term(factors, 0.0)], price, 0.0)

    def _refine(self, terms: Sum, price: float, thaw: float) -> list[Fitted]:
        """Fits and prunes. `thaw` is the share of round exponents that are fitted too."""
        problem, fitter, found = self._problem, self.fitter, []
        with suppress(ArithmeticError):
            nodes = flatten(simplify(terms))
            thawed: Bools | None = (self._generator.random(len(nodes)) < thaw) | (nodes[:, KIND] == TERM)
            for remaining in range(_PRUNINGS, -1, -1):
                if len(nodes) > fitter.capacity or (fitted := fitter.fit(nodes, thawed, _STEPS)) is None:
                    break
                if fitted.size <= problem.max_size and self._is_valid(fitted, fitter):
                    found.append(fitted)
                pruned = fitter.pruned(price, problem.max_size) if remaining else None
                if pruned is None:
                    break
                nodes, thawed = without_zeros(pruned), None
        return found

    def finish(self, fitted: Fitted) -> Floats:
        """The formula to report: fitted closely, on more rows if the table has them, and with short numbers."""
        self.fitter.sample = self._links[0].sample
        with suppress(ArithmeticError):
            final = self._final.fit(without_zeros(fitted.nodes), None, _STEPS, 1e-5)
            if final is not None and final.error < 2 * fitted.error and self._is_valid(final, self._final):
                nodes = without_zeros(self._final.shortened())
                if size_of(nodes) <= self._problem.max_size and self._problem.vocabulary.allows(nodes):
                    return nodes
        return fitted.nodes

    def _is_valid(self, fitted: Fitted, fitter: Fitter) -> bool:
        nodes = fitted.nodes
        return (
            len(nodes) <= self._problem.max_nodes
            and (len(nodes) <= 2 or bool(nodes[:, NUMBER].all()))
            and fitter.is_sane(fitted)
            and self._problem.vocabulary.allows(nodes)
        )
