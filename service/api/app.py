"""Puts the routes together."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio import CapacityLimiter
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service import dashboard
from service.api import events, jobs, tables
from service.api.access import Access, require_token
from service.api.bodies import json_reply, parse_table, read_body
from service.api.context import Endings
from service.api.errors import Refusal, handle_errors
from service.api.metrics import registry_for
from service.api.schema import describe_api
from service.controller import Controller

_SUBMISSIONS_AT_ONCE = 4  # checking a job holds the interpreter, so more would only slow every other reply


def create_app(controller: Controller, access: Access, cluster: Mapping[str, Any]) -> FastAPI:
    """`cluster` is what a worker needs in order to join."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        app.state.submissions = CapacityLimiter(_SUBMISSIONS_AT_ONCE)
        controller.cache.on_end = lambda id: loop.call_soon_threadsafe(app.state.endings.announce, id)
        yield
        controller.cache.on_end = lambda id: None

    app = FastAPI(title="Islands", version=version("islands"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.controller, app.state.access, app.state.endings = controller, access, Endings()
    app.openapi = partial(describe_api, app)  # type: ignore[method-assign]
    handle_errors(app)
    registry = registry_for(controller)
    service = APIRouter(tags=["service"])

    @app.get("/healthz", tags=["service"])
    async def health() -> Response:
        """200 once jobs are accepted."""
        return json_reply({"status": "ok"})

    @app.post("/sign-in", include_in_schema=False)
    async def sign_in(request: Request) -> Response:
        if not access.redeem(str(parse_table(await read_body(request, 1_024), request).get("code"))):
            raise HTTPException(401, "this link has been used or is too old; `islands dashboard` prints a new one")
        return json_reply({"token": access.token}, headers={"Cache-Control": "no-store"})

    @service.post("/v1/sign-in")
    async def sign_in_code() -> Response:
        """A code for the link /#code=CODE, which signs one browser in, once, within an hour."""
        return json_reply({"code": access.new_code()})

    @service.get("/v1/workers")
    async def workers() -> Response:
        """The workers, by machine, and the named limits."""
        return json_reply(controller.cache.workers)

    @service.get("/v1/cluster")
    async def joining() -> Response:
        """What `islands worker` needs in order to join, Ray's token included."""
        return json_reply(cluster, headers={"Cache-Control": "no-store"})

    @service.get("/metrics")
    def metrics() -> Response:
        """Figures for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    guard: dict[str, Any] = {"dependencies": [Depends(require_token)], "responses": {"4XX": {"model": Refusal}}}
    for routes in (jobs, events, tables):
        app.include_router(routes.router, prefix="/v1", **guard)
    app.include_router(service, **guard)
    dashboard.mount(app)
    return app
