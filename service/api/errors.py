"""Every refusal, in one JSON shape."""

from collections.abc import Mapping
from functools import partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from islands.errors import JobError
from islands.results.answers import strict
from service.controller import NoSuchJob, TooManyJobs
from service.store.database import DiskFull, Unreadable, Unwritable
from service.store.jobs import WrongState

_STATUSES = {
    NoSuchJob: 404,
    WrongState: 409,
    TooManyJobs: 429,
    DiskFull: 507,
    Unwritable: 500,
    Unreadable: 500,
    ClientDisconnect: 400,
}


class Fault(BaseModel):
    field: str | None
    message: str


class Refusal(BaseModel):
    error: Fault
    detail: str


def refusal(status: int, message: str, field: str = "", headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = {"error": {"field": field or None, "message": message}, "detail": str(JobError(field, message))}
    return JSONResponse(strict(body), status, headers)


def handle_errors(app: FastAPI) -> None:
    async def plain(status: int, _: Request, error: Exception) -> JSONResponse:
        return refusal(status, str(error))

    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, partial(plain, status))

    @app.exception_handler(JobError)
    async def bad_job(_: Request, error: JobError) -> JSONResponse:
        return refusal(422, error.message, error.field)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(_: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        return refusal(422, fault["msg"].removeprefix("Input "), ".".join(map(str, fault["loc"][1:])))

    @app.exception_handler(HTTPException)
    async def bad_request(_: Request, error: HTTPException) -> JSONResponse:
        return refusal(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(Exception)
    async def internal(_: Request, error: Exception) -> JSONResponse:
        return refusal(500, f"an internal error ({type(error).__name__}); the controller's log has the traceback")
