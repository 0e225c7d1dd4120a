"""What each member of `auto` earns with one objective: the share of targets that is reached with it and without."""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import ioh
import numpy as np

import islands
from benchmarks import combinatorial_problems, mixed_problems
from benchmarks.bbob import TARGETS
from benchmarks.constrained import DATA, equality_cases, read_cases
from benchmarks.harness import print_table
from islands.algorithms.local.auto import DiscreteAuto
from islands.algorithms.numeric.auto import NumericAuto
from islands.algorithms.portfolio import Portfolio

WIDTH = 10
FIRST_INSTANCE = 101  # as for all tuning
FLYWHEEL, LIGHTEST_FLYWHEEL = Path(__file__).parents[1] / "examples/flywheel/job.toml", 35.38012595
DESIGN_TARGETS = np.logspace(0, -5, 26)  # relative
COUNT_TARGETS, MIXED_TARGETS = np.geomspace(32, 0.5, 7), np.logspace(1, -4, 26)

# A job, its optimum, and the errors to reach.
Cases = Iterator[tuple[dict, float, np.ndarray]]


def bbob(evaluations: int, seed: int) -> Cases:
    for number in range(1, 25):
        problem = ioh.get_problem(number, FIRST_INSTANCE + seed, WIDTH)
        job = {
            "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": WIDTH}},
            "evaluator": {"function": lambda x, problem=problem: problem(x.tolist()), "batch": True},
            "minimize": "value",
            "stop": {"evaluations": evaluations},
        }
        yield job, problem.optimum.y, TARGETS


def designs(evaluations: int, seed: int) -> Cases:
    cases = [(case.job, case.best) for case in read_cases(DATA) + equality_cases()]
    for job, best in [*cases, (tomllib.loads(FLYWHEEL.read_text()), LIGHTEST_FLYWHEEL)]:
        yield job | {"stop": {"evaluations": evaluations}}, best, abs(best) * DESIGN_TARGETS


def bits_and_choices(evaluations: int, seed: int) -> Cases:
    for name in ("traps-100", "onemax-500", "colouring-200"):
        case = combinatorial_problems.drawn(name, FIRST_INSTANCE + seed)
        job = case.job | {"minimize": f"-({case.job['maximize']})", "maximize": None}
        yield job | {"stop": {"evaluations": evaluations}}, -case.best, COUNT_TARGETS


def mixed(evaluations: int, seed: int) -> Cases:
    for name in ("ackley", "rastrigin", "cigar", "wide", "valleys"):
        yield mixed_problems.build(name, FIRST_INSTANCE + seed).job(evaluations, seed), 0.0, MIXED_TARGETS


SUITES = {
    "bbob-1000": (NumericAuto, bbob, 1_000),
    "bbob-50000": (NumericAuto, bbob, 50_000),
    "designs": (NumericAuto, designs, 5_000),
    "discrete": (DiscreteAuto, bits_and_choices, 100_000),
    "mixed": (DiscreteAuto, mixed, 25_000),  # too long for models, which docs/surrogates.md measures
}


def measure(suite: str, seeds: int, left_out: str, seen: dict[str, None]) -> list[float]:
    """The mean share for each seed. Notes the members that the suite's jobs have in `seen`."""
    kind, cases, evaluations = SUITES[suite]
    choose = kind.choose_members

    def choose_others(portfolio: Portfolio) -> list:
        members = choose(portfolio)
        seen.update({type(member.method).__name__: None for member in members})
        return [member for member in members if type(member.method).__name__ != left_out]

    shares: list[list[float]] = [[] for _ in range(seeds)]
    with patch.object(kind, "choose_members", choose_others):
        for seed in range(seeds):
            for number, (job, optimum, targets) in enumerate(cases(evaluations, seed)):
                stop = job["stop"] | {"target": optimum + targets[-1] / 2}
                best = islands.run(job | {"stop": stop, "seed": 100 * seed + number})["best"]
                shares[seed].append(best["feasible"] * np.mean(best["objectives"]["fitness"] - optimum <= targets))
    return np.mean(shares, axis=1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", choices=SUITES, nargs="+", default=list(SUITES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for suite in options.suites:
        seen: dict[str, None] = {}
        shares = {"nothing": measure(suite, options.seeds, "", seen)}
        shares |= {member: measure(suite, options.seeds, member, {}) for member in seen}
        print_table(
            [
                {"Suite": suite, "Without": member, "Mean share": np.mean(each), "Least": min(each), "Most": max(each)}
                for member, each in shares.items()
            ]
        )


if __name__ == "__main__":
    main()
