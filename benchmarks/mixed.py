"""`auto` against Optuna's default on problems of reals, whole numbers and choices. Each seed is a new instance."""

import argparse
import json
import math
import time
from pathlib import Path
from statistics import median

import optuna

import islands
from benchmarks import mixed_problems
from benchmarks.harness import print_table
from benchmarks.mixed_problems import Case


def run_optuna(case: Case, evaluations: int, seed: int) -> float:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    feasible = [math.inf]

    def objective(trial: optuna.Trial) -> float:
        given = {}
        for name, spec in case.variables.items():
            if spec["type"] == "choice":
                given[name] = trial.suggest_categorical(name, spec["options"])
            else:
                suggest = trial.suggest_float if spec["type"] == "real" else trial.suggest_int
                given[name] = suggest(name, spec["low"], spec["high"], log=spec.get("log", False))
        reply = case.function(**given)
        outputs = reply if isinstance(reply, dict) else {"value": reply}
        for name in case.limited:
            trial.set_constraint(name, outputs[name])
        if all(outputs[name] <= 0 for name in case.limited):
            feasible.append(outputs["value"])
        return outputs["value"]

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, evaluations, catch=ArithmeticError)
    return min(feasible)


def run_islands(case: Case, evaluations: int, seed: int, parallelism: int | None) -> float:
    best = islands.run(case.job(evaluations, seed) | {"parallelism": parallelism})["best"]
    return best["objectives"]["fitness"] if best["feasible"] else math.inf


def timed(run, *arguments) -> list[float]:
    start = time.process_time()
    return [run(*arguments), time.process_time() - start]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(mixed_problems.REPORTED))
    parser.add_argument("--budgets", nargs="+", type=int, default=[200, 2000])
    parser.add_argument("--seeds", type=int, help="by default 9, or 1 for budgets over 500, where Optuna is slow")
    parser.add_argument("--parallelism", type=int, help="for Islands; Optuna always runs one trial at a time")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps Optuna's results between runs")
    options = parser.parse_args()
    cache = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}

    run_islands(mixed_problems.build("fenced", 0), 400, 0, None)  # loads the kernels
    rows = []
    for evaluations in options.budgets:
        seeds = range(1, 1 + (options.seeds or (9 if evaluations <= 500 else 1)))
        for name in options.problems:
            ours, theirs = [], []
            for seed in seeds:
                case, key = mixed_problems.build(name, seed), f"{name} {evaluations} {seed}"
                if key not in cache:
                    cache[key] = timed(run_optuna, case, evaluations, seed)
                theirs.append(cache[key])
                ours.append(timed(run_islands, case, evaluations, seed, options.parallelism))
            (value, seconds), (peer_value, peer_seconds) = (
                map(median, zip(*runs, strict=True)) for runs in (ours, theirs)
            )
            wins = sum(mine[0] < other[0] for mine, other in zip(ours, theirs, strict=True))
            rows.append(
                {
                    "Problem": name,
                    "Evaluations": evaluations,
                    "Islands": f"{value:.4g}",
                    "Optuna": f"{peer_value:.4g}",
                    "Instances won": f"{wins} of {len(seeds)}",
                    "Our ms each": f"{1000 * seconds / evaluations:.2f}",
                    "Times faster": f"{peer_seconds / seconds:.1f}",
                }
            )
            if options.cache:
                options.cache.write_text(json.dumps(cache))
    print_table(rows)


if __name__ == "__main__":
    main()
