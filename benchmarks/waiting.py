"""What a user waits for beyond the kernels: small jobs, commands, calls into Python, and a second worker."""

import json
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import peak_megabytes, print_table, run_command, serve

REALS = {"x": {"type": "real", "low": -5, "high": 5, "size": 10}}
EIGHT_ISLANDS = {
    "variables": {"x": {"type": "real", "low": -5.12, "high": 5.12, "size": 30}},
    "minimize": "sum(x**2 - 10 * cos(2 * pi * x))",
    "algorithm": "ga",
    "islands": {"count": 8},
    "stop": {"evaluations": 20_000_000},
    "seed": 1,
}


def small_job(number: int):
    formula = f"sum((x - {number / 10})**2 + {number} * sin({number + 1} * x))"
    return {"variables": REALS, "minimize": formula, "stop": {"evaluations": 2_000}}


def trivial_calls(batch: bool, evaluations: int, algorithm: str):
    return {
        "variables": REALS,
        "files": {"model.py": "def f(x): return x[:, 0] - x[:, 1]" if batch else "def f(x): return x[0] - x[1]"},
        "evaluator": {"type": "python", "function": "model:f", "batch": batch},
        "algorithm": algorithm,
        "stop": {"evaluations": evaluations},
    }


def main() -> None:
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.json")
        path.write_text(json.dumps(small_job(50)))
        with serve(1) as service:

            def command(*arguments):
                return median(run_command(*arguments, token=service.token)[1] for _ in range(5))

            service.run(small_job(0))
            seconds = median(service.run(small_job(number))[1] for number in range(1, 22))
            figures["A new formula, 2,000 evaluations, over HTTP (ms)"] = 1000 * seconds
            figures["The same by `islands run --url` (s)"] = command("run", path, "--url", service.url)
            figures["`islands status` (s)"] = command("status", "--url", service.url)
            figures["`islands --help` (s)"] = command("--help")
            for algorithm in ("ga", "auto"):
                for batch, evaluations in ((False, 300_000), (True, 3_000_000)):
                    service.run(trivial_calls(batch, 60_000, algorithm))
                    result, seconds = service.run(trivial_calls(batch, evaluations, algorithm))
                    kind = "`batch` function, candidates" if batch else "function, calls"
                    figures[f"A trivial {kind} a second, `{algorithm}`"] = result["calls"] / seconds
            one = min(service.run(EIGHT_ISLANDS)[1] for _ in range(3))
            figures["Peak memory of the worker (MB)"] = peak_megabytes(service.workers[0])
            figures["Peak memory of the controller (MB)"] = peak_megabytes(service.controller)
        with serve(2) as service:
            two = min(service.run(EIGHT_ISLANDS)[1] for _ in range(3))
            figures["Eight islands: speed on two workers over one"] = one / two
        figures["`islands run` of the small job, with a service of its own (s)"] = median(
            run_command("run", path)[1] for _ in range(3)
        )
    print_table([{"Measure": name, "Figure": value} for name, value in figures.items()])


if __name__ == "__main__":
    main()
