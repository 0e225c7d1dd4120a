"""Several objectives, beside pymoo's NSGA-II: hypervolume at equal budgets, and processor time for each evaluation."""

import argparse
import sys
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
from pymoo.optimize import minimize

import islands
from benchmarks.front_problems import Case, cases
from benchmarks.harness import print_table
from islands.engine.plan import Plan


class Peer(Problem):
    """Gives pymoo the same scoring kernel, and keeps all that it evaluates, as Islands does for its front."""

    def __init__(self, case: Case) -> None:
        self.problem = Plan(case.job | {"evaluator": None}, Path()).problem
        space = self.problem.space
        self.whole = np.arange(space.width) >= (space.blocks[0].columns.stop if "real" in space.kinds else 0)
        self.seen: list[np.ndarray] = []
        counts = {"n_var": space.width, "n_obj": len(case.reference), "n_ieq_constr": int(self.problem.constrained)}
        super().__init__(xl=space.low, xu=space.high, **counts)

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        genes = x.astype(float)
        scored = self.problem.score(np.where(self.whole, genes.round(), genes), None)
        self.seen.append(scored.objectives[scored.violation == 0])
        out["F"] = scored.objectives
        if self.problem.constrained:
            out["G"] = scored.violation


def volume(points: Any, case: Case) -> float:
    return moocore.hypervolume(points, case.reference) if len(points) else 0.0


def by_pymoo(case: Case, seed: int) -> tuple[float, float, float]:
    """The hypervolume of its answer and of all that it evaluated, and microseconds for each evaluation."""
    peer = Peer(case)
    sampling, crossover, mutation = {
        "bit": (BinaryRandomSampling(), TwoPointCrossover(), BitflipMutation()),
        "permutation": (PermutationRandomSampling(), OrderCrossover(), InversionMutation()),
    }.get(peer.problem.space.blocks[0].kind, (None, None, None))
    operators = {"sampling": sampling, "crossover": crossover, "mutation": mutation} if sampling else {}
    start = process_time()
    result = minimize(peer, NSGA2(**operators), ("n_eval", case.evaluations), seed=seed)
    cost = (process_time() - start) / case.evaluations * 1e6
    return volume([] if result.F is None else result.F, case), volume(np.concatenate(peer.seen), case), cost


def by_islands(case: Case, seed: int, algorithm: str) -> tuple[float, float]:
    start = process_time()
    result = islands.run(case.job | {"algorithm": algorithm, "seed": seed, "stop": {"evaluations": case.evaluations}})
    cost = (process_time() - start) / case.evaluations * 1e6
    return volume([list(point["objectives"].values()) for point in result["front"] if point["feasible"]], case), cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="each also draws its own shifts, rotations and tables")
    parser.add_argument("--only", default="", help="runs the cases whose names hold this text")
    parser.add_argument("--calls", type=int, help="runs each case as a job with an evaluator and this budget")
    options = parser.parse_args()
    rows = []
    for name, first in cases(1).items():
        if options.only in name:
            runs = []
            for algorithm in ("auto", "nsga2"):  # loads the kernels
                by_islands(Case(first.job, first.reference, 300), 0, algorithm)
            for seed in range(1, options.seeds + 1):
                case = cases(seed)[name]
                if options.calls:
                    case = Case(case.job | {"evaluator": lambda **variables: 0.0}, case.reference, options.calls)
                runs.append([*by_islands(case, seed, "auto"), *by_islands(case, seed, "nsga2"), *by_pymoo(case, seed)])
            auto, auto_cost, nsga2, nsga2_cost, answer, seen, cost = map(median, zip(*runs, strict=True))
            volumes = {"auto": auto, "nsga2": nsga2, "pymoo": answer, "pymoo, all seen": seen}
            rows.append(
                {"problem": name, "evaluations": f"{case.evaluations:,}"}
                | {column: f"{value:.3f}" for column, value in volumes.items()}
                | {"pymoo us": f"{cost:.0f}", "auto faster": f"{cost / auto_cost:.1f}"}
                | {"nsga2 faster": f"{cost / nsga2_cost:.1f}"}
            )
            print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main()
