"""What the benchmarks share: a private service, timing from POST to result, and Markdown tables."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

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


@contextmanager
def serve(workers: int) -> Iterator[Service]:
    with embedded(workers) as server, islands.Client(server.url, server.token) as client:
        while client.workers()["total"] < workers:
            time.sleep(0.1)
        yield Service(server.url, server.token, client)


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row maps a column's heading to its cell."""
    columns = list({column: None for row in rows for column in row})
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(column, "")) for column in columns] for row in rows)]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, int) or (isinstance(value, float) and 1_000 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
