"""What a user waits for beyond the kernels: small jobs, commands and start-up; and the memory that it takes."""

import json
import os
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.ga import job
from benchmarks.harness import peak_megabytes, print_table, run_command, serve

REALS = {"x": {"type": "real", "low": -5, "high": 5, "size": 10}}


def small_job(number: int):
    formula = f"sum((x - {number / 10})**2 + {number} * sin({number + 1} * x))"
    return {"variables": REALS, "minimize": formula, "stop": {"evaluations": 2_000}}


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
            service.run(job("rastrigin", 30, 3_000, seed=1))
            figures["Peak memory of the worker (MB)"] = peak_megabytes(service.workers[0])
            figures["Peak memory of the controller (MB)"] = peak_megabytes(service.controller)
        os.environ["XDG_DATA_HOME"] = folder  # where these runs are kept
        figures["`islands run` of the small job, with a service of its own (s)"] = median(
            run_command("run", path)[1] for _ in range(3)
        )
    print_table([{"Measure": name, "Figure": value} for name, value in figures.items()])


if __name__ == "__main__":
    main()
