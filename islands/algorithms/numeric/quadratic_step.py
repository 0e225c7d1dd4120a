"""The step that minimises a quadratic model, within bounds or under linearised constraints."""

import numpy as np

from islands.core.arrays import Floats

_FIXED_SHARES = 1.0, 0.3, 0.03, 0.0  # of each violation, tried in turn; tuned on benchmarks.constrained


def bounded_step(hessian: Floats, gradient: Floats, least: Floats, most: Floats) -> Floats:
    """Newton's step for the genes that no bound holds back. It may overshoot other bounds: the line search clips."""
    held = ((least >= 0) & (gradient > 0)) | ((most <= 0) & (gradient < 0))
    while held.any():
        free = np.flatnonzero(~held)
        step = np.zeros(len(gradient))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], -gradient[free])
        blocked = ((least >= 0) & (step < 0)) | ((most <= 0) & (step > 0))
        if not blocked.any():
            return step
        held |= blocked
    return np.asarray(np.linalg.solve(hessian, -gradient), np.float64)


def constrained_step(
    hessian: Floats, gradient: Floats, least: Floats, most: Floats, excess: Floats, jacobian: Floats
) -> tuple[Floats, Floats]:
    """The step with `excess + jacobian @ step <= 0`, and the constraints' multipliers.

    Where the linearised constraints contradict each other or the bounds, it fixes only a share of each violation.
    The problem is turned into one of least distance, and that into non-negative least squares (Lawson and Hanson,
    "Solving Least Squares Problems", 1974, chapter 23).
    """
    from scipy.optimize import nnls  # slow to import, and only jobs with constraints need it

    width = len(gradient)
    unwhiten = np.linalg.inv(np.linalg.cholesky(hessian)).T
    newton = -unwhiten @ (gradient @ unwhiten)
    normals = np.vstack([jacobian, np.eye(width), -np.eye(width)])
    whitened = normals @ unwhiten
    lengths = np.linalg.norm(whitened, axis=1)
    lengths[lengths == 0] = np.inf  # no step changes such a constraint
    target = np.append(np.zeros(width), 1.0)
    for share in _FIXED_SHARES:
        room = np.concatenate([-np.where(excess > 0, share * excess, excess), most, -least])
        gaps = (normals @ newton - room) / lengths
        unit = gaps.max()
        if unit <= 0:
            return newton, np.zeros(len(excess))
        system = np.vstack([-whitened.T / lengths, np.maximum(gaps / unit, -1e12)])
        try:
            weights, residual = nnls(system, target, maxiter=10 * len(gaps))
        except (RuntimeError, ValueError):  # it did not converge, or the model has overflowed
            break
        if residual > 1e-6:
            multipliers = weights * unit / residual**2 / lengths
            step = newton - unwhiten @ (multipliers @ whitened)
            # Cancellation has cost digits that the active constraints need, and one correction wins them back.
            active = np.flatnonzero(weights)
            misses = (room[active] - normals[active] @ step) / lengths[active]
            step += unwhiten @ np.linalg.lstsq(whitened[active] / lengths[active, None], misses)[0]
            return step, multipliers[: len(excess)]
    raise np.linalg.LinAlgError("the model has no usable step")
