"""Kills workers, whole machines and the controller at random moments, and checks that nothing is the worse for it.

Run it in full with `python -m tests.cluster.chaos --kills 200`.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

import islands
from tests.jobs import REALS, SMALL_ISLANDS, answer, logged, python_job
from tests.servers import ENDED, Server, Worker, eventually, free_port

WORKERS = 2  # one beside the controller, and one on a machine that joined
MODEL = """
import json, random, time
def f(x, seed, c=1):
    began, value = time.time(), float((abs(x - 1) ** 1.5).sum() + c + {noise} * seed / 2**31)
    if {log!r}:
        time.sleep(0.011 + random.random() * 0.03)
        with open({log!r}, "a") as file:
            file.write(json.dumps([began, time.time(), [*x.tolist(), value]]) + "\\n")
    return value
"""
SHAPES = {
    "auto": {"parallelism": 3},
    "mixed": {"variables": REALS | {"c": {"type": "choice", "options": [3, 1, 2]}}},
    "front": {"minimize": {"a": "value", "b": "sum(x**2)"}},
    "noisy": {},
    "ga": SMALL_ISLANDS,
}


def job_of(cost, number, log=""):
    """Each cost takes the shapes in turn. Without a log, a costly job scores the same and does not wait."""
    shape = list(SHAPES)[number % len(SHAPES)]
    source = MODEL.format(log=str(log) if cost == "costly" else "", noise=shape == "noisy")
    job = python_job(source, noisy=shape == "noisy") | SHAPES[shape] | {"seed": number}
    if cost == "formula":
        job |= {"evaluator": None, "files": {}, "define": {"value": "sum(abs(x - 1) ** 1.5)"}}
    return job | {"stop": {"evaluations": {"costly": 151, "cheap": 25_001, "formula": 100_001}[cost]}}


class Chaos:
    def __init__(self, folder, seed):
        self.folder, self.chance, self.port = folder, random.Random(seed), free_port()
        self.server = Server(folder / "data", port=self.port)
        self.machine = Worker(self.server.url)
        self.counts = {"costly": count(), "cheap": count(1), "formula": count(2)}
        self.current = {}  # by cost, the id of its unfinished job
        self.jobs = {}  # by id, its cost, number and log
        self.stored = []  # (moment, id, the candidates whose calls were stored by then)
        self.kills = Counter()

    def keep_busy(self):
        for cost in ("costly", "cheap", "formula"):
            if cost in self.current and self.server.get(f"jobs/{self.current[cost]}")["state"] not in ENDED:
                continue
            log, number = self.folder / f"{len(self.jobs)}.log", next(self.counts[cost])
            self.current[cost] = self.server.submit(job_of(cost, number, log))
            self.jobs[self.current[cost]] = cost, number, log

    def strike(self, victim):
        self.keep_busy()
        eventually(lambda: self.keep_busy() or self.server.get("workers")["busy"])
        id = self.current["costly"]
        calls = self.server.get(f"jobs/{id}/evaluations")["evaluations"]
        self.stored.append((time.time(), id, {(*call["variables"]["x"], call["outputs"]["value"]) for call in calls}))
        time.sleep(self.chance.uniform(0, 2.5))
        if victim == "controller":
            self.server.stop(signal.SIGKILL)
            self.server = Server(self.folder / "data", port=self.port)
        elif victim == "machine":
            self.machine.stop(signal.SIGKILL)
            self.machine = Worker(self.server.url)
        else:
            eventually(self.kill_a_worker)
        self.kills[victim] += 1

    def kill_a_worker(self):
        with suppress(psutil.NoSuchProcess, IndexError):
            family = self.server.family() + self.machine.family()
            self.chance.choice([each for each in family if each.name().startswith("ray::Worker")]).kill()
            return True

    def check(self):
        repeats = 0
        for id, (cost, number, log) in self.jobs.items():
            assert answer(self.server.result(id)) == answer(islands.run(job_of(cost, number))), (cost, number)
            calls = logged(log)
            repeats += len(calls) - len({tuple(call[2]) for call in calls})
        for moment, id, candidates in self.stored:
            assert not [call for call in logged(self.jobs[id][2]) if call[0] > moment and tuple(call[2]) in candidates]
        assert repeats <= self.kills.total() + self.kills["controller"] * (WORKERS - 1)
        return (
            f"{dict(self.kills)}: {len(self.jobs)} jobs gave their undisturbed answers; {repeats} calls were repeated"
        )


def run_chaos(folder, victims, seed):
    chaos = Chaos(folder, seed)
    try:
        for victim in victims:
            chaos.strike(victim)
        return chaos.check()
    finally:
        chaos.machine.stop()
        chaos.server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    victims = random.Random(options.seed).choices(["worker", "machine", "controller"], [2, 1, 1], k=options.kills)
    with tempfile.TemporaryDirectory() as temporary:
        print(run_chaos(Path(temporary), victims, options.seed))
