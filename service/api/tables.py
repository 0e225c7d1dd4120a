"""Routes that show a job's history, individuals and calls."""

from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from islands.engine import tables
from islands.engine.results import Answers, Json, individual, strict
from islands.io.rows import by_island
from service.api.bodies import json_reply
from service.api.context import Control
from service.api.jobs import Limit, Offset
from service.api.spreadsheets import csv_reply

router = APIRouter(prefix="/jobs/{id}", tags=["tables"])

Format = Literal["json", "csv"] | None
_PAGE_GENES = 2_000_000  # wide solutions come in shorter pages


@router.get("/history")
def history(request: Request, control: Control, id: str, run: Offset | None = None, format: Format = None) -> Response:
    """Progress by generation and island, thinned to about a thousand generations."""
    state = control.state(id)
    with control.reading(id) as plan:
        rows = [row for each in state.runs if run in (None, each.number) for row in tables.history(plan, each)]
        band = {"band": tables.band(plan, state)} if plan.job.runs > 1 else {}
    if not _wants_csv(request, format):
        return json_reply({"history": rows} | band)
    flat = by_island(rows)
    return csv_reply("history", flat, len(flat))


@router.get("/population")
def population(
    request: Request, control: Control, id: str, limit: Limit = 1_000, offset: Offset = 0, format: Format = None
) -> Response:
    """The individuals on each island, each island's best first."""
    state = control.state(id)
    rows: list[Json] = []
    total = 0
    with control.reading(id) as plan:
        end = offset + min(limit, max(_PAGE_GENES // plan.problem.space.width, 1))
        for run, island, members in tables.populations(plan, state):
            shown = members.ranking()[max(offset - total, 0) : max(end - total, 0)]
            rows += [{"run": run, "island": island} | individual(plan.problem, members, row) for row in shown]
            total += len(members)
    return _page(request, format, "population", rows, total)


@router.get("/evaluations")
def evaluations(
    request: Request, control: Control, id: str, limit: Limit = 1_000, offset: Offset = 0, format: Format = None
) -> Response:
    """Each stored call of the evaluator, with its outputs or the cause of its failure."""
    with control.reading(id) as plan:
        total, page = control.store.calls(id).page(min(limit, max(_PAGE_GENES // plan.problem.space.width, 1)), offset)
        rows = [row for calls, shown in page for row in tables.evaluations(plan, calls, shown)]
    return _page(request, format, "evaluations", rows, total)


@router.get("/picture")
def picture(control: Control, id: str, point: Annotated[int | None, Query(ge=0)] = None) -> Response:
    """What is needed to draw the best solution, or that point of the front; null if there is nothing to draw."""
    state = control.state(id)
    with control.reading(id) as plan:
        genes = Answers.of_job(plan.problem, state).genes(point)
        return json_reply(None if genes is None else strict(plan.problem.picture(genes)))


@router.get("/topology")
def topology(control: Control, id: str) -> Response:
    """Which islands sent migrants to which, in the first run's latest migration."""
    generation = control.state(id).runs[0].ledger.generation
    with control.reading(id) as plan:
        routes, layout = plan.routes(0), plan.layout
    wave = max(generation // layout.interval, 1)
    sources = range(layout.count if layout.migrants else 0)
    edges = ([source, target] for source in sources for target in routes.neighbours(source, wave)[1])
    return json_reply({"count": layout.count, "edges": list(islice(edges, 100_000))})


def _wants_csv(request: Request, format: Format) -> bool:
    return format == "csv" or (format is None and "text/csv" in request.headers.get("accept", ""))


def _page(request: Request, format: Format, name: str, rows: list[Json], total: int) -> Response:
    return csv_reply(name, rows, total) if _wants_csv(request, format) else json_reply({name: rows, "total": total})
