"""What the benchmarks share: a private service, timing from POST to result, and Markdown tables."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import islands
from service.serve import embedded


@dataclass
class Service:
    url: str
    token: str
    client: islands.Client

    def run(self, job: Any) -> tuple[dict[str, Any], float]:
        """The result, and the seconds from submitting the job, its files included, to holding the result."""
        began = time.perf_counter()
        result = self.client.submit(job).wait()
        seconds = time.perf_counter() - began
        if result["state"] != "succeeded":
            raise RuntimeError(result["error"])
        return result, seconds

    @property
    def controller(self) -> psutil.Process:
        return next(child for child in psutil.Process().children() if "service.serve" in child.cmdline())

    @property
    def workers(self) -> list[psutil.Process]:
        return [each for each in self.controller.children(recursive=True) if each.name().startswith("ray::Worker")]


@contextmanager
def serve(workers: int) -> Iterator[Service]:
    with embedded(workers) as server, islands.Client(server.url, server.token) as client:
        while client.workers()["total"] < workers:
            time.sleep(0.1)
        yield Service(server.url, server.token, client)


def peak_megabytes(process: psutil.Process, reset: bool = False) -> float:
    """The most resident memory since the process started, or since the last reset. Linux only."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    if reset:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return int(peak[1]) / 1024


def run_command(*arguments: Any, token: str = "") -> tuple[str, float]:
    """What `islands` prints with these arguments, and the seconds that it takes."""
    command = [Path(sys.executable).with_name("islands"), *arguments]
    began = time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"ISLANDS_TOKEN": token}, capture_output=True, text=True, check=True
    )
    return done.stdout, time.perf_counter() - began


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row maps a column's heading to its cell."""
    columns = list({column: None for row in rows for column in row})
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(column, "")) for column in columns] for row in rows)]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, int) or (isinstance(value, float) and 1_000 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
