"""Formulas from data, on two workers, against Operon on two threads: `python -m benchmarks.regression`."""

import argparse
import tempfile
import threading
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.harness import Service, print_table, serve
from benchmarks.regression_cases import Case, feynman, measured, planted
from benchmarks.regression_operon import Answer, run_operon

_SOLVED = 0.999999
_EXACT = 1 - 1e-12


def ours(service: Service, case: Case, seed: int, stop: dict[str, float]) -> Answer:
    result, seconds = service.run(case.job(seed, stop))
    best = result["best"]
    return Answer(case.r2_of(best["variables"]["formula"]), int(best["objectives"]["size"]), seconds)


def summary(answers: list[Answer]) -> str:
    r2, size, seconds = (median(getattr(answer, name) for answer in answers) for name in ("r2", "size", "seconds"))
    return f"{r2:.4f} (size {size:.0f}, {seconds:.1f} s)"


def measured_tables(service: Service, options: argparse.Namespace) -> None:
    rows, seeds = [], range(options.seeds)
    for case in measured(options.data):
        for seconds in options.seconds:
            choices = zip(*(run_operon(case, seed, seconds) for seed in seeds), strict=True)
            theirs = max(choices, key=lambda answers: median(answer.r2 for answer in answers))
            rows.append({"Table": case.name, "Seconds": seconds, "Operon, test R2": summary(list(theirs))})
            for heading, share in (("Islands", 1.0), ("Islands, half the time", 0.5)):
                rows[-1][heading] = summary([ours(service, case, seed, {"seconds": share * seconds}) for seed in seeds])
    print_table(rows)


def laws(service: Service, options: argparse.Namespace) -> None:
    cases, seconds = feynman(options.data)[: options.equations], options.seconds[0]
    solvers: dict[str, Callable[[Case], Answer]] = {
        "Islands": lambda case: ours(service, case, 0, {"seconds": seconds}),
        "Operon": lambda case: max(run_operon(case, 0, seconds), key=lambda answer: answer.r2),
    }
    rows = []
    for name, solve in solvers.items():
        answers = [solve(case) for case in cases]
        rows.append(
            {
                "Feynman equations": name,
                f"Test R2 above {_SOLVED}, of {len(cases)}": sum(answer.r2 > _SOLVED for answer in answers),
                "Median size": median(answer.size for answer in answers),
                "Median seconds": median(answer.seconds for answer in answers),
            }
        )
    print_table(rows)


def million_rows(service: Service, options: argparse.Namespace) -> None:
    case = planted(1_000_000)
    job = case.job(0, {"seconds": 60, "target": 1e-12})
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            processes = [child.as_dict(["memory_info"]) for child in psutil.Process().children(recursive=True)]
            peak.append(max((entry["memory_info"].rss for entry in processes if entry["memory_info"]), default=0))

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        megabytes = Path("data.csv").write_text(job["files"]["data.csv"]) / 1e6
        result, seconds = service.run(job | {"files": ["data.csv"]})
    done.set()
    formula = result["best"]["variables"]["formula"]
    row: dict[str, Any] = {"Planted": case.name, "Found": formula, "Exact": str(case.r2_of(formula) > _EXACT)}
    print_table([row | {"Seconds": seconds, "File, MB": megabytes, "Largest process, MB": max(peak) / 1e6}])


def main() -> None:
    parts = {"tables": measured_tables, "feynman": laws, "million": million_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data/regression")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", nargs="+", type=int, default=[5], help="the first is also the Feynman limit")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--equations", type=int, default=30)
    options = parser.parse_args()
    with serve(workers=2) as service:
        service.run(planted(100).job(0, {"generations": 20}))  # loads the kernels on both workers
        for part in options.parts:
            parts[part](service, options)


if __name__ == "__main__":
    main()
