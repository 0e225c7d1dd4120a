"""Every kind of job at three sizes, through HTTP, the command line and `islands.run`, beside a peer. One worker."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import islands
from benchmarks.harness import Service, peak_megabytes, print_table, run_command, serve
from benchmarks.survey_cases import CASES, Case


def timed(function):
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def measure(service: Service, case: Case, path: Path):
    theirs, their_seconds = timed(case.run_peer) if case.run_peer else (None, None)
    path.write_text(json.dumps(case.job))
    islands.run(case.job)  # compiles whatever this size needs
    service.run(case.job)
    peak_megabytes(service.workers[0], reset=True)
    result, seconds = service.run(case.job)
    row = {
        "HTTP (s)": seconds,
        "Command (s)": run_command("run", path, "--url", service.url, "--json", token=service.token)[1],
        "Python (s)": timed(lambda: islands.run(case.job))[1],
        "Worker (MB)": peak_megabytes(service.workers[0]),
        "Answer": float(case.answer(result)),
    }
    if their_seconds:
        row |= {"Peer": case.peer, "Its answer": float(theirs), "Its time over ours by HTTP": their_seconds / seconds}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"the start of any of: {'; '.join(CASES)}")
    wanted = tuple(parser.parse_args().cases or [""])
    rows = []
    with serve(1) as service, tempfile.TemporaryDirectory() as folder:
        try:
            for name, (build, sizes) in CASES.items():
                for size in sizes if name.startswith(wanted) else ():
                    rows.append({"Case": name, "Size": size} | measure(service, build(size), Path(folder, "job.json")))
        finally:
            print_table(rows)


if __name__ == "__main__":
    main()
