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
from pathlib import Path

import psutil

import islands
from tests.jobs import PLAIN_CALLS, SMALL_ISLANDS, SPHERE, answer, logged, logging_job, python_job
from tests.servers import ENDED, Server, Worker, eventually, free_port

WORKERS = 2  # one beside the controller, and one on a machine that joined


class Chaos:
    def __init__(self, folder, seed):
        self.folder, self.chance, self.port = folder, random.Random(seed), free_port()
        self.server = Server(folder / "data", port=self.port)
        self.machine = Worker(self.server.url)
        self.current = {}  # by kind, the id of its unfinished job
        self.jobs = {}  # by id, the job and its log
        self.stored = []  # (moment, id, the candidates whose calls were stored by then)
        self.kills = Counter()

    def keep_busy(self):
        for kind in ("costly", "cheap", "formula"):
            if kind in self.current and self.server.get(f"jobs/{self.current[kind]}")["state"] not in ENDED:
                continue
            log = self.folder / f"{len(self.jobs)}.log"
            job = (
                {
                    "costly": logging_job(log, "0.011 + random.random() * 0.03") | {"stop": {"evaluations": 151}},
                    "cheap": python_job(PLAIN_CALLS) | {"stop": {"evaluations": 20_001}},
                    "formula": SPHERE | {"stop": {"evaluations": 200_001}},
                }[kind]
                | SMALL_ISLANDS
                | {"seed": len(self.jobs)}
            )
            self.current[kind] = self.server.submit(job)
            self.jobs[self.current[kind]] = job, log

    def strike(self, victim):
        self.keep_busy()
        eventually(lambda: self.keep_busy() or self.server.get("workers")["busy"])
        id = self.current["costly"]
        calls = self.server.get(f"jobs/{id}/evaluations")["evaluations"]
        self.stored.append((time.time(), id, {tuple(call["variables"]["x"]) for call in calls}))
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
        for id, (job, log) in self.jobs.items():
            undisturbed = job | python_job(PLAIN_CALLS) | {"seed": job["seed"]} if "evaluator" in job else job
            assert answer(self.server.result(id)) == answer(islands.run(undisturbed)), id
            calls = logged(log)
            repeats += len(calls) - len({tuple(call[2]) for call in calls})
        for moment, id, candidates in self.stored:
            assert not [call for call in logged(self.jobs[id][1]) if call[0] > moment and tuple(call[2]) in candidates]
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
