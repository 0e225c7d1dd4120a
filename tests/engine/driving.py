"""Drives a search as a cluster might: in any order, with losses and restarts."""

import random
from contextlib import closing
from pathlib import Path

from islands.core.serialization import pack, unpack
from islands.engine import recovery
from islands.engine.executor import Executor, one_thread
from islands.engine.plan import Plan
from islands.engine.search import Search
from islands.engine.tasks import EpochTask
from islands.in_process import MemoryStore
from islands.results import tables
from islands.results.status import final_result


def drive(job, function=None, *, workers=1, order=0, trouble=0.0, checkpoint=None):
    """Returns the result and the final checkpoint, from which another call resumes. `trouble` is the chance of a loss,
    and of a restart, at a step."""
    chance = random.Random(order)
    plan, store = Plan(job, Path()), MemoryStore()
    if checkpoint:
        recovery.reopen(plan, checkpoint, store)
    search, out = Search(plan, store, checkpoint), []
    with one_thread(), closing(Executor(plan, {}, function)) as executor:
        while not search.done:
            search.workers = workers
            while len(out) < workers and (task := search.next_step() or search.next_task()):
                out.append(task)
            task = out.pop(chance.randrange(len(out)))
            if chance.random() < trouble:
                search.lose(task)
                continue
            sent = unpack(pack(task))
            if isinstance(sent, EpochTask) and order:
                sent.seconds = chance.choice([0, 0.0003, 0.01])
            search.finish(task, unpack(pack(executor.execute(sent))))
            if chance.random() < trouble:
                search, out = Search(plan, store, unpack(search.pack())), []
    status, rest = final_result(search, None)
    history = [tables.history(plan, run) for run in search.state.runs]
    return status | rest | {"state": "ended", "history": history, "spec": plan.spec}, unpack(search.pack())
