"""Runs the kernels on one sample, in one workspace."""

import math
from dataclasses import dataclass

import numpy as np

from islands.applications.regression.formula.tree import KIND, NUMBER, TERM, size_of
from islands.applications.regression.numeric.evaluate import INNER, JACOBIAN, PLANES, forward
from islands.applications.regression.numeric.fit import choose_slots, fit, linearise, mean_leverage
from islands.applications.regression.numeric.intervals import bounds
from islands.applications.regression.numeric.prune import ODD_EXPONENT, prune, shorten
from islands.applications.regression.numeric.sample import Sample
from islands.core.arrays import Bools, Floats
from islands.core.serialization import stored

_EXACT = 1e-10  # of the target's variance: a formula this close is taken for the law behind the data


@stored("regression-fitted")
@dataclass(slots=True)
class Fitted:
    nodes: Floats
    size: int
    odd_exponents: int
    error: float  # mean squared
    loss: float  # mean squared, with each row left out in turn, and raised by the doubt about rows nearby
    scored: bool = False

    def cost(self, price: float) -> float:
        """What selection minimises, at this price for a unit of size."""
        return math.log(self.loss) + price * (self.size + ODD_EXPONENT * self.odd_exponents)


class Fitter:
    """`pruned` and `shortened` act on the formula last fitted."""

    def __init__(self, sample: Sample, capacity: int, any_power: bool) -> None:
        self.sample, self.capacity, self._any_power = sample, capacity, any_power
        self.rows = len(sample.target)
        self.work = np.empty((PLANES, capacity, self.rows))
        self._probe_work = np.empty((PLANES, capacity, sample.probes.shape[2]))
        self.residual = np.empty(self.rows)
        self._all, self._none = np.ones(capacity, np.bool_), np.zeros(capacity, np.bool_)

    def values(self, nodes: Floats) -> Floats:
        """A view that the next call overwrites."""
        forward(nodes, self._all, self.sample.columns, self.work)
        return self.work[INNER, 0]

    def is_bounded(self, nodes: Floats) -> bool:
        return bounds(nodes, self.sample.box)[1] < math.inf

    def fit(self, nodes: Floats, thawed: Bools | None, steps: int, tolerance: float = 1e-3) -> Fitted | None:
        """Fits `nodes` in place, and leaves the workspace linearised there. None when a value is not finite."""
        sample, work = self.sample, self.work
        self.values(nodes)
        slots = choose_slots(nodes, self._none if thawed is None else thawed, self._any_power, sample.columns, work)
        error = fit(nodes, slots, steps, tolerance, sample.columns, sample.target, work) / self.rows
        if not error < math.inf:
            return None
        loss, self._inverse = linearise(nodes, slots, self._all, sample.columns, sample.target, self.residual, work)
        loss *= 1 + mean_leverage(nodes, slots, self._all, self._inverse, sample.probes, self._probe_work)
        if not loss < math.inf:
            return None
        if len(self._inverse) >= self.rows:  # it can pass through any rows, so fitting these shows nothing
            loss += 1e3 * sample.variance
        self._slots = slots
        odd = int(np.count_nonzero(nodes[nodes[:, KIND] != TERM, NUMBER] % 0.5))
        self._last = Fitted(nodes, size_of(nodes), odd, max(error, sample.floor), max(loss, sample.floor))
        return self._last

    @property
    def basis(self) -> Floats:
        return self.work[JACOBIAN, : len(self._inverse)]

    def is_exact(self, fitted: Fitted) -> bool:
        return fitted.loss <= max(_EXACT * self.sample.variance, self.sample.floor)

    def is_sane(self, fitted: Fitted) -> bool:
        """Interval arithmetic is cautious, and inputs may never visit a corner of their box: a law overrules it."""
        return self.is_bounded(fitted.nodes) or self.is_exact(fitted)

    def pruned(self, price: float, max_size: int) -> Floats | None:
        """A copy in which needless parts have the number zero, or None when every part earns its place."""
        nodes = self._last.nodes.copy()
        changed = prune(nodes, self._slots, self._inverse, self._last.error * self.rows, price, max_size)
        return nodes if changed else None

    def shortened(self) -> Floats:
        """A copy with short numbers, unless that spoils the fit."""
        last = self._last
        allowance = last.error * (9.0 if self.is_exact(last) else min(0.05, 1e-4 * self.rows))
        for share in (1.0, 1e-2, 1e-5):
            nodes = last.nodes.copy()
            shorten(nodes, self._slots, self._inverse.copy(), share * allowance)
            with np.errstate(all="ignore"):
                error = np.square(self.values(nodes) - self.sample.target).mean()
            close = error <= last.error + allowance * len(self._inverse) / self.rows
            if close and nodes[:, NUMBER].all() and (self.is_bounded(nodes) or self.is_exact(last)):
                return nodes
        return last.nodes
