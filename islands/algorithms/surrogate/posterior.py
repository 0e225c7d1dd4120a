"""What a run's results say about the scores of candidates that have not been tried."""

from typing import NamedTuple

import numpy as np

from islands.algorithms.surrogate.gaussian_process import GaussianProcess, Hyperparameters
from islands.core.arrays import Bools, Floats
from islands.core.population import Scored
from islands.kernels.decorators import kernel
from islands.problems.base import Problem

MOST_COLUMNS = 64  # outputs or constraints that are modelled one by one
HUGE = 1e100
# Tuned on the TUNING problems of benchmarks/mixed_problems.py.
_KNEES = np.array([30.0, 1.0, 0.1, 1.0, 0.1])  # where a scale turns logarithmic, in median gaps from its anchor
_AT_EXTREME = np.array([0, 0, 0, 1, 1], np.bool_)  # whether the anchor is the nearer extreme, or the first row's value
_KNEE_PENALTIES = np.array([0.0, 0.2, 0.4, 0.2, 0.4])  # in log likelihood a row: a needless knee makes a spike
_MOST_KERNELS = 4  # more columns than these share one
_STEP_ROWS = 120  # a fit takes one step of its hyperparameters, and one more for each time that its rows fit in these
_MOST_STEPS = 4


class Warp(NamedTuple):
    """For each column, asinh((value - anchor) / knee), so that a few huge values cannot hide the rest. Beyond the
    least and greatest seen, it goes on in a straight line."""

    anchors: Floats
    knees: Floats
    least: Floats
    greatest: Floats


class Posterior:
    """Models the evaluator's outputs and applies the job's formulas to them (Astudillo and Frazier, 2019), since a
    formula may have a kink or a narrow valley where its inputs have none. Failing that, it models the scores."""

    def __init__(
        self, problem: Problem, results: Scored, units: Floats, unordered: Bools, tuned: list[Hyperparameters]
    ) -> None:
        """`results` did not fail, and the first is the one to resolve most finely. It improves `tuned` in place."""
        self._problem, self._origin, self._units = problem, results.genes[0] * ~unordered, units
        usable = results.outputs.shape[1] <= MOST_COLUMNS and (np.abs(results.outputs) < HUGE).all()
        self._shapes = results.shapes if usable and results.outputs.size else {}
        excess = results.excess if results.excess.shape[1] <= MOST_COLUMNS else results.excess.max(axis=1)[:, None]
        values = results.outputs if self._shapes else np.hstack([results.objectives, excess]).clip(-HUGE, HUGE)
        self._equalities = results.equalities
        self.width = values.shape[1]
        exact = bool(self._shapes) and not problem.noisy  # the mean of noisy counts is no integer
        self._integral = np.flatnonzero((values == values.round()).all(axis=0) & exact)

        # An output that depends on few genes would hide the others from a kernel that it shared.
        groups = np.array_split(values, self.width if self.width <= _MOST_KERNELS else 1, axis=1)
        tuned += [Hyperparameters.prior(len(units)) for _ in groups[len(tuned) :]]
        points = self._points(results.genes)
        fits = [_fit(points, group, unordered, own) for group, own in zip(groups, tuned, strict=False)]
        self._processes, warps = zip(*fits, strict=True)
        self._warp = Warp(*np.hstack(warps))

    def believe(self, pending: Floats) -> None:
        for process in self._processes:
            process.believe(self._points(pending))

    def expect(self, genes: Floats) -> Scored:
        """The scores at the model's means."""
        return self.draw(genes, np.zeros((1, self.width)))[0]

    def draw(self, genes: Floats, normals: Floats) -> tuple[Scored, Floats]:
        """Each candidate's scores under each row of `normals` in turn, and its distance to the nearest known one."""
        points = self._points(genes)
        means, deviations, (nearest, *_) = zip(*(process.predict(points) for process in self._processes), strict=True)
        values = _unwarped(np.concatenate(means, axis=1), np.concatenate(deviations, axis=1), normals, self._warp)
        genes = genes.repeat(len(normals), axis=0)
        if self._shapes:
            if len(self._integral):  # formulas may compare flags and counts, or index by them
                values[:, self._integral] = values[:, self._integral].round()
            return self._problem.predict(genes, values, self._shapes), nearest
        count = len(self._problem.objectives)
        objectives, excess = values[:, :count].copy(), values[:, count:]
        return Scored(genes, objectives, excess.clip(0).sum(axis=1), excess, self._equalities), nearest

    def distance(self, genes: Floats, others: Floats) -> Floats:
        """From each candidate to the nearest of `others`."""
        return self._processes[0].distances(self._points(genes), self._points(others).T.copy()).min(axis=1)

    def _points(self, genes: Floats) -> Floats:
        return (genes - self._origin) / self._units


def _fit(points: Floats, values: Floats, unordered: Bools, tuned: Hyperparameters) -> tuple[GaussianProcess, Warp]:
    for step in range(min(1 + _STEP_ROWS // len(points), _MOST_STEPS)):
        process = GaussianProcess(points, unordered, tuned.logs)
        if step == 0:
            warp, targets = _likeliest_warp(process, values)
        process.fit(targets)
        tuned.climb(process.gradient())
    return process, warp


def _likeliest_warp(process: GaussianProcess, values: Floats) -> tuple[Warp, Floats]:
    """Chooses for each column by the likelihood of the values themselves (Snelson and others, 2004), and warps them."""
    first, low, high = values[0], values.min(axis=0), values.max(axis=0)
    anchors = np.where(_AT_EXTREME[:, None], np.where(first - low <= high - first, low, high), first)
    gaps = values[:, None] - anchors
    knees = _KNEES[:, None] * np.maximum(np.median(np.abs(gaps), axis=0), 1e-6 * (high - low) + 1 / HUGE)
    warped = np.arcsinh(gaps / knees)
    process.fit(warped.reshape(len(values), -1))
    costs = np.log(process.amplitudes).reshape(knees.shape) + np.log(np.hypot(gaps, knees)).mean(axis=0)
    choice, columns = (costs + _KNEE_PENALTIES[:, None]).argmin(axis=0), np.arange(len(first))
    targets = warped[:, choice, columns]
    return Warp(anchors[choice, columns], knees[choice, columns], targets.min(axis=0), targets.max(axis=0)), targets


@kernel
def _unwarped(means: Floats, deviations: Floats, normals: Floats, warp: Warp) -> Floats:
    values = np.empty((len(means) * len(normals), normals.shape[1]))
    for row in range(len(means)):
        for draw in range(len(normals)):
            for column in range(normals.shape[1]):
                target = means[row, column] + deviations[row, column] * normals[draw, column]
                inside = min(max(target, warp.least[column]), warp.greatest[column])
                rising = np.exp(inside)
                gap = (rising - 1 / rising + (rising + 1 / rising) * (target - inside)) / 2
                values[row * len(normals) + draw, column] = warp.anchors[column] + warp.knees[column] * gap
    return values
