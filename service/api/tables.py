"""Routes that show a job's history, individuals and calls."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from islands.core.serialization import pack
from islands.io.rows import by_island, next_page_rows
from islands.results import tables
from islands.results.answers import Answers, Json, individual, strict
from service.api import jobs
from service.api.bodies import json_reply
from service.api.context import Control
from service.api.jobs import Limit, Offset
from service.api.table_replies import Table, as_csv, as_json
from service.controller import Controller

router = APIRouter(prefix="/jobs/{id}", tags=["tables"])

Format = Literal["json", "csv"] | None
_PAGE_GENES = 2_000_000  # wide solutions come in shorter pages
_ALL_ROWS = 2**53
_FIRST_READ_ROWS = 16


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
    return as_csv(Table("history", flat, len(flat)))


@router.get("/population")
def population(
    request: Request, control: Control, id: str, limit: Limit = 1_000, offset: Offset = 0, format: Format = None
) -> Response:
    """The individuals on each island, each island's best first."""
    table = _population(control, id, _page_rows(control, id, limit), offset)
    return as_csv(table) if _wants_csv(request, format) else as_json(table)


@router.get("/evaluations")
def evaluations(
    request: Request, control: Control, id: str, limit: Limit = 1_000, offset: Offset = 0, format: Format = None
) -> Response:
    """Each stored call of the evaluator, with its outputs or the cause of its failure."""
    table = _evaluations(control, id, _page_rows(control, id, limit), offset)
    return as_csv(table) if _wants_csv(request, format) else as_json(table)


@router.get("/{table}.csv")
def download(
    request: Request, control: Control, id: str, table: Literal["history", "population", "evaluations", "front"]
) -> Response:
    """The whole of a table as one CSV file."""
    if table == "history":
        return history(request, control, id, format="csv")
    if table == "front":
        front = json.loads(bytes(jobs.result(control, id).body))["front"]
        return as_csv(Table("front", front, len(front)))
    return as_csv((_population if table == "population" else _evaluations)(control, id, _ALL_ROWS, 0))


@router.get("/fronts")
def fronts(control: Control, id: str) -> Response:
    """For each run, the objectives of each point on its front."""
    state = control.state(id)
    with control.reading(id) as plan:
        runs = (Answers.of_run(plan, run, state.reevaluations.get(run.number)) for run in state.runs)
        return json_reply({"fronts": [[point["objectives"] for point in run.front()] for run in runs]})


@router.get("/picture")
def picture(control: Control, id: str, point: Annotated[int | None, Query(ge=0)] = None) -> Response:
    """What is needed to draw the best solution, or that point of the front; null if there is nothing to draw."""
    state = control.state(id)
    with control.reading(id) as plan:
        genes = Answers.of_job(plan, state).genes(point)
        return json_reply(None if genes is None else strict(plan.problem.picture(genes)))


@router.get("/topology")
def topology(control: Control, id: str) -> Response:
    """Which islands sent migrants to which, in the first run's latest migration."""
    generation = control.state(id).runs[0].progress.generation
    with control.reading(id) as plan:
        routes, layout = plan.topology(0), plan.layout
    round = max(generation // layout.interval, 1)
    sources = range(layout.count if layout.migrants else 0)
    edges = ([source, target] for source in sources for target in routes.neighbours(source, round)[1])
    return json_reply({"count": layout.count, "edges": list(islice(edges, 100_000))})


def _wants_csv(request: Request, format: Format) -> bool:
    return format == "csv" or (format is None and "text/csv" in request.headers.get("accept", ""))


def _page_rows(control: Controller, id: str, limit: int) -> int:
    with control.reading(id) as plan:
        return min(limit, max(_PAGE_GENES // plan.problem.space.width, 1))


def _population(control: Controller, id: str, limit: int, offset: int) -> Table:
    state = control.state(id)
    islands = list(tables.populations(state))

    def rows() -> Iterator[Json]:
        ranked = ((run, island, members, row) for run, island, members in islands for row in members.ranking())
        for run, island, members, row in islice(ranked, offset, offset + limit):
            with control.reading(id) as plan:
                described = individual(plan.problem, members, row)
            yield {"run": run, "island": island} | described

    return Table("population", rows(), sum(len(members) for _, _, members in islands))


def _evaluations(control: Controller, id: str, limit: int, offset: int) -> Table:
    with control.reading(id) as plan:
        made = control.status(id)[0]["calls"] if plan.problem.has_evaluator else 0
    stored = control.store.calls(id)
    first_count = min(limit, _FIRST_READ_ROWS)
    total, first_page = stored.page(first_count, offset)
    end = min(offset + limit, total)  # a running job never stops adding rows

    def rows() -> Iterator[Json]:
        start, count, page = offset, first_count, first_page
        while page:
            size = 0
            for calls, shown in page:
                size += len(pack(calls)) * len(shown) // len(calls)
                with control.reading(id) as plan:
                    described = list(tables.evaluations(plan, calls, shown))
                yield from described
            start += count
            count = min(next_page_rows(count, size), end - start)
            page = stored.page(count, start)[1] if count > 0 else []

    partial = f"this table holds {total:,} of the job's {made:,} calls" if total < made else None
    return Table("evaluations", rows(), total, partial)
