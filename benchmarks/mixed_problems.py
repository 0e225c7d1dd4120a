"""Shifted problems for few calls: real, mixed, constrained and with two objectives. No value is below 0.

Settings are tuned on TUNING only; figures are reported on REPORTED. The instance number draws shifts and rotations.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

LETTERS = "abcdefgh"


@dataclass
class Case:
    variables: dict[str, dict[str, Any]]
    function: Callable[..., Any]  # a number, or a table of `value` and the outputs named in `limited`
    limited: list[str] = field(default_factory=list)  # outputs that must be <= 0
    reference: list[float] | None = None  # of the hypervolume, where `other` is a second objective

    def job(self, evaluations: int, seed: int) -> dict[str, Any]:
        return {
            "variables": self.variables,
            "evaluator": {"type": "python", "function": self.function, "retries": 0},
            "minimize": {"value": "value", "other": "other"} if self.reference else "value",
            "constraints": [f"{name} <= 0" for name in self.limited],
            "stop": {"evaluations": evaluations},
            "seed": seed,
        }


def _case(reals: int, wholes: int, options: list[int], function: Callable[..., Any]) -> Case:
    """`function(x, k, c)` gets reals from -5 to 5, whole numbers from -10 to 10, and the positions of the options."""
    variables: dict[str, dict[str, Any]] = {f"x{n}": {"type": "real", "low": -5, "high": 5} for n in range(reals)}
    variables |= {f"k{n}": {"type": "int", "low": -10, "high": 10} for n in range(wholes)}
    variables |= {f"c{n}": {"type": "choice", "options": list(LETTERS[:count])} for n, count in enumerate(options)}

    def call(**given: Any) -> Any:
        x = np.array([given[f"x{n}"] for n in range(reals)])
        k = np.array([given[f"k{n}"] for n in range(wholes)])
        return function(x, k, [LETTERS.index(given[f"c{n}"]) for n in range(len(options))])

    return Case(variables, call)


def _rotation(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def _levels(rng: np.random.Generator, choices: int, options: int) -> np.ndarray:
    """A hidden number for each option, in no order; one option of each choice has 0."""
    levels = rng.uniform(0.4, 2.5, (choices, options)) * rng.choice([-1, 1], (choices, options))
    levels[np.arange(choices), rng.integers(options, size=choices)] = 0
    return levels


def _rosenbrock(z: np.ndarray) -> float:
    return float(np.sum(100 * ((z[:-1] + 1) ** 2 - z[1:] - 1) ** 2 + z[:-1] ** 2))


def _rastrigin(z: np.ndarray) -> float:
    return float(np.sum(z**2 + 3 * (1 - np.cos(2 * np.pi * z))))


def _ackley(z: np.ndarray) -> float:
    return float(20 - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) + np.e - np.exp(np.mean(np.cos(2 * np.pi * z))))


def moving_ellipsoid(rng: np.random.Generator) -> Case:
    """Each option moves the optimum of a rotated ellipsoid, and each pair of options has a price."""
    moves, whole_moves = rng.uniform(-1.8, 1.8, (2, 4, 5)), rng.integers(-3, 4, (2, 4, 3))
    prices = rng.permutation(12).reshape(4, 3) * 1.0
    matrix = 10 ** np.linspace(-0.3, 0.7, 8)[:, None] * _rotation(rng, 8)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
        z = np.append(x - moves[0, c[0]] - moves[1, c[1]], (k - whole_moves[0, c[0]] - whole_moves[1, c[1]]) / 2)
        return float(np.sum((matrix @ z) ** 2) + prices[c[0], c[1]])

    return _case(5, 3, [4, 3], function)


def landscapes(rng: np.random.Generator) -> Case:
    """One choice picks the landscape and its floor, another the rotation; whole numbers drag the reals along."""
    shapes = [lambda z: np.sum(z**2), lambda z: np.sum(np.abs(z)), _rastrigin, _ackley]
    floors, shifts = rng.permutation(4) * 1.5, rng.uniform(-3, 3, (4, 4))
    rotations, tolls = [_rotation(rng, 4) for _ in range(3)], rng.permutation(3) * 0.7
    best, drag = rng.integers(-7, 8, 2), rng.uniform(-0.3, 0.3, (4, 2))

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
        z = rotations[c[1]] @ (x - shifts[c[0]] - drag @ (k - best))
        return float(shapes[c[0]](z) + floors[c[0]] + tolls[c[1]] + 0.2 * np.abs(k - best).sum())

    return _case(4, 2, [4, 3], function)


def chain(rng: np.random.Generator) -> Case:
    """Rosenbrock's valley, whose links are in turn a real, a whole number and an option's hidden level."""
    shift, best, levels = rng.uniform(-3, 3, 4), rng.integers(-6, 7, 3), _levels(rng, 3, 5)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
        z = np.empty(10)
        z[0::3], z[1::3], z[2::3] = (x - shift) / 2.5, (k - best) / 5, levels[range(3), c] / 2.5
        return _rosenbrock(z)

    return _case(4, 3, [5, 5, 5], function)


def training(rng: np.random.Generator) -> Case:
    """Like tuning a network: the best rate depends on the method, batch and depth, and too high a rate crashes."""
    rates, floors = rng.uniform(-4, -2, 4), rng.permutation(4) * 0.03
    depths, tolls = rng.integers(3, 10, 3), rng.permutation(3) * 0.02
    best_decay, best_batch = rng.uniform(-6, -3), rng.uniform(4.5, 8)

    def function(rate: float, decay: float, dropout: float, depth: int, batch: int, method: str, unit: str) -> float:
        m, u = LETTERS.index(method), LETTERS.index(unit)
        excess = np.log10(rate) - rates[m] - 0.15 * (np.log2(batch) - 6) + 0.08 * (depth - 6)
        if excess > 1.2:
            raise FloatingPointError("diverged")
        loss = 1 - np.exp(-0.4 * excess**2) + 0.03 * np.log1p((depth - depths[u]) ** 2)
        loss += 0.02 * (np.log10(decay) - best_decay + 0.5 * excess) ** 2 + (dropout - 0.04 * depth - 0.03 * u) ** 2
        return float(loss + 0.01 * (np.log2(batch) - np.log2(round(2**best_batch))) ** 2 + floors[m] + tolls[u])

    variables: dict[str, dict[str, Any]] = {
        "rate": {"type": "real", "low": 1e-6, "high": 1, "log": True},
        "decay": {"type": "real", "low": 1e-8, "high": 0.1, "log": True},
        "dropout": {"type": "real", "low": 0, "high": 0.8},
        "depth": {"type": "int", "low": 1, "high": 12},
        "batch": {"type": "int", "low": 8, "high": 1024, "log": True},
        "method": {"type": "choice", "options": list("abcd")},
        "unit": {"type": "choice", "options": list("abc")},
    }
    return Case(variables, function)


def girder(rng: np.random.Generator) -> Case:
    """The cheapest girder within limits on stress, sag and buckling. Its least cost is not known."""
    price, strength, stiffness = rng.uniform(0.7, 1.4, (3, 4)) * [[1, 1.6, 2.6, 4], [1, 1.8, 3, 5], [1, 2, 2.5, 4]]
    area, inertia = rng.uniform(0.85, 1.15, (2, 3)) * [[1, 1.4, 1.9], [1, 1.7, 2.4]]

    def function(
        height: float, width: float, wall: float, taper: float, ribs: int, spans: int, metal: str, section: str
    ) -> dict[str, float]:
        m, s, length = LETTERS.index(metal), LETTERS.index(section), 30 / spans
        moment = inertia[s] * wall * height**2 * (height + 3 * width) * (1 - 0.6 * taper**2)
        material = price[m] * area[s] * wall * (height + width) * (1 - 0.4 * taper)
        return {
            "value": 30 * material + 0.4 * ribs * spans * height + 9 * spans,
            "stress": 0.6 * length**2 * height / moment / strength[m] - 1,
            "sag": 0.012 * length**3 / moment / stiffness[m] - 1,
            "buckling": (height / wall) ** 2 / (150 * stiffness[m] * (1 + ribs) * width**0.5) - 1,
        }

    variables: dict[str, dict[str, Any]] = {
        "height": {"type": "real", "low": 0.5, "high": 10},
        "width": {"type": "real", "low": 0.3, "high": 6},
        "wall": {"type": "real", "low": 0.02, "high": 1},
        "taper": {"type": "real", "low": 0, "high": 1},
        "ribs": {"type": "int", "low": 0, "high": 15},
        "spans": {"type": "int", "low": 1, "high": 12},
        "metal": {"type": "choice", "options": list("abcd")},
        "section": {"type": "choice", "options": list("abc")},
    }
    return Case(variables, function, ["stress", "sag", "buckling"])


def _blended(shape: Callable[[np.ndarray], float], reals: int, wholes: int, choices: int) -> Callable[..., Case]:
    """A landscape over a rotation of reals, whole numbers and hidden levels together."""

    def build(rng: np.random.Generator) -> Case:
        shift, best, levels = rng.uniform(-3, 3, reals), rng.integers(-6, 7, wholes), _levels(rng, choices, 5)
        rotation = _rotation(rng, reals + wholes + choices)

        def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
            return shape(rotation @ np.concatenate([x - shift, (k - best) / 2, levels[range(choices), c]]))

        return _case(reals, wholes, [5] * choices, function)

    return build


def valleys(rng: np.random.Generator) -> Case:
    """Eight options, each with a bowl of its own place, width and depth."""
    centres, wholes = rng.uniform(-4, 4, (8, 4)), rng.integers(-8, 9, (8, 2))
    widths, floors, tolls = rng.uniform(0.3, 2, (8, 6)), rng.permutation(8), rng.permutation(3) * 0.5

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
        z = np.append(x - centres[c[0]], (k - wholes[c[0]]) / 2)
        return float(widths[c[0]] @ z**2 + floors[c[0]] + tolls[(c[0] + c[1]) % 3])

    return _case(4, 2, [8, 3], function)


def fenced(rng: np.random.Generator) -> Case:
    """A bowl behind two curved fences that the options move, beside a region that crashes."""
    shift, best, levels = rng.uniform(-2, 2, 5), rng.integers(-5, 6, 2), _levels(rng, 2, 4)
    rotation, prices = _rotation(rng, 7), rng.uniform(0, 3, (4, 4))

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        z = rotation @ np.append(x - shift, (k - best) / 2)
        if z[2] > 0.7:
            raise ArithmeticError("crashed")
        first = 2.5 + 0.4 * levels[0, c[0]] - z[0] + 0.2 * z[3] ** 2
        second = np.exp(0.3 * (z[1] + z[4] + levels[1, c[1]])) - 0.4
        return {"value": float(z @ z + prices[c[0], c[1]]), "first": float(first), "second": float(second)}

    case = _case(5, 2, [4, 4], function)
    case.limited = ["first", "second"]
    return case


def bowl(rng: np.random.Generator) -> Case:
    shift = rng.uniform(-4, 4, 2)
    return _case(2, 0, [], lambda x, k, c: float(np.sum((x - shift) ** 2)))


def wells(rng: np.random.Generator) -> Case:
    """Four Gaussian wells in six variables, as in Hartmann's function, but drawn afresh."""
    centres, widths = rng.uniform(-4, 4, (4, 6)), 10 ** rng.uniform(-2.3, -0.8, (4, 6))
    depths = np.array([1, 1.2, 3, 3.2])
    return _case(6, 0, [], lambda x, k, c: float(depths.sum() - depths @ np.exp(-(widths * (x - centres) ** 2).sum(1))))


def spring(rng: np.random.Generator) -> Case:
    """The lightest coil spring within limits on deflection, shear, surge and size (Arora), with drawn limits."""
    limits = rng.uniform(0.9, 1.1, 4)

    def function(wire: float, coil: float, turns: float) -> dict[str, float]:
        shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2)
        return {
            "value": (turns + 2) * coil * wire**2,
            "deflection": limits[0] - coil**3 * turns / (71785 * wire**4),
            "shear": shear - limits[1],
            "surge": limits[2] - 140.45 * wire / (coil**2 * turns),
            "size": (wire + coil) / 1.5 - limits[3],
        }

    bounds = {"wire": (0.05, 0.2), "coil": (0.25, 1.3), "turns": (2, 15)}
    variables = {name: {"type": "real", "low": low, "high": high} for name, (low, high) in bounds.items()}
    return Case(variables, function, ["deflection", "shear", "surge", "size"])


def _two(case: Case, reference: list[float], *limited: str) -> Case:
    return Case(case.variables, case.function, list(limited), reference)


def two_bowls(rng: np.random.Generator) -> Case:
    """The distances to two points, each in a rotated measure of its own."""
    ends = rng.uniform(-4, 4, (2, 4))
    measures = [np.geomspace(1, 4, 4)[:, None] * _rotation(rng, 4) for _ in ends]
    lengths = [np.linalg.norm(measure @ (ends[0] - ends[1])) for measure in measures]

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        value, other = (float(np.linalg.norm(measures[n] @ (x - ends[n])) / lengths[n]) for n in range(2))
        return {"value": value, "other": other}

    return _two(_case(4, 0, [], function), [1.5, 1.5])


def bent_front(rng: np.random.Generator) -> Case:
    """A concave front, as ZDT2's, whose other variables have shifted optima that depend on a choice."""
    shifts, tolls = rng.uniform(-3, 3, (3, 3)), rng.permutation(3) * 0.15

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        along, away = x[0] / 10 + 0.5, 1 + np.sum((x[1:] - shifts[c[0]]) ** 2) / 20 + tolls[c[0]]
        return {"value": float(along), "other": float(away - along**2 / away)}

    return _two(_case(4, 0, [3], function), [1.1, 2])


def lens(rng: np.random.Generator) -> Case:
    """A slope with ripples, within the overlap of two balls."""
    shift, rotation = rng.uniform(-2, 2, 6), _rotation(rng, 6)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        z = rotation @ (x - shift)
        first, second = z @ z + 3 * z[1] - 8, np.sqrt(z @ z - 3 * z[1] + 3) - 3.2
        return {"value": float(20 + z[0] + 0.3 * np.sin(2 * z[2])), "first": float(first), "second": float(second)}

    case = _case(6, 0, [], function)
    case.limited = ["first", "second"]
    return case


def arc(rng: np.random.Generator) -> Case:
    """A quarter circle, as DTLZ2's front, from which a constraint cuts the middle."""
    shift, rotation = rng.uniform(-3, 3, 5), _rotation(rng, 5)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        angle, radius = (x[0] + 5) * np.pi / 20, 1 + np.abs(rotation @ (x[1:] - shift)).sum() / 10
        value, other = float(radius * np.cos(angle)), float(radius * np.sin(angle))
        return {"value": value, "other": other, "cut": 1.35 - value - other if value > other else -0.1 * other}

    return _two(_case(6, 0, [], function), [2, 2], "cut")


def trade(rng: np.random.Generator) -> Case:
    """A steep valley against a bowl, on very different scales."""
    ends, best = rng.uniform(-3, 3, (2, 3)), rng.integers(-6, 7, 2)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> dict[str, float]:
        value = _rosenbrock((x - ends[0]) / 4) + (k[0] - best[0]) ** 2
        return {"value": float(value), "other": float(np.sum((x - ends[1]) ** 2) + abs(k[0] - best[1])) / 100}

    return _two(_case(3, 1, [], function), [100, 0.5])


def coupled(rng: np.random.Generator) -> Case:
    """Powell's quartic, whose four terms each tie a real to an option's hidden level or a whole number."""
    shift, best, levels = rng.uniform(-3, 3, 4), rng.integers(-6, 7, 2), _levels(rng, 2, 6)

    def function(x: np.ndarray, k: np.ndarray, c: list[int]) -> float:
        a, d = (x - shift).reshape(2, 2)
        b, e = levels[range(2), c], (k - best) / 2
        return float(np.sum((a + 3 * b) ** 2 + 5 * (e - d) ** 2 + (b - 2 * e) ** 4 + 10 * (a - d) ** 4))

    return _case(4, 2, [6, 6], function)


def _named(*builders: Callable[..., Case]) -> dict[str, Callable[..., Case]]:
    return {builder.__name__: builder for builder in builders}


REPORTED = _named(bowl, wells) | {"valley": _blended(lambda z: _rosenbrock(z / 2.5), 4, 0, 0)}
REPORTED |= _named(moving_ellipsoid, landscapes, chain, training, girder, spring, two_bowls, bent_front)
TUNING = _named(valleys, fenced, lens, arc, trade, coupled) | {
    "ackley": _blended(_ackley, 3, 3, 4),
    "rastrigin": _blended(_rastrigin, 3, 2, 2),
    "cigar": _blended(lambda z: float(z**2 @ np.logspace(0, 3, len(z))), 6, 4, 3),
    "wide": _blended(lambda z: float(z**2 @ np.logspace(0, 1, len(z))), 12, 6, 10),
    "canyon": _blended(lambda z: _rosenbrock(z / 2.5), 3, 2, 3),
    "funnel": _blended(_ackley, 5, 0, 0),
    "ripples": _blended(_rastrigin, 3, 0, 0),
    "powers": _blended(lambda z: float(np.sum(np.abs(z) ** np.linspace(2, 5, len(z)))), 8, 0, 0),
    "dimples": _blended(lambda z: float(z @ z / 20 + np.sum(1 - np.cos(z * 1.3))), 4, 0, 0),
}


def build(name: str, instance: int) -> Case:
    return (REPORTED | TUNING)[name](np.random.default_rng([instance, *name.encode()]))
