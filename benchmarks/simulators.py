"""The calls, or the rounds of calls, that `auto` and SciPy need on simulators that print six digits.

`auto` has default settings, and runs on a fake clock. The peers may break a constraint by 1e-6; `auto` may not.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, least_squares, minimize

from benchmarks import simulator_problems as problems
from benchmarks.harness import print_table
from benchmarks.simulator_problems import Case
from islands.core.population import Scored
from islands.evaluators.outcomes import Outcome, Outcomes
from islands.problems.custom import CustomProblem
from islands.spec.base import parse
from islands.spec.job import Job
from tests.simulation import Cluster

PEERS_SLACK = 1e-6


class Suite(NamedTuple):
    cases: Callable[[int], Iterator[Case]]
    calls: int
    workers: int
    rounds: int
    peer: str = "cobyqa"


SUITES = {
    "cec2006": Suite(problems.cec2006, 320, 16, 20),
    "filter": Suite(problems.low_pass_filter, 200, 8, 30),
    "rates": Suite(problems.reaction_rates, 90, 8, 30, "least_squares"),
    "rates-summed": Suite(partial(problems.reaction_rates, summed=True), 600, 16, 64),
    "tuning": Suite(problems.tuning, 320, 16, 30),
}


class Finished(Exception):
    """The budget is spent, or the case is solved."""


class Scorer:
    """Applies a case's formulas, and counts a peer's calls, which it makes in the unit box."""

    def __init__(self, case: Case, budget: int) -> None:
        self.case, self.budget, self.solved_at = case, budget, math.inf
        self.problem = CustomProblem(parse(Job, case.job | {"evaluator": {"type": "python", "function": "m:f"}}), {})
        self._low, self._span = self.problem.space.low, self.problem.space.high - self.problem.space.low
        self._known: dict[bytes, Scored] = {}

    def score(self, outcome: Outcome) -> Scored:
        return self.problem.score(self._low[None], Outcomes.of([outcome]))

    def solves(self, scored: Scored, slack: float = 0.0) -> bool:
        return scored.violation[0] <= slack and scored.objectives[0, 0] <= self.case.target

    def __call__(self, point: np.ndarray) -> Scored:
        if point.tobytes() not in self._known:
            if len(self._known) == self.budget:
                raise Finished
            x = self.problem.values(self._low + self._span * point.clip(0, 1)[None])[0]
            scored = self._known[point.tobytes()] = self.score(Outcome(self.case.printed(x)))
            if self.solves(scored, PEERS_SLACK):
                self.solved_at = len(self._known)
                raise Finished
        return self._known[point.tobytes()]

    def starts(self, seed: int) -> Iterator[np.ndarray]:
        """The guess or else the centre, and then random points."""
        chance, guesses = np.random.default_rng(seed), self.case.job["initial"]
        yield (
            (self.problem.encode(guesses[0], "") - self._low) / self._span if guesses else np.full(len(self._low), 0.5)
        )
        yield from (chance.random(len(self._low)) for _ in count())


def run_auto(case: Case, seed: int, workers: int, rounds: int) -> float:
    """The round in which it was solved."""
    job = case.job | {"parallelism": workers, "seed": seed}
    job["stop"] = {"evaluations": workers * rounds, "target": case.target}
    scorer = Scorer(case, 0)
    with Cluster(workers, seconds=60) as cluster:
        cluster.run(job, case.printed)
        solving = [call.round for call in cluster.calls if scorer.solves(scorer.score(call.outcome))]
    return min((number for number in solving if number <= rounds), default=math.inf)


def run_cobyqa(scorer: Scorer, start: np.ndarray) -> None:
    first = scorer(start)
    if first.violation[0] == math.inf:
        return
    upper = np.delete(np.arange(first.excess.shape[1]), first.equalities + 1)
    is_equality = np.isin(upper, first.equalities)

    def excess(point: np.ndarray) -> np.ndarray:
        scored = scorer(point)
        return scored.excess[0, upper] + 1e-4 * is_equality if scored.violation[0] < math.inf else upper + math.inf

    limits = [NonlinearConstraint(excess, np.where(is_equality, 0, -np.inf), 0)] if len(upper) else []
    options = {"initial_tr_radius": 0.25 if scorer.case.guess is None else 0.05, "final_tr_radius": 1e-7}
    settings: dict[str, Any] = {"method": "COBYQA", "bounds": Bounds(0, 1), "constraints": limits, "options": options}
    minimize(lambda point: scorer(point).objectives[0, 0], start, **settings)


def run_least_squares(scorer: Scorer, start: np.ndarray) -> None:
    """With differences that are long enough for six digits."""
    least_squares(lambda point: scorer(point).outputs[0], start, bounds=(0, 1), diff_step=1e-4)


PEERS = {"cobyqa": run_cobyqa, "least_squares": run_least_squares}


def run_peer(case: Case, seed: int, peer: str, calls: int) -> float:
    scorer = Scorer(case, calls)
    with suppress(Finished):
        for start in scorer.starts(seed):
            PEERS[peer](scorer, start)
    return scorer.solved_at


def measure(suite: Suite, run: Callable[[Case, int], float], seeds: range) -> dict[str, str]:
    began, needs = time.process_time(), {}
    for seed in seeds:
        for case in suite.cases(seed):
            needs.setdefault(case.name, []).append(run(case, seed))
    table = np.array(list(needs.values()))
    solved = (table < math.inf).sum(axis=0)
    return {
        "Solved": f"{median(solved):g} of {len(table)} ({solved.min()} to {solved.max()})",
        "Median need": f"{np.median(table):g}",
        "CPU seconds": f"{time.process_time() - began:.0f}",
        "By case": ", ".join(f"{name} {median(row):g}" for name, row in needs.items()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    methods = ["serial", "parallel", "peer"]
    parser.add_argument("--suites", choices=SUITES, nargs="+", default=list(SUITES))
    parser.add_argument("--methods", choices=methods, nargs="+", default=methods)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # solvers complain of wild parameters
    rows = []
    for name in options.suites:
        suite = SUITES[name]
        _, calls, workers, rounds, peer = suite
        runs = {
            "serial": (f"`auto`, {calls} calls", partial(run_auto, workers=1, rounds=calls)),
            "parallel": (f"`auto`, {rounds} rounds of {workers}", partial(run_auto, workers=workers, rounds=rounds)),
            "peer": (f"{peer}, {calls} calls", partial(run_peer, peer=peer, calls=calls)),
        }
        for label, run in map(runs.get, options.methods):
            rows.append({"Suite": name, "Method": label} | measure(suite, run, range(1, options.seeds + 1)))
    print_table(rows)


if __name__ == "__main__":
    main()
