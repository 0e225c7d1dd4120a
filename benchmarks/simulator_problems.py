"""Simulators that print six digits. Each takes the array `x`, and each seed is a new start or a new instance."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.problems import get_problem
from scipy.integrate import odeint

NETLIST = Path(__file__).parents[2] / "shared" / "data" / "simulators" / "filter.cir"


@dataclass
class Case:
    name: str
    simulate: Callable[[np.ndarray], dict[str, Any]]
    low: np.ndarray
    high: np.ndarray
    target: float  # a feasible value that counts as solved
    minimize: str = "f"
    constraints: list[str] = field(default_factory=list)
    log: bool = False
    guess: np.ndarray | None = None

    def printed(self, x: np.ndarray) -> dict[str, np.ndarray]:
        with np.errstate(all="ignore"):
            return {name: np.char.mod("%.6g", output).astype(float) for name, output in self.simulate(x).items()}

    @property
    def job(self) -> dict[str, Any]:
        x = {"type": "real", "low": self.low.tolist(), "high": self.high.tolist(), "log": self.log}
        job = {"variables": {"x": x}, "minimize": self.minimize, "constraints": self.constraints, "tolerance": 1e-4}
        return job | {"initial": [] if self.guess is None else [{"x": self.guess.tolist()}]}


def cec2006(seed: int) -> Iterator[Case]:
    """Within 1% of the best known. No feasible point of g20 is known, and hardly any method finds one of g22."""
    for number in sorted(set(range(1, 25)) - {20, 22}):
        problem = get_problem(f"g{number}")
        best = problem.pareto_front().item(0)

        def simulate(x: np.ndarray, problem: Any = problem) -> dict[str, Any]:
            f, g, h = problem.evaluate(x, return_values_of=["F", "G", "H"])
            return {"f": f[0], "g": g, "h": h}

        limits = ["g <= 0"] * (problem.n_ieq_constr > 0) + ["h == 0"] * (problem.n_eq_constr > 0)
        yield Case(f"g{number:02}", simulate, problem.xl, problem.xu, best + 0.01 * abs(best), constraints=limits)


def low_pass_filter(seed: int) -> Iterator[Case]:
    """Four resistors and four capacitors in ngspice, for a corner within 1% of 1 kHz."""

    def simulate(x: np.ndarray) -> dict[str, Any]:
        netlist = NETLIST.read_text()
        for part, size in zip([kind + number for kind in "RC" for number in "1234"], x, strict=True):
            netlist = netlist.replace(f"{{{part}}}", f"{size:.6g}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "filter.cir").write_text(netlist)
            text = subprocess.run(["ngspice", "-b", "filter.cir"], cwd=folder, capture_output=True, text=True).stdout
        return {name: float(size) for name, size in re.findall(r"^(fc|peak|droop|stop) += +(\S+)", text, re.M)}

    low, high = np.repeat([1e3, 1e-9], 4), np.repeat([91e3, 82e-9], 4)
    limits = ["peak <= 0.1", "droop >= -0.5", "stop <= -47"]
    yield Case("filter", simulate, low, high, 0.01, "abs(fc / 1000 - 1)", limits, log=True)


def _concentrations(k: np.ndarray) -> np.ndarray:
    k0, k1, k2, k3, k4, k5, k6, k7 = k.tolist()

    def slopes(amounts: np.ndarray, _: float) -> list[float]:
        a, b, c, d, e = amounts.tolist()
        r0, r1, r2, r3, r4, r5, r6, r7 = (
            k0 * a,
            k1 * a * b,
            k2 * b,
            k3 * c * c,
            k4 * d,
            k5 * b * e / 1e3,
            k6 * c,
            k7 * e,
        )
        return [r4 - r0 - r1, r0 + r1 - r2 - r5, r2 - 2 * r3 - r6 + r7, r3 - r4 + r5, r6 - r7]

    return odeint(slopes, [1, 0.001, 0, 0, 0.05], [0, *np.geomspace(0.05, 2_000, 30)], rtol=1e-8)[1:].ravel()


def _fit(name: str, model: Callable, truth: np.ndarray, seed: int, summed: bool) -> Case:
    """To noisy measurements, from a guess within a factor of 5. It is solved at the true parameters' own score."""
    chance, exact = np.random.default_rng(seed), model(truth)
    measured = exact + 0.003 * chance.standard_normal(len(exact))

    def simulate(x: np.ndarray) -> dict[str, Any]:
        residuals = model(x) - measured
        return {"f": residuals @ residuals} if summed else {"residuals": residuals}

    low, high, floor = np.full(len(truth), 1e-6), np.full(len(truth), 1e4), float(np.square(exact - measured).sum())
    guess = truth * 5 ** chance.uniform(-1, 1, len(truth))
    return Case(name, simulate, low, high, floor, "f" if summed else "sum(residuals**2)", log=True, guess=guess)


def reaction_rates(seed: int, summed: bool = False) -> Iterator[Case]:
    yield _fit("rates", _concentrations, np.array([2e-3, 5, 0.3, 40, 1e-2, 800, 0.07, 1.5e-4]), seed, summed)


def _planted(seed: int, width: int, inequalities: int, equalities: int) -> Case:
    """Curved constraints in unlike units, through a chosen point at which the optimality conditions hold."""
    chance, count = np.random.default_rng([seed, width]), inequalities + equalities
    optimum, warps = chance.uniform(0.1, 0.9, width), chance.uniform(0.02, 1, width)
    scales, units = 6 ** chance.random(width), 10 ** chance.uniform(-2, 3, inequalities)
    normals = chance.standard_normal((count, width)) * np.where(chance.random((count, width)) < 0.6, 1, 0.05)
    bends = 0.6 * chance.standard_normal((count + 1, 3, width)) / np.sqrt(width)
    binding = np.arange(inequalities) < max(1, (width - equalities) * 2 // 3)
    multipliers = np.append(binding * chance.uniform(0.2, 2, inequalities), chance.uniform(-0.3, 0.3, equalities))
    slack = ~binding * chance.uniform(0.1, 1, inequalities)

    def simulate(x: np.ndarray) -> dict[str, Any]:
        z = scales * np.log((x + warps) / (optimum + warps))
        curved = (np.expm1(bends @ z) - bends @ z).sum(axis=1)
        g, h = np.split(normals @ z + curved[1:], [inequalities])
        return {"f": 10 - multipliers @ normals @ z + curved[0] + 0.1 * z @ z, "g": (1 + g - slack) * units, "h": h}

    limits = [f"g <= {units.tolist()}"] + ["h == 0"] * (equalities > 0)
    return Case(f"planted {width}", simulate, np.zeros(width), np.ones(width), 10.01, constraints=limits)


def _failing_edge(seed: int, width: int) -> Case:
    """The optimum lies on the edge of a region in which the simulator fails."""
    chance = np.random.default_rng([seed, width])
    normal, weights = chance.standard_normal(width), chance.uniform(1, 5, width)
    normal /= np.linalg.norm(normal)

    def simulate(x: np.ndarray) -> dict[str, Any]:
        z = x - 0.6 * normal
        return {"f": np.nan if z @ normal + 0.2 * z @ z > 0 else 1 + weights @ z**2 - 2 * normal @ z}

    return Case(f"edge {width}", simulate, np.full(width, -2.0), np.full(width, 2.0), 1.01)


def tuning(seed: int) -> Iterator[Case]:
    """The kinds of problem that the trust regions' numbers were chosen on."""
    for sizes in ((4, 4, 0), (6, 3, 2), (7, 2, 4), (8, 10, 0), (12, 8, 3)):
        yield _planted(seed, *sizes)
    times = np.geomspace(0.01, 100, 30)
    for terms, summed in ((2, True), (3, True), (3, False), (4, False)):

        def decay(x: np.ndarray, terms: int = terms) -> np.ndarray:
            return np.exp(-np.outer(times, x[terms:])) @ x[:terms]

        truth = np.append(np.ones(terms), np.geomspace(0.05, 10, terms))
        yield _fit(f"decays {terms}{' summed' * summed}", decay, truth, seed, summed)
    yield from (_failing_edge(seed, width) for width in (2, 4, 7))
