"""Runs the examples of evolved programs with their job files' own settings, and judges what they find."""

import argparse
import runpy
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import islands
from benchmarks.harness import print_table
from islands.io.jobfile import load_job

EXAMPLES = Path(__file__).parents[1] / "examples"


def balanced_starts(best: dict[str, Any]) -> int:
    pole = runpy.run_path(str(EXAMPLES / "pole-balancing/pole.py"))
    network = {name: np.array([value]) for name, value in best["variables"].items()}
    unseen = pole["starts"](100, seed=1)
    return sum(int(pole["balance"](**network, initial=start[None], steps=1000)["steps"][0] == 1000) for start in unseen)


def winning_moves(best: dict[str, Any]) -> int:
    """Perfect play leaves a multiple of four sticks."""
    takes = enumerate(best["variables"]["take"], start=1)
    return sum(min(take, pile) == pile % 4 for pile, take in takes)


# The job file, what is counted, how, and the count to reach.
CASES: dict[str, tuple[str, str, Callable[[dict[str, Any]], int], int]] = {
    "multiplexer": ("multiplexer/job.toml", "right cases, of 64", lambda best: best["outputs"]["correct"], 64),
    "pole": ("pole-balancing/job.toml", "unseen starts kept up for 1,000 steps, of 100", balanced_starts, 100),
    "ant-machine": ("ant/job.toml", "pellets, of 80", lambda best: best["outputs"]["eaten"], 72),
    "ant-tree": ("ant/tree.toml", "pellets, of 80", lambda best: best["outputs"]["eaten"], 72),
    "nim": ("nim/job.toml", "winning moves, of 15", winning_moves, 13),
}


def measure(case: str, seeds: int) -> dict[str, Any]:
    path, counted, judge, goal = CASES[case]
    job, files = load_job(EXAMPLES / path)
    job["files"] = {name: file.read_text() for name, file in files.items()}
    results = [islands.run(job | {"seed": job["seed"] + n}) for n in range(seeds)]
    counts = [judge(result["best"]) for result in results]
    return {
        "Example": path,
        "Counted": counted,
        "Goal": goal,
        "By seed": ", ".join(map(str, counts)),
        "Median evaluations": round(median(result["evaluations"] for result in results)),
        "Median seconds": median(result["seconds"] for result in results),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the job file's own, and those after it")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    print_table([measure(case, options.seeds) for case in options.cases])


if __name__ == "__main__":
    main()
