"""Drives a search as a cluster might: in any order, with losses and restarts."""

import random
from contextlib import closing
from pathlib import Path

from islands.core.serialization import pack, unpack
from islands.engine import results, tables
from islands.engine.executor import Executor
from islands.engine.local import MemoryStore
from islands.engine.plan import Plan
from islands.engine.search import Search
from islands.engine.tasks import Advance


def drive(job, function=None, *, workers=1, order=0, trouble=0.0, checkpoint=None):
    """Returns the result and the final checkpoint. `trouble` is the chance of a loss, and of a restart, at a step."""
    chance = random.Random(order)
    plan, store = Plan(job, Path()), MemoryStore()
    search, out = Search(plan, store, checkpoint), []
    with closing(Executor(plan, {}, function)) as executor:
        while not search.done:
            search.workers = workers
            while len(out) < workers and (task := search.next_local_task() or search.next_task()):
                out.append(task)
            task = out.pop(chance.randrange(len(out)))
            if chance.random() < trouble:
                search.lose(task)
                continue
            sent = unpack(pack(task))
            if isinstance(sent, Advance) and order:
                sent.seconds = chance.choice([0, 0.0003, 0.01])
            search.finish(task, unpack(pack(executor.execute(sent))))
            if chance.random() < trouble:
                search, out = Search(plan, store, unpack(pack(search.state))), []
    history = [tables.history(plan, run) for run in search.state.runs]
    figures = results.figures(search) | results.findings(plan, search.state)
    return figures | {"state": "ended", "history": history, "spec": plan.spec}, unpack(pack(search.state))
