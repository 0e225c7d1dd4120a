"""`auto` beside Optuna's samplers on budgets of 20 to 200 calls. Each seed is a new instance, and lower is better.

A run's figure is its least feasible value; with two objectives, the share of the reference box that it leaves
undominated. The sampler `gp` needs torch, and is slow.
"""

import argparse
import json
import math
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import moocore
import optuna

import islands
from benchmarks import mixed_problems
from benchmarks.harness import print_table
from benchmarks.mixed_problems import Case

SAMPLERS = {"gp": "GPSampler", "tpe": "TPESampler", "random": "RandomSampler"}
TIE = 1e-3  # figures that differ by less than this share are equally good

Calls = list[list[float] | None]  # the objectives of each call; None where it failed or broke a constraint


def call(case: Case, calls: Calls, given: dict[str, Any]) -> dict[str, float]:
    calls.append(None)
    reply = case.function(**given)
    outputs = reply if isinstance(reply, dict) else {"value": reply}
    if all(outputs[name] <= 0 for name in case.limited):
        calls[-1] = objectives(case, outputs)
    return outputs


def objectives(case: Case, outputs: dict[str, float]) -> list[float]:
    return [outputs["value"], outputs["other"]] if case.reference else [outputs["value"]]


def figure(case: Case, calls: Calls) -> float:
    points = [point for point in calls if point]
    if not points:
        return math.inf
    if case.reference:
        return 1 - moocore.hypervolume(points, case.reference) / math.prod(case.reference)
    return min(points)[0]


def suggest(trial: optuna.Trial, name: str, spec: dict[str, Any]) -> Any:
    if spec["type"] == "choice":
        return trial.suggest_categorical(name, spec["options"])
    number = trial.suggest_float if spec["type"] == "real" else trial.suggest_int
    return number(name, spec["low"], spec["high"], log=spec.get("log", False))


def run_optuna(case: Case, budget: int, seed: int, parallelism: int, peer: str) -> Calls:
    """In rounds: each trial is chosen while the earlier ones of its round are still running."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = getattr(optuna.samplers, SAMPLERS[peer])(seed=seed)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * (2 if case.reference else 1))
    calls: Calls = []
    while len(calls) < budget:
        trials = (study.ask() for _ in range(min(parallelism, budget - len(calls))))
        running = [(trial, {n: suggest(trial, n, spec) for n, spec in case.variables.items()}) for trial in trials]
        for trial, given in running:
            try:
                outputs = call(case, calls, given)
            except ArithmeticError:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                continue
            for name in case.limited:
                trial.set_constraint(name, outputs[name])
            study.tell(trial, objectives(case, outputs))
    return calls


def run_islands(case: Case, budget: int, seed: int, parallelism: int) -> Calls:
    calls: Calls = []
    watched = replace(case, function=lambda **given: call(case, calls, given))
    islands.run(watched.job(budget, seed) | {"parallelism": parallelism})
    return calls


class Peers:
    """A sampler does not know its budget, so one run serves all budgets. The runs may be kept in a file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.runs: dict[str, Calls] = json.loads(path.read_text()) if path and path.exists() else {}

    def figure(self, peer: str, name: str, budgets: tuple[int, int], seed: int, parallelism: int) -> float:
        """`budgets` holds the one to judge and the one to run."""
        case, key = mixed_problems.build(name, seed), f"{peer} {name} {seed} {parallelism}"
        if len(self.runs.get(key, ())) < budgets[0]:
            self.runs[key] = run_optuna(case, budgets[1], seed, parallelism, peer)
            if self.path:
                self.path.write_text(json.dumps(self.runs))
        return figure(case, self.runs[key][: budgets[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(mixed_problems.REPORTED))
    parser.add_argument("--budgets", nargs="+", type=int, default=[20, 50, 100, 200])
    parser.add_argument("--parallelism", nargs="+", type=int, default=[1, 8])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--results", type=Path, help="a JSON file that keeps the peers' runs")
    options = parser.parse_args()
    peers, seeds, longest = Peers(options.results), range(1, options.seeds + 1), max(options.budgets)

    run_islands(mixed_problems.build("fenced", 0), 60, 0, 1)  # loads the kernels
    rows = []
    for name, parallelism, budget in product(options.problems, options.parallelism, options.budgets):
        start, cases = time.process_time(), {seed: mixed_problems.build(name, seed) for seed in seeds}
        ours = median(figure(case, run_islands(case, budget, seed, parallelism)) for seed, case in cases.items())
        cost = 1000 * (time.process_time() - start) / budget / len(seeds)
        row = {"Problem": name, "At a time": parallelism, "Calls": budget, "Our ms a call": cost, "auto": ours}
        for peer in options.peers:
            row[peer] = median(peers.figure(peer, name, (budget, longest), seed, parallelism) for seed in seeds)
        rows.append(row)
    print_table(rows)
    for peer in options.peers:
        matched = sum(row["auto"] <= row[peer] * (1 + TIE) for row in rows)
        print(f"At least as good as {peer} in {matched} of {len(rows)}")


if __name__ == "__main__":
    main()
