"""`auto` on QAPLIB, knapsack and job-shop files, and on drawn problems, beside `ga` and optionally pymoo's GA."""

import argparse
import math
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import islands
from benchmarks import combinatorial_problems
from benchmarks.combinatorial_problems import Case
from benchmarks.harness import print_table
from islands.engine.plan import Plan
from islands.evaluators.outcomes import Outcomes

PUBLIC = [
    *("nug12", "chr12a", "had20", "nug20", "tai20a", "bur26a"),
    *(f"knapPI_{kind}_{items}_1000_1" for items in (100, 200) for kind in (1, 2, 3)),
    *("ft06", "la01", "la16"),
]
DRAWN = ["tour-100", "flowshop-50", "onemax-3000", "traps-100", "cut-500", "colouring-200", "allocation-100"]


def run_islands(case: Case, evaluations: int, seed: int, algorithm: str) -> float:
    best = islands.run(case.job | {"stop": {"evaluations": evaluations}, "seed": seed, "algorithm": algorithm})["best"]
    return best["objectives"]["fitness"] if best["feasible"] else _worst(case)


def run_pymoo(case: Case, evaluations: int, seed: int, algorithm: str) -> float:
    """Its documented operators for each kind of gene. It gets our own fast scoring, so only the search differs."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
    from pymoo.optimize import minimize

    evaluator = case.job.get("evaluator")
    ours = Plan(case.job | ({"evaluator": evaluator | {"function": "a:b"}} if evaluator else {}), Path()).problem
    if ours.space.kinds == {"choice"}:
        return math.nan

    class Theirs(Problem):
        def _evaluate(self, x: np.ndarray, out: dict[str, Any]) -> None:
            genes, outcomes = np.ascontiguousarray(x, np.float64), None
            if evaluator:
                spans = evaluator["function"](ours.values(genes).astype(np.int64))
                outcomes = Outcomes({"value": spans}, np.zeros(len(x)), {})
            scored = ours.score(genes, outcomes)
            out["F"], out["G"] = scored.objectives, scored.violation

    if ours.space.kinds == {"bit"}:
        method = GA(sampling=BinaryRandomSampling(), crossover=TwoPointCrossover(), mutation=BitflipMutation())
    else:
        method = GA(sampling=PermutationRandomSampling(), crossover=OrderCrossover(), mutation=InversionMutation())
    result = minimize(Theirs(ours.space.width, n_ieq_constr=1), method, ("n_eval", evaluations), seed=seed)
    return _worst(case) if result.F is None else ours.objectives[0].sign * result.F.item(0)


def _worst(case: Case) -> float:
    return -math.inf if "maximize" in case.job else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=PUBLIC + DRAWN, help="files' names, or FAMILY-SIZE")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds qaplib, knapsack and jobshop")
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=["ga"], choices=["ga", "pymoo"], help="pymoo is very slow")
    options = parser.parse_args()
    public = combinatorial_problems.public(options.data) if options.data.is_dir() else {}

    rows = []
    for name in options.problems:
        case = combinatorial_problems.drawn(name, instance=1) if "-" in name else public[name]
        row: dict[str, Any] = {"Problem": name, "Optimum": case.best or ""}
        for method in ["auto", *options.peers]:
            run = run_pymoo if method == "pymoo" else run_islands
            run(case, 300, 0, method)  # loads the kernels
            start = time.process_time()
            value = median(run(case, options.evaluations, seed, method) for seed in range(1, options.seeds + 1))
            gap = f" ({abs(value / case.best - 1):.2%})" if case.best else ""
            row |= {method: f"{value:,.0f}{gap}", f"{method}, s": (time.process_time() - start) / options.seeds}
        if "pymoo" in row:
            row["Times faster"] = row["pymoo, s"] / row["auto, s"]
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
