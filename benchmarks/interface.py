"""How long users wait for the commands and the dashboard: python -m benchmarks.interface"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.harness import Service, print_table, serve
from tests.dashboard.conftest import QUIET_CHROMIUM

TINY = {
    "variables": {"x": {"type": "real", "low": -5, "high": 5, "size": 2}},
    "minimize": "sum(x^2)",
    "algorithm": "ga",
    "islands": {"count": 1, "size": 8},
    "stop": {"generations": 1},
}

Case = tuple[str, float, Callable[[], float]]  # its name, its target, and what takes one measurement


def commands(service: Service, folder: Path) -> Iterator[Case]:
    (folder / "tiny.json").write_text(json.dumps(TINY))
    environment = os.environ | {"ISLANDS_URL": service.url, "ISLANDS_TOKEN": service.token}

    def seconds(*arguments: str) -> float:
        began = time.perf_counter()
        command = [Path(sys.executable).with_name("islands"), *arguments]
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began

    for line, target in (("--help", 0.5), ("status", 0.5), ("run tiny.json", 1)):
        yield f"`islands {line}`", target, partial(seconds, *line.split())


def open_page(browser: Browser, service: Service, address: str, ready: str) -> float:
    """From the start of navigation, with an empty cache, to the frame in which `ready` is on the page."""
    with browser.new_context() as context:
        context.add_init_script(f"localStorage.setItem('islands-token', {json.dumps(service.token)})")
        page = context.new_page()
        page.goto(service.url + address, wait_until="commit")
        found = page.wait_for_function("ready => document.querySelector(ready) && performance.now()", arg=ready)
        return found.json_value() / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000)
    parser.add_argument("--generations", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with serve(workers=1) as service, tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        long, _ = service.run(TINY | {"stop": {"generations": options.generations}})
        for _ in range(options.jobs):
            service.run(TINY)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_CHROMIUM)
        page = partial(open_page, browser, service)
        cases = [
            *commands(service, Path(folder)),
            (f"Dashboard, {options.jobs:,} jobs", 1, partial(page, "/", ".jobs tbody tr")),
            (f"A job of {long['generation']:,} generations", 1, partial(page, f"/#/jobs/{long['id']}", "canvas")),
        ]
        rows = []
        for name, target, measure in cases:
            times = [measure() for _ in range(options.repeats)]
            rows.append({"": name, "median s": statistics.median(times), "worst s": max(times), "target s": target})
        print_table(rows)


if __name__ == "__main__":
    main()
