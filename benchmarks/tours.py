"""Tours, from POST to result on two warm workers with the default search.

small: TSPLIB files of up to 300 cities, under the default stop. lkh: larger files, timed to the length of one LKH run
(the elkai package). large: random points, against the length that an optimal tour is expected to have.
"""

import argparse
import csv
import json
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import Service, print_table, serve
from islands.applications.tsp import distances
from islands.applications.tsp.files.tsplib import read_tsplib

PARTS = ["small", "lkh", "large"]


def job(text: str, seed: int, **stop: float) -> dict[str, Any]:
    return {"files": {"cities": text}, "problem": {"type": "tsp", "file": "cities"}, "seed": seed, "stop": stop}


def length(result: dict[str, Any]) -> float:
    return result["best"]["objectives"]["length"]


def random_points(cities: int) -> str:
    """In the unit square."""
    return "x,y\n" + "".join(f"{x:.7f},{y:.7f}\n" for x, y in np.random.default_rng(cities).random((cities, 2)))


def run_lkh(text: str) -> dict[str, float]:
    """LKH gets coordinates where elkai takes them, and a matrix otherwise. Its time is processor time."""
    import elkai

    instance = read_tsplib(text)
    if instance.metric.rule == distances.ROUNDED:
        peer = elkai.Coordinates2D(dict(enumerate(instance.metric.table[:, :2].tolist())))
    else:
        peer = elkai.DistanceMatrix(instance.metric.tabulated().table.astype(int).tolist())
    began = time.process_time()
    tour = peer.solve_tsp(runs=1)[:-1]
    return {"seconds": time.process_time() - began, "length": instance.metric.lengths(np.array([tour], float))[0]}


def small(service: Service, case: dict[str, Any], seeds: int) -> dict[str, Any]:
    runs = [service.run(job(case["text"], seed)) for seed in range(seeds)]
    return {
        "File": case["name"],
        "Optimal runs": f"{sum(length(result) == int(case['optimum']) for result, _ in runs)}/{seeds}",
        "Median seconds": median(seconds for _, seconds in runs),
        "Longest": max(seconds for _, seconds in runs),
    }


def against_lkh(service: Service, case: dict[str, Any], lkh: dict[str, float], seeds: int) -> dict[str, Any]:
    stop = {"target": lkh["length"], "seconds": max(10, 2 * lkh["seconds"])}
    runs = [service.run(job(case["text"], seed, **stop)) for seed in range(seeds)]
    times = [seconds if result["stop_reason"] == "target" else np.inf for result, seconds in runs]
    return {
        "File": case["name"],
        "LKH over the optimum": f"{lkh['length'] / int(case['optimum']) - 1:.3%}",
        "Median evaluations to match it": median(result["evaluations"] for result, _ in runs),
        "LKH seconds": lkh["seconds"],
        "Median seconds": median(times),
        "Longest": max(times),
        "Share of LKH's time": median(times) / lkh["seconds"],
    }


def large(service: Service, cities: int) -> dict[str, Any]:
    import psutil

    row: dict[str, Any] = {"Cities": cities}
    for seconds in (5, 10, 20):
        result, _ = service.run(job(random_points(cities), 0, seconds=seconds))
        row[f"Over expected, {seconds} s"] = f"{length(result) / (0.7124 * cities**0.5) - 1:.2%}"
    processes = psutil.Process().children(recursive=True)
    return row | {"Largest process, MB": max(process.memory_info().rss for process in processes) // 2**20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/tsplib"), help="files and their optima.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--files", nargs="+", help="only these, such as pr1002")
    parser.add_argument("--cities", nargs="+", type=int, default=[20_000, 200_000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--lkh-results", type=Path, help="a JSON file: results in it are reused, and new ones added")
    options = parser.parse_args()

    cases = list(csv.DictReader((options.data / "optima.csv").read_text().splitlines()))
    cases = [case for case in cases if not options.files or case["name"] in options.files]
    for case in cases:
        case["text"] = next(options.data.glob(f"{case['name']}.*tsp")).read_text()
    cases.sort(key=lambda case: int(case["cities"]))
    larger = [case for case in cases if int(case["cities"]) >= 400 and "lkh" in options.parts]

    saved = options.lkh_results
    lkh = json.loads(saved.read_text()) if saved and saved.exists() else {}
    for case in larger:
        lkh[case["name"]] = lkh.get(case["name"]) or run_lkh(case["text"])
        if saved:
            saved.write_text(json.dumps(lkh, indent=1))

    with serve(workers=2) as service:
        for cities in (300, 300, 40_000) if "large" in options.parts else (300, 300):
            service.run(job(random_points(cities), 0, generations=100))
        if "small" in options.parts:
            print_table([small(service, case, options.seeds) for case in cases if int(case["cities"]) <= 300])
        if larger:
            print_table([against_lkh(service, case, lkh[case["name"]], options.seeds) for case in larger])
        if "large" in options.parts:
            print_table([large(service, cities) for cities in options.cities])


if __name__ == "__main__":
    main()
