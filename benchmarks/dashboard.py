"""How long users wait for the dashboard to open."""

import argparse
import json
import shutil
import statistics
from functools import partial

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
    with serve(workers=1) as service, sync_playwright() as playwright:
        long, _ = service.run(TINY | {"stop": {"generations": options.generations}})
        for _ in range(options.jobs):
            service.run(TINY)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_CHROMIUM)
        page = partial(open_page, browser, service)
        cases = [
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
