"""Fits a formula's numbers: Levenberg-Marquardt, with the outermost coefficients solved exactly at every step
(variable projection, Golub and Pereyra 1973). `slots` gives each fitted node its column of the Jacobian, and others -1.
"""

import numpy as np

from islands.applications.regression.formula.tree import ABS, EXP, GROUP, KIND, NUMBER, TERM, after
from islands.applications.regression.numeric.algebra import add_scaled, cholesky, dot, fill, set_scaled, solve
from islands.applications.regression.numeric.evaluate import INNER, JACOBIAN, backward, base_of, forward
from islands.core.arrays import Bools, Floats, Ints
from islands.kernels.decorators import kernel

_FIRST_DAMPING = 1e-4
_MOST_DAMPING = 1e2
_MOST_STEPS = 40


@kernel
def choose_slots(nodes: Floats, thawed: Bools, any_power: bool, columns: Floats, work: Floats) -> Ints:
    """After `forward`. Coefficients of 1 and round exponents stay as they are unless `thawed`."""
    slots = np.empty(len(nodes), np.int64)
    count = 0
    for row in range(len(nodes)):
        slots[row] = 0
    for row in range(len(nodes)):
        kind, number = nodes[row, KIND], nodes[row, NUMBER]
        if kind == TERM:
            free = slots[row] > 0 or (slots[row] == 0 and (thawed[row] or abs(number) != 1.0))
        else:
            free = any_power and row > 0 and kind != EXP and (thawed[row] or number == 0.0 or number % 0.5 != 0.0)
            if free:
                base, negatives = base_of(nodes, row, columns, work), 0
                for n in range(len(base)):
                    negatives += base[n] < 0.0
                free = negatives == 0
            term, unscaled = row + 1, kind in (GROUP, ABS)
            while term < after(nodes, row):
                if row == 0:
                    slots[term] = 1
                elif unscaled and abs(nodes[term, NUMBER]) == 1.0:  # its scale is in the coefficient outside
                    slots[term], unscaled = -1, False
                term = after(nodes, term)
        slots[row] = count if free else -1
        count += free
    return slots


@kernel
def _project(nodes: Floats, terms: Ints, target: Floats, residual: Floats, work: Floats) -> float:
    """Corrects the outermost coefficients, and returns the sum of squared residuals."""
    count = len(terms)
    gram, lower, step, damping = np.empty((count, count)), np.empty((count, count)), np.empty(count), np.empty(count)
    fill(damping, 0.0)
    set_scaled(residual, 1.0, target)
    add_scaled(residual, -1.0, work[INNER, 0])
    for i in range(count):
        step[i] = dot(work[INNER, terms[i]], residual)
        for j in range(i + 1):
            gram[i, j] = dot(work[INNER, terms[i]], work[INNER, terms[j]])
    cholesky(gram, damping, lower)
    solve(lower, step)
    for i in range(count):
        nodes[terms[i], NUMBER] += step[i]
        add_scaled(residual, -step[i], work[INNER, terms[i]])
    return dot(residual, residual)


@kernel
def _gram(jacobian: Floats, count: int) -> Floats:
    gram = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            gram[i, j] = dot(jacobian[i], jacobian[j])
    return gram


@kernel
def fit(
    nodes: Floats, slots: Ints, steps: int, tolerance: float, columns: Floats, target: Floats, work: Floats
) -> float:
    """After `forward`, improves the numbers in place and returns the sum of squared residuals, which may be NaN.

    It ends when a step gains less than the share `tolerance`, or after `steps` steps that each gained little.
    """
    size, count, outer = len(nodes), 0, 0
    terms, linear = np.empty(size, np.int64), np.empty(size, np.bool_)
    stale, wanted = np.empty(size, np.bool_), np.empty(size, np.bool_)
    next_fitted = size
    for row in range(size - 1, -1, -1):
        wanted[row] = next_fitted < after(nodes, row)
        stale[row] = wanted[row] or (slots[row] >= 0 and nodes[row, KIND] != TERM)
        linear[row] = False
        if slots[row] >= 0:
            next_fitted, count = row, count + 1
    row = 1
    while row < size:
        terms[outer], linear[row], outer, row = row, True, outer + 1, after(nodes, row)
    terms = terms[:outer]
    residual, kept = np.empty(len(target)), np.empty(size)
    gradient, step, damping, lower = np.empty(count), np.empty(count), np.empty(count), np.empty((count, count))

    error = _project(nodes, terms, target, residual, work)
    caution, gram, moved = _FIRST_DAMPING, lower, True
    for _ in range(_MOST_STEPS if count > outer else 0):
        if steps <= 0 or not 0.0 < error < np.inf or caution > _MOST_DAMPING:
            break
        if moved:
            backward(nodes, slots, wanted, columns, work)
            gram = _gram(work[JACOBIAN], count)
            for i in range(count):
                gradient[i] = dot(work[JACOBIAN, i], residual)
        for row in range(size):
            if slots[row] >= 0:
                damping[slots[row]] = 0.0 if linear[row] else caution
        cholesky(gram, damping, lower)
        set_scaled(step, 1.0, gradient)
        solve(lower, step)
        if not dot(step, gradient) > tolerance * error:
            if caution < _FIRST_DAMPING * 1e-3 or not moved:
                break
            caution, moved = caution * 1e-4, False  # a narrow valley may hide a gain from a damped step
            continue
        for row in range(size):
            kept[row] = nodes[row, NUMBER]
            if slots[row] >= 0:
                nodes[row, NUMBER] += step[slots[row]]
        forward(nodes, stale, columns, work)
        trial = _project(nodes, terms, target, residual, work)
        steps -= not trial < 0.7 * error
        moved = trial < error
        if moved:
            error, caution = trial, caution * 0.1
        else:
            caution = max(caution * 30.0, 1e-7)
            for row in range(size):
                nodes[row, NUMBER] = kept[row]
    for row in range(1, size if moved else 0):  # only the outermost sum is out of date
        stale[row] = False
    forward(nodes, stale, columns, work)
    return error


@kernel
def linearise(
    nodes: Floats, slots: Ints, wanted: Bools, columns: Floats, target: Floats, residual: Floats, work: Floats
) -> tuple[float, Floats]:
    """After `forward`: the mean squared leave-one-out residual (Allen's PRESS), and the inverse of the Gram matrix.

    Leaves an orthonormal basis in JACOBIAN, and in `residual` the part that no small change of the numbers can fit.
    """
    count = 0
    for row in range(len(nodes)):
        count += slots[row] >= 0
    backward(nodes, slots, wanted, columns, work)
    basis, lower, inverse = work[JACOBIAN], np.empty((count, count)), np.empty((count, count))
    damping, leverage = np.empty(count), np.empty(len(target))
    fill(damping, 0.0)
    cholesky(_gram(basis, count), damping, lower)
    fill(leverage, 0.0)
    for i in range(count):
        fill(inverse[i], 0.0)
        inverse[i, i] = 1.0
        solve(lower, inverse[i])
        vector, scale = basis[i], 1.0 / lower[i, i]
        for j in range(i):
            add_scaled(vector, -lower[i, j], basis[j])
        for n in range(len(vector)):
            vector[n] *= scale
            leverage[n] += vector[n] * vector[n]
    set_scaled(residual, 1.0, target)
    add_scaled(residual, -1.0, work[INNER, 0])
    for n in range(len(leverage)):
        leverage[n] = residual[n] / max(1.0 - leverage[n], 1e-4)
    for i in range(count):
        add_scaled(residual, -dot(basis[i], residual), basis[i])
    return dot(leverage, leverage) / len(leverage), inverse


@kernel
def mean_leverage(nodes: Floats, slots: Ints, every: Bools, inverse: Floats, probes: Floats, work: Floats) -> float:
    """The variance that the fitted numbers give predictions at `probes`, as a share of the noise's variance."""
    forward(nodes, every, probes, work)
    backward(nodes, slots, every, probes, work)
    gram, total = _gram(work[JACOBIAN], len(inverse)), 0.0
    for i in range(len(inverse)):
        for j in range(i + 1):
            total += inverse[i, j] * gram[i, j] * (1.0 if i == j else 2.0)
    return abs(total) / probes.shape[2]
