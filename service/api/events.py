"""A job's progress as server-sent events."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from islands.results import tables
from islands.results.answers import Json
from service.api.context import Control, wait_for
from service.controller import Controller, NoSuchJob
from service.store.jobs import ENDED

router = APIRouter(tags=["jobs"])

_PAUSE_SECONDS = 0.25


@router.get("/jobs/{id}/events", response_class=StreamingResponse)
async def events(
    request: Request,
    control: Control,
    id: str,
    last_event_id: Annotated[str | None, Header(pattern=r"^([0-9]{1,9}:)?[0-9]{1,18}$")] = None,
) -> StreamingResponse:
    """`generation` for each row of the history, run by run; `status` now and then; and `end`."""
    control.find(id)
    run, _, generation = (last_event_id or "-1").rpartition(":")
    cursor = _Cursor(control, id, int(run or 0), int(generation))

    async def stream() -> AsyncIterator[str]:
        endings = request.app.state.endings
        with endings.of(id) as ended, suppress(NoSuchJob):
            while not (cursor.finished or endings.closing):
                ended.clear()
                yield await run_in_threadpool(cursor.advance)
                await wait_for(ended, 0 if cursor.finished else _PAUSE_SECONDS)

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(), media_type="text/event-stream", headers=headers)


class _Cursor:
    def __init__(self, control: Controller, id: str, run: int, generation: int) -> None:
        self._control, self._id = control, id
        self._run, self._generation = run, generation
        self.finished = False

    def advance(self) -> str:
        """The events since the last call."""
        status, _ = self._control.status(self._id)  # first, so that the rows are at least as new
        self.finished = status["state"] in ENDED
        runs = self._control.state(self._id).runs
        text = []
        with self._control.reading(self._id) as plan:
            for run in runs[self._run :]:
                if run.number > self._run:
                    self._run, self._generation = run.number, -1
                for row in tables.history(plan, run, self._generation):
                    self._generation = row["generation"]
                    place = f"{run.number}:{self._generation}" if len(runs) > 1 else self._generation
                    text.append(f"id: {place}\n" + _event("generation", row))
                if not (run.ended or self.finished):
                    break
        return "".join(text) + _event("end" if self.finished else "status", status)


def _event(kind: str, data: Json) -> str:
    return f"event: {kind}\ndata: {json.dumps(data, allow_nan=False)}\n\n"
