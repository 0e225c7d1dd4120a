"""The dashboard: static pages that use the public API, and the few routes that only they need."""

from functools import cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles

from islands.core import limits
from islands.errors import JobError
from islands.io.jobfile import parse_job
from islands.spec.base import Model, parse
from service.api.access import require_token
from service.api.bodies import json_reply, parse_table, read_body
from service.dashboard.examples import read_examples

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old scripts with new ones
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


class _Draft(Model):
    text: str
    files: dict[str, Any]


_files = _Files(directory=Path(__file__).with_name("static"))
_examples = cache(read_examples)
_router = APIRouter(include_in_schema=False)


def mount(app: FastAPI) -> None:
    app.include_router(_router)
    app.mount("/static", _files)


@_router.get("/")
async def dashboard(request: Request) -> Response:
    return await _files.get_response("index.html", request.scope)


@_router.get("/docs")
async def api_page(request: Request) -> Response:
    return await _files.get_response("docs.html", request.scope)


@_router.get("/static/examples.json")
def editor_examples() -> Response:
    return json_reply({"examples": _examples()})


@_router.post("/v1/editor", dependencies=[Depends(require_token)])
async def read_editor(request: Request) -> Response:
    """Turns the editor's text and uploads into a job for POST /v1/jobs, as the client does with a job file."""
    body = await read_body(request, limits.REQUEST_BYTES)
    return await run_in_threadpool(lambda: json_reply(_job_of(parse(_Draft, parse_table(body, request)))))


def _job_of(draft: _Draft) -> dict[str, Any]:
    job = parse_job(draft.text, draft.text.lstrip().startswith("{"), "the job")
    files = job.get("files", {})
    if isinstance(files, list):
        for place, entry in enumerate(files):
            if not any(Path(name).is_relative_to(str(entry)) for name in draft.files):
                raise JobError(f"files.{place}", f'{entry!r:.80} is not here; add it with "Add files"')
        files = {}
    return job | {"files": files | draft.files} if isinstance(files, dict) else job
