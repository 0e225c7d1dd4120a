"""`auto` and pygmo on the design problems of a Markdown file, and on two problems with equalities."""

import argparse
import math
import re
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import pygmo

import islands
from benchmarks.harness import print_table

DATA = Path(__file__).parents[2] / "shared" / "data" / "constrained.md"
CLOSE = 1e-4


@dataclass
class Case:
    name: str
    job: dict
    best: float


def read_cases(path: Path) -> list[Case]:
    cases = []
    for section in path.read_text().split("\n## ")[1:]:
        name = section.partition("\n")[0]
        bounds, *lines = section.split("```")[1].strip().splitlines()
        variables = {
            variable: {"type": "real", "low": float(low), "high": float(high)}
            for variable, low, high in re.findall(r"(\w+) \[(.*?), (.*?)\]", bounds)
        }
        if stepped := re.search(r"\((.*) multiples of (.*)\)", name):
            for variable in stepped[1].split(", "):
                variables[variable]["step"] = float(stepped[2])
        formulas = dict(line.split(" = ") for line in lines)
        limits = [formulas.pop(key) + " <= 0" for key in list(formulas) if re.fullmatch(r"g\d+", key)]
        job = {"variables": variables, "minimize": formulas.pop("f"), "constraints": limits, "define": formulas}
        cases.append(Case(name, job, float(re.findall(r"Best value: \*\*(.*?)\*\*", section)[0])))
    return cases


def equality_cases() -> list[Case]:
    signed = {"type": "real", "low": -1, "high": 1}
    ten = {"x": {"type": "real", "low": 0, "high": 1, "size": 10}}
    parabola = {"variables": {"x": signed, "y": signed}, "minimize": "x**2 + (y - 1)**2", "constraints": ["y == x**2"]}
    product = {"variables": ten, "minimize": "-1e5 * prod(x)", "constraints": ["sum(x**2) == 1"]}
    return [Case("Nearest point of a parabola", parabola, 0.75), Case("Product on a sphere", product, -1.0)]


def run_islands(case: Case, algorithm: str, evaluations: int, seed: int) -> tuple[float, int]:
    """The relative gap when the run stops, and the evaluations that it took to come close."""
    stop = {"evaluations": evaluations, "target": case.best + CLOSE * abs(case.best)}
    result = islands.run(case.job | {"algorithm": algorithm, "stop": stop, "seed": seed})
    best = result["best"]
    gap = (best["objectives"]["fitness"] - case.best) / abs(case.best) if best["feasible"] else math.inf
    return gap, result["evaluations"]


class PygmoProblem:
    """The same formulas, compiled by Python."""

    def __init__(self, case: Case) -> None:
        job = case.job
        self.variables = job["variables"]
        sides = [re.split(" <= | == ", text) for text in sorted(job["constraints"], key=lambda text: "==" not in text)]
        self.equalities = sum("==" in text for text in job["constraints"])
        self.inequalities = len(sides) - self.equalities
        results = [job["minimize"], *(f"{left} - ({right})" for left, right in sides)]
        lines = [f"{name} = {formula}" for name, formula in job.get("define", {}).items()]
        source = "\n".join([*lines, f"results = [{', '.join(results)}]"]).replace("^", "**")
        self.code = compile(source, case.name, "exec")

    def get_bounds(self) -> list[list[float]]:
        specs = self.variables.values()
        return [[spec[end] for spec in specs for _ in range(spec.get("size", 1))] for end in ("low", "high")]

    def get_nec(self) -> int:
        return self.equalities

    def get_nic(self) -> int:
        return self.inequalities

    def fitness(self, x: np.ndarray) -> list[float]:
        names = {"sqrt": math.sqrt, "pi": math.pi, "prod": math.prod}
        for (name, spec), value in zip(self.variables.items(), x, strict=False):
            step = spec.get("step")
            names[name] = x if "size" in spec else round(value / step) * step if step else value
        exec(self.code, names)
        return names["results"]


def run_pygmo(case: Case, evaluations: int, seed: int) -> float:
    size, problem = 50, pygmo.problem(PygmoProblem(case))
    problem.c_tol = [1e-6] * problem.get_nec() + [0] * problem.get_nic()
    method = pygmo.cstrs_self_adaptive(evaluations // size - 1, pygmo.de(1, ftol=0, xtol=0, seed=seed), seed)
    champion = pygmo.algorithm(method).evolve(pygmo.population(problem, size, seed=seed)).champion_f
    return (champion[0] - case.best) / abs(case.best) if problem.feasibility_f(champion) else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--evaluations", type=int, default=100_000)
    parser.add_argument("--algorithm", default="auto")
    options = parser.parse_args()
    rows = []
    for case in read_cases(options.data) + equality_cases():
        start = time.process_time()
        runs = [run_islands(case, options.algorithm, options.evaluations, seed) for seed in range(options.seeds)]
        gaps, spent = zip(*runs, strict=True)
        row = {
            "Problem": case.name,
            "Within 1e-4": f"{sum(gap <= CLOSE for gap in gaps)}/{len(gaps)}",
            "Median evaluations": f"{median(spent):,.0f}",
            "Most": f"{max(spent):,}",
            "CPU s a run": f"{(time.process_time() - start) / len(gaps):.3f}",
        }
        if options.peer_seeds:
            gaps = [run_pygmo(case, options.evaluations, seed) for seed in range(options.peer_seeds)]
            row["pygmo within 1e-4"] = f"{sum(gap <= CLOSE for gap in gaps)}/{len(gaps)}"
            row["pygmo median gap"] = f"{median(gaps):.1e}"
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
