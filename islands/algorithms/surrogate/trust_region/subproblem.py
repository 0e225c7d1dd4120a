"""The job's formulas applied to the models of its outputs, and the step that is best by them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from islands.algorithms.surrogate.trust_region.geometry import Frame, Walls, lengths
from islands.algorithms.surrogate.trust_region.quadratics import Quadratics
from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.core.serialization import stored

Formulas = Callable[[Floats, Floats], Floats]  # from rows of genes and outputs to rows of `scores`

_DIFFERENCE = 1e-5  # of the radius, for the slopes of the formulas
_FEASIBILITY_FIRST = 100.0  # a step's price of violation, where objective and constraints have slopes near 1
_MOST_ITERATIONS, _TOLERANCE = 30, 1e-8
_WATCHED = 10.0  # a step heeds the constraints within this many of its lengths
_MOST_WATCHED = 50  # the nearest, beside three for each axis
_MOST_PENALTY = 1e6


def scores(scored: Scored) -> Floats:
    """The objective, and then each constraint's excess."""
    return np.concatenate([scored.objectives, scored.excess], axis=1)


@stored("trust-region.merit")
@dataclass(slots=True)
class Merit:
    """The objective plus a penalty on the worst violation, as in COBYLA (Powell, 1994)."""

    slopes: Floats  # of each score over one radius, which makes them comparable
    margins: Floats  # steps aim this far inside each constraint, since it must hold in spite of the model's error
    penalty: float

    def violation(self, scores: Floats) -> Floats:
        return ((scores[:, 1:] + self.margins) / self.slopes[1:]).max(axis=1, initial=0)

    def __call__(self, scores: Floats) -> Floats:
        """In the objective's units."""
        return scores[:, 0] + self.penalty * self.slopes[0] * self.violation(scores)

    def pay_for(self, here: Floats, there: Floats) -> None:
        """Raises the penalty until a step that trades objective for feasibility is a gain."""
        mended = (self.violation(here) - self.violation(there)).item()
        if mended > 0:
            price = 2 * (there[0, 0] - here[0, 0]) / self.slopes[0] / mended
            self.penalty = max(self.penalty, min(float(price), _MOST_PENALTY))


class Composite(NamedTuple):
    """Keeps the kinks and the squares of the formulas out of the models, as POUNDERS (Wild, 2017) and DFO-LS (Cartis
    and others, 2019) do for sums of squares."""

    frame: Frame
    models: Quadratics
    formulas: Formulas

    def at(self, offset: Floats) -> Floats:
        return self.formulas(self.frame.genes(offset[None]), self.models.at(offset)[0][None])[0]

    def slopes(self, offset: Floats) -> Floats:
        """(scores, width), by central differences, which may reach just past the bounds."""
        outputs, gradients = self.models.at(offset)
        genes = self.frame.genes(offset[None]).repeat(2 * len(offset), axis=0)
        nudge = max(_DIFFERENCE, self.frame.least_nudge)
        genes[:, self.frame.axes] += nudge * np.concatenate([self.frame.basis.T, -self.frame.basis.T])
        table = self.formulas(genes, outputs + nudge * np.concatenate([gradients.T, -gradients.T]))
        broken = ~np.isfinite(table[:, 0])
        if broken.any():
            table[broken] = self.at(offset)
        return np.ascontiguousarray((table[: len(offset)] - table[len(offset) :]).T) / (2 * nudge)

    def spread(self, errors: Floats, chance: np.random.Generator) -> Floats:
        """How far errors of this size in the outputs move each score."""
        shaken = self.models.values + errors * chance.choice([-1.0, 1.0], (6, len(errors)))
        table = self.formulas(self.frame.centre[None].repeat(7, axis=0), np.vstack([self.models.values, shaken]))
        return np.nan_to_num(np.abs(table[1:] - table[0]), posinf=0).mean(axis=0)


def best_step(composite: Composite, merit: Merit, walls: Walls, reach: float) -> Floats:
    """The offset of at most this length with the least violation, and then the least objective. The unknowns are the
    offset in units of `reach`, and a slack that bounds every violation."""
    from scipy.optimize import minimize  # slow to import, and formula jobs never need it

    frame, width = composite.frame, len(composite.frame.axes)
    here, scale = composite.at(np.zeros(width)), merit.slopes * reach
    shift = np.concatenate([[-here[0]], merit.margins])
    nearness = ((here + shift) / scale)[1:]
    watched = 1 + np.argsort(-nearness, kind="stable")[: min((nearness > -_WATCHED).sum(), _MOST_WATCHED + 3 * width)]
    slack = nearness.max(initial=0)
    floor = max(slack - _WATCHED, 0.0)  # keeps the slack small however far the constraints are
    rooms, normals = walls.rooms[walls.rooms < reach] / reach, walls.normals[walls.rooms < reach]
    values = _remembering(lambda z: np.minimum((composite.at(reach * z[:-1]) + shift) / scale, 1e30))
    slopes = _remembering(lambda z: composite.slopes(reach * z[:-1]) / merit.slopes[:, None])
    jacobian = np.zeros((len(watched) + len(rooms) + 2, width + 1))
    jacobian[: len(watched), -1] = jacobian[-1, -1] = 1
    jacobian[len(watched) : -2, :-1] = -normals

    def room(z: Floats) -> Floats:
        offset, slack = z[:-1], z[-1]
        own = floor + slack - values(z)[watched]
        return np.concatenate([own, rooms - normals @ offset, [1 - offset @ offset, slack]])

    def room_slopes(z: Floats) -> Floats:
        jacobian[: len(watched), :-1], jacobian[-2, :-1] = -slopes(z)[watched], -2 * z[:-1]
        return jacobian

    found = minimize(
        lambda z: values(z)[0] + _FEASIBILITY_FIRST * z[-1],
        np.append(np.zeros(width), slack - floor),
        jac=lambda z: np.append(slopes(z)[0], _FEASIBILITY_FIRST),
        method="SLSQP",
        constraints={"type": "ineq", "fun": room, "jac": room_slopes},
        options={"maxiter": _MOST_ITERATIONS, "ftol": _TOLERANCE},
    )
    step = frame.offsets(frame.genes(reach * np.nan_to_num(found.x[None, :-1], posinf=0, neginf=0)))
    return step[0] / max(lengths(step)[0] / reach, 1.0)


def _remembering(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """The solver asks for the objective and for the constraints apart, and one run of the formulas gives both."""
    remembered = lru_cache(1)(lambda key: function(np.frombuffer(key)))
    return lambda point: remembered(point.tobytes())
