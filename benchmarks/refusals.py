"""How quickly each limit refuses, under a cap on the controller's memory, while a job goes on running."""

import json
import resource
import socket
import time
from urllib.parse import urlsplit

import httpx

from benchmarks.harness import print_table, serve
from islands.core import limits

REAL = {"type": "real", "low": 0, "high": 1}
JOB = {"variables": {"x": REAL | {"size": 10}}, "minimize": "sum(x)"}
HEADROOM_BYTES = 2**30

OVER = {
    "variables": {"variables": {f"x{n}": REAL for n in range(limits.VARIABLES + 1)}},
    "genes": {"variables": {f"x{n}": REAL | {"size": limits.GENES} for n in range(limits.VARIABLES)}},
    "islands": {"islands": {"count": 10**9}},
    "island size": {"islands": {"size": 10**12}},
    "a job's memory": {"islands": {"count": limits.ISLANDS, "size": limits.ISLAND_SIZE}},
    "runs": {"runs": 10**9},
    "initial solutions": {"initial": [{"x": 0}] * (limits.INITIAL_SOLUTIONS + 1)},
    "files": {"files": {f"f{n}": "" for n in range(limits.FILES + 1)}},
    "nesting of a job": {"define": {"a": json.loads("[" * 200 + "]" * 200)}},
    "objectives": {"minimize": {f"f{n}": "x[0]" for n in range(limits.OBJECTIVES + 1)}},
    "formula length": {"minimize": "x[0] + " * 5_000_000 + "1"},
    "all formulas' length": {"constraints": ["x[0] + x[1] <= 1"] * 500_000},
    "formula nesting": {"minimize": "abs(" * 10_000 + "x[0]" + ")" * 10_000},
    "an array in a formula": {"minimize": "sum(arange(100000)[:, None] * arange(100000))"},
    "tree depth": {"variables": {"t": {"type": "tree", "inputs": ["a"], "max_depth": 10**6}}},
    "machine states": {"variables": {"m": {"type": "machine", "states": 10**9, "inputs": 2, "outputs": 2}}},
}


def announce(url: str, token: str, path: str, length: int) -> int:
    """Sends only the head of a request that is too long."""
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode())
        return int(connection.recv(1024).split()[1])


def main() -> None:
    with serve(1) as service:
        service.run(JOB)
        running = service.client.submit(JOB | {"algorithm": "ga", "stop": {"seconds": 600}})
        controller, rows = service.controller, []
        controller.rlimit(resource.RLIMIT_DATA, (controller.memory_info().data + HEADROOM_BYTES,) * 2)
        http = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, timeout=60)
        for name, path, limit in (
            ("request", "/v1/jobs", limits.REQUEST_BYTES),
            ("upload", "/v1/files", limits.UPLOAD_BYTES),
        ):
            began = time.perf_counter()
            code = announce(service.url, service.token, path, limit + 1)
            rows.append({"Limit": name, "Reply": code, "Seconds": time.perf_counter() - began})
        for name, change in OVER.items():
            reply = http.post("/v1/jobs", content=json.dumps(JOB | change))
            message = reply.json().get("detail", "")[:90]
            rows.append(
                {"Limit": name, "Reply": reply.status_code, "Seconds": reply.elapsed.total_seconds(), "": message}
            )
        print_table(rows)
        before = running.status()["evaluations"]
        print(
            f"The running job made {running.status(wait=1)['evaluations'] - before:,} evaluations in the next second."
        )


if __name__ == "__main__":
    main()
