"""A controller under load: a thousand queued jobs with a hundred clients polling, and then many stored calls."""

import argparse
import asyncio
import random
import time
from collections import Counter
from urllib.parse import urlsplit

import numpy as np

from benchmarks.harness import Service, print_table, serve

REALS = {"x": {"type": "real", "low": -5, "high": 5, "size": 10}}
JOB = {  # each call takes just long enough to be stored on its own
    "variables": REALS,
    "files": {"model.py": "import time\ndef f(x):\n    time.sleep(0.0101)\n    return float(x @ x)"},
    "evaluator": {"type": "python", "function": "model:f", "noisy": True},
    "algorithm": "ga",
    "stop": {"evaluations": 100},
}
QUEUED, CLIENTS, PAUSE_SECONDS = 1_000, 100, 0.25


async def poll(service: Service, ids: list[str], until: float, replies: list[tuple[int, float]]) -> None:
    """On a bare socket, because an HTTP client would take more of the shared cores than the server does."""
    address = urlsplit(service.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    while time.monotonic() < until:
        await asyncio.sleep(random.uniform(0, 2 * PAUSE_SECONDS))
        began = time.perf_counter()
        path = f"/v1/jobs/{random.choice(ids[-QUEUED - 100 :])}"
        writer.write(f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.token}\r\n\r\n".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        await reader.readexactly(int(head.partition("content-length: ")[2].split()[0]))
        replies.append((int(head.split()[1]), time.perf_counter() - began))
    writer.close()


def keep_queue_full(service: Service, ids: list[str], until: float, memory: list[float]) -> None:
    controller = service.controller
    while True:
        missing = QUEUED - len(service.client.jobs("queued", limit=QUEUED))
        ids += [service.client.submit(JOB).id for _ in range(missing)]
        memory.append(controller.memory_info().rss / 2**20)
        if time.monotonic() > until:
            return
        time.sleep(2)


async def polling(service: Service, minutes: float) -> None:
    ids, replies, memory = [], [], []
    keep_queue_full(service, ids, 0, [])
    until = time.monotonic() + 60 * minutes
    clients = [poll(service, ids, until, replies) for _ in range(CLIENTS)]
    await asyncio.gather(asyncio.to_thread(keep_queue_full, service, ids, until, memory), *clients)
    pages = [service.client.jobs(limit=1_000, offset=offset) for offset in range(0, len(ids), 1_000)]
    states = {job["id"]: job["state"] for page in pages for job in page}
    codes, seconds = np.transpose(replies)
    row = {
        "Minutes": minutes,
        "Replies": len(replies),
        "Not 200": int((codes != 200).sum()),
        "Median (ms)": 1000 * np.median(seconds),
        "99th percentile (ms)": 1000 * np.quantile(seconds, 0.99),
        "Jobs": dict(Counter(states.get(id, "lost") for id in ids)),
        "Controller by quarter (MB)": _by_quarter(memory),
    }
    print_table([row])


def storing(service: Service, calls: int) -> None:
    controller, memory = service.controller, []
    before = sum(controller.cpu_times()[:2])
    handle = service.client.submit(JOB | {"parallelism": 32, "stop": {"evaluations": calls}})
    result = handle.wait(progress=lambda _: memory.append(controller.memory_info().rss / 2**20))
    row = {
        "Stored calls": result["calls"],
        "Calls a second": result["calls"] / result["seconds"],
        "Calls for each second of the controller's CPU": result["calls"] / (sum(controller.cpu_times()[:2]) - before),
        "Controller by quarter (MB)": _by_quarter(memory),
    }
    print_table([row])


def _by_quarter(samples: list[float]) -> str:
    return ", ".join(f"{part.max():.0f}" for part in np.array_split(np.array(samples), 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of polling; 0 to skip it")
    parser.add_argument("--calls", type=int, default=100_000, help="to store; 0 to skip it")
    options = parser.parse_args()
    if options.minutes:
        with serve(1) as service:
            asyncio.run(polling(service, options.minutes))
    if options.calls:
        with serve(16) as service:
            storing(service, options.calls)


if __name__ == "__main__":
    main()
