"""The real scheduler, store and algorithms on a fake clock, with more workers than this machine has."""

import argparse
import time

from benchmarks.harness import print_table
from tests.simulation import Cluster, lognormal


def simulate(workers: int, algorithm: str, calls_each: int, repeatable: bool):
    job = {
        "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": 10}},
        "algorithm": algorithm,
        "parallelism": workers,
        "repeatable": repeatable,
        "stop": {"evaluations": calls_each * workers},
        "seed": 1,
    }
    # Calls are short so that checkpoints, which follow the fake clock, come about as often as in earnest.
    with Cluster(workers, lognormal(0.2), machines=-(-workers // 16), step_seconds=0.005) as cluster:
        began = time.process_time()
        result = cluster.run(job, lambda x: ((x - 1) ** 2).sum())
        seconds = time.process_time() - began
    assert result["state"] == "succeeded", result["error"]
    return {
        "Workers": workers,
        "Algorithm": f"`{algorithm}`",
        "Repeatable": "yes" if repeatable else "no",
        "Share of time in calls": cluster.busy_share(),
        "Calls for each second of CPU": result["calls"] / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[64, 1024])
    parser.add_argument("--calls-each", type=int, default=160)
    options = parser.parse_args()
    cases = [("ga", True), ("auto", True), ("auto", False)]
    print_table([simulate(n, name, options.calls_each, fixed) for n in options.workers for name, fixed in cases])


if __name__ == "__main__":
    main()
