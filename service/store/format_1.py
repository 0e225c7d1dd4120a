"""Reads the checkpoints of format 1. Their record is kept whole, and their methods start again from it."""

from dataclasses import fields
from typing import Any

import numpy as np

from islands.applications.tsp.search.network import network_of
from islands.core.population import Population
from islands.core.serialization import pack, unpack
from islands.engine.checkpoint import Checkpoint, RunState
from islands.engine.migration import Mailbox
from islands.engine.plan import Plan
from islands.engine.progress import Progress
from islands.engine.tasks import IslandSnapshot

_LASTING_TAGS = {"population", "notes", "fault", "history", "finale"}
_RENAMED = {"contenders": "notes", "uncounted_failures": "faults"}

Table = dict[Any, Any]  # a stored class of format 1, with its tag under b"@"


def read_checkpoint(packed: bytes, plan: Plan) -> Checkpoint:
    old = unpack(packed, _LASTING_TAGS)
    reevaluations = {number: _run(run, plan) for number, run in old["finales"].items()}
    return Checkpoint([_run(run, plan) for run in old["runs"]], reevaluations, old["seconds"], old["cheap_calls"])


def _run(run: Table, plan: Plan) -> RunState:
    counts = run["ledger"]
    counts["kept"] = counts["finalists"] if len(counts["finalists"]) else counts["front"]
    progress = Progress(**{field.name: counts[_RENAMED.get(field.name, field.name)] for field in fields(Progress)})
    islands = []
    for seat in run["seats"]:
        island = IslandSnapshot(method="format 1" if seat["packed"] else "")
        if seat["generation"] and not run["finale"]:
            members = _members(unpack(seat["packed"], _LASTING_TAGS)["state"], plan)
            island.population = pack(members)
        islands.append(island)
    return RunState(run["number"], run["finale"], islands, Mailbox({}), progress, run["seconds"], run["ended"])


def _members(state: Table, plan: Plan) -> Population:
    """What each method of format 1 showed as its population."""
    problem = plan.problem
    match state[b"@"]:
        case "relay":
            searcher, best = state["searcher"], _plain(state["best"])
            if state["schedule"] is None and searcher["rounds"]:  # of `de`
                return searcher["members"]
            latest = _ranked(_plain(state["latest"]))
            both = Population.join([latest, best])
            is_better = both.ranking()[0] == len(latest) and not problem.noisy
            return both.take(np.arange(-1, len(latest) - 1)) if is_better else latest
        case "discrete":
            if not (problem.noisy and state["memories"]):
                return state["elite"]
            archive = state["memories"][0]["archive"]
            seen = _ranked(Population(archive["genes"], archive["standings"][:, 1:], archive["standings"][:, 0]))
            firsts = np.unique(seen.genes[: 8 * plan.layout.size], axis=0, return_index=True)[1]
            return seen.take(np.sort(firsts)[: plan.layout.size])
        case "match":
            rating = state["rating"][: plan.layout.size]
            broken = np.where(rating == -np.inf, np.inf, 0.0)
            return Population(state["players"][: len(rating)], (broken - np.tanh(rating / 2))[:, None], broken)
        case "regression-island":
            return _plain(state["scored"])
        case "tsp.eax":
            tours = np.vstack([state["champions"], state["tours"]])
            order = np.argsort(np.append(state["champion_costs"], state["costs"]), kind="stable")
            return _tours(tours[order[: plan.layout.size]], problem)
        case "tsp.chained":
            return _tours(state["tour"][None], problem)
    members = _plain(state["population"])  # of a genetic algorithm, whose genes may be followed by labels
    return Population(members.genes[:, : problem.space.width].copy(), members.objectives, members.violation)


def _tours(tours: np.ndarray, problem: Any) -> Population:
    return _ranked(_plain(problem.score(network_of(problem.instance).genes(tours), None)))


def _plain(members: Population | Table) -> Population:
    if isinstance(members, dict):
        return Population(members["genes"], members["objectives"], members["violation"])
    return Population(members.genes, members.objectives, members.violation)


def _ranked(members: Population) -> Population:
    return members.take(members.ranking())
