"""A whole table as one CSV file, where the API's own routes give a page at a time."""

import csv
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from islands.core import limits
from service.api import jobs, tables
from service.api.context import Control
from service.api.spreadsheets import csv_reply

router = APIRouter(tags=["tables"])

csv.field_size_limit(2**31 - 1)  # a long array or a traceback is one cell


@router.get("/v1/jobs/{id}/{table}.csv", response_class=StreamingResponse)
def download(
    request: Request, control: Control, id: str, table: Literal["history", "population", "evaluations", "front"]
) -> Response:
    """The whole of a table as one CSV file."""
    control.find(id)
    if table == "front":
        front = json.loads(bytes(jobs.result(control, id).body))["front"]
        return csv_reply("front", front, len(front))
    if table == "history":
        return tables.history(request, control, id, format="csv")
    route = tables.population if table == "population" else tables.evaluations
    pages = _join(lambda offset: route(request, control, id, limit=limits.PAGE_ROWS, offset=offset, format="csv"))
    headers = {"Content-Disposition": f'attachment; filename="{table}.csv"'}
    return StreamingResponse(pages, media_type="text/csv", headers=headers)


def _join(page_at: Callable[[int], Response]) -> Iterator[str]:
    """Pages wait on disk until the last is read, because any of them may bring a new column."""
    columns: dict[str, None] = {}
    with tempfile.TemporaryFile("w+") as spool:
        offset, total = 0, 1
        while offset < total:
            page = page_at(offset)
            rows = list(csv.DictReader(io.StringIO(bytes(page.body).decode(), newline="")))
            if not rows:
                break
            total = total if offset else int(page.headers["X-Total-Count"])  # a running job never stops adding rows
            offset += len(rows)
            columns |= dict.fromkeys(rows[0])
            print(json.dumps(rows), file=spool)
        spool.seek(0)
        for number, line in enumerate(spool):
            text = io.StringIO()
            writer = csv.DictWriter(text, list(columns))
            if number == 0:
                writer.writeheader()
            writer.writerows(json.loads(line))
            yield text.getvalue()
