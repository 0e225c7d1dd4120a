"""Routes that submit, show and control jobs."""

import json
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from islands.core import limits
from islands.errors import JobError
from islands.results.status import beyond_status
from islands.spec.base import parse
from service.api.bodies import json_reply, parse_table, read_body, stream_body
from service.api.context import Control, wait_for
from service.api.schema import Changes, Resumption, body_of
from service.controller import Controller
from service.store.jobs import ENDED, State, summary

router = APIRouter(tags=["jobs"])

Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ROWS)]
Offset = Annotated[int, Query(ge=0, le=2**53)]


@router.post("/jobs", status_code=201, openapi_extra=body_of("Job", required=True))
async def submit(
    request: Request, control: Control, idempotency_key: Annotated[str | None, Header(max_length=255)] = None
) -> Response:
    """Accepts a job once it is safely stored. A repeat with the same Idempotency-Key gets the same job."""
    body = await read_body(request, limits.REQUEST_BYTES)

    def store() -> Response:
        id = control.submit(parse_table(body, request), idempotency_key or None)
        return json_reply(*control.status(id, "spec"), status=201, headers={"Location": f"/v1/jobs/{id}"})

    return await to_thread.run_sync(store, limiter=request.app.state.submissions)


@router.get("/jobs")
def list_jobs(control: Control, state: State | None = None, limit: Limit = 50, offset: Offset = 0) -> Response:
    """Short statuses, newest first."""
    jobs = []
    for entry, stored in control.store.jobs.page(state, limit, offset):
        fresh = entry.state == "running" and control.cache.statuses.get(entry.id)
        jobs.append(control.describe(entry, summary(fresh) if fresh else stored))
    counts = control.store.jobs.counts()
    return json_reply({"jobs": jobs, "total": counts[state] if state else sum(counts.values())})


@router.get("/jobs/{id}")
async def status(
    request: Request, control: Control, id: str, wait: Annotated[float, Query(ge=0, le=86_400)] = 0
) -> Response:
    """The status. With `wait`, the reply comes when the job ends or after that many seconds."""
    # A status is an indexed read that never waits for a writer, and takes less time than handing it to a thread.
    if wait:
        with request.app.state.endings.of(id) as ended:
            if control.find(id)[0].state not in ENDED:
                await wait_for(ended, wait)
    return _status_reply(control, id)


@router.patch("/jobs/{id}", openapi_extra=body_of("Changes", required=True))
async def change(request: Request, control: Control, id: str) -> Response:
    """Changes the name, priority or parallelism of a job in any state. The last makes it no longer repeatable."""
    asked = parse(Changes, parse_table(await read_body(request, 2**16), request))
    await run_in_threadpool(control.change, id, asked.name, asked.priority, asked.parallelism)
    return _status_reply(control, id)


@router.get("/jobs/{id}/result")
def result(control: Control, id: str) -> Response:
    """The status with `front` and `runs`: the best so far, while the job runs."""
    status, documents = control.status(id, "spec", "result")
    if stored := documents.pop("result", None):
        return json_reply(status | json.loads(stored), documents)
    state = control.state(id)
    with control.reading(id) as plan:
        return json_reply(status | beyond_status(plan, state), documents)


@router.post("/jobs/{id}/cancel")
def cancel(control: Control, id: str) -> Response:
    """Stops the job, and keeps its result and state. An ended job stays as it is."""
    control.cancel(id)
    return _status_reply(control, id)


@router.post("/jobs/{id}/resume", openapi_extra=body_of("Resumption", required=False))
async def resume(request: Request, control: Control, id: str) -> Response:
    """Continues an ended job. A new `stop` is in totals, and replaces the old one."""
    body = await read_body(request, 2**16)
    asked = parse(Resumption, parse_table(body, request) if body.strip() else {})
    await run_in_threadpool(control.resume, id, asked.stop)
    return _status_reply(control, id)


@router.delete("/jobs/{id}", status_code=204)
def delete(control: Control, id: str) -> None:
    """Removes an ended job and its data."""
    control.delete(id)


@router.post("/files", status_code=201, openapi_extra=body_of(None, required=True))
async def upload(request: Request, control: Control) -> Response:
    """Stores the body as a file, which a job names as {"upload": ID}."""
    folders = control.store.folders
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise JobError("", "send the file's bytes as the whole body, as `curl --data-binary @FILE` does, not as a form")
    with folders.draft() as draft:
        async for chunk in stream_body(request, limits.UPLOAD_BYTES):
            await run_in_threadpool(draft.write, chunk)
        id = await run_in_threadpool(folders.keep_upload, draft)
        return json_reply({"id": id, "size": draft.tell()}, status=201)


def _status_reply(control: Controller, id: str) -> Response:
    return json_reply(*control.status(id, "spec"))
