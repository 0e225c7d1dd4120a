"""Sends a table as JSON or CSV through a temporary file, so that its size costs the controller no memory."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, Any

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse

from islands.io.spreadsheet import write_csv

_CHUNK_BYTES = 2**20


@dataclass
class Table:
    name: str
    rows: Iterable[dict[str, Any]]
    total: int  # rows in all of its pages
    partial: str | None = None  # what even all of its pages leave out


def as_json(table: Table) -> Response:
    def write(file: IO[bytes]) -> None:
        file.write(f'{{"{table.name}": ['.encode())
        for place, row in enumerate(table.rows):
            file.write((b", " if place else b"") + json.dumps(row, allow_nan=False).encode())
        file.write(f'], "total": {table.total}, "partial": {json.dumps(table.partial)}}}'.encode())

    return _send(write, "application/json", {})


def as_csv(table: Table) -> Response:
    rows = iter(table.rows)
    headers = {"Content-Disposition": f'attachment; filename="{table.name}.csv"', "X-Total-Count": str(table.total)}
    if table.partial:
        headers["X-Partial"] = table.partial
        if first := next(rows, None):  # a saved file has no headers, and a line of comment would break its readers
            rows = chain([first | {"partial": table.partial}], rows)
    return _send(partial(write_csv, rows), "text/csv", headers)


def _send(write: Callable[[IO[bytes]], None], media_type: str, headers: dict[str, str]) -> Response:
    """All is written before any is sent, so that a fault gets its own status and a slow reader holds no lock."""
    file = tempfile.SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115  (`chunks` closes it)
    try:
        write(file)
    except OSError as error:
        raise HTTPException(500, f"the controller cannot use its temporary folder: {error.strerror}") from None

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    return StreamingResponse(chunks(), headers=headers | {"Content-Length": str(file.tell())}, media_type=media_type)
