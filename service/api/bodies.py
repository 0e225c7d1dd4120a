"""Reads request bodies within their limits, and writes JSON replies."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi import HTTPException, Request, Response

from islands.errors import JobError
from islands.io.jobfile import parse_job


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"the request is over the limit of {limit:,} bytes; docs/limits.md lists the limits")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise too_large
        yield chunk


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


def parse_table(body: bytes, request: Request) -> dict[str, Any]:
    """JSON, unless the request says that it is TOML."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise JobError("", "the request is not UTF-8 text; send binary files to POST /v1/files") from None
    return parse_job(text, "toml" not in request.headers.get("content-type", ""), "the request")


def json_reply(
    data: Mapping[str, Any] | None,
    texts: Mapping[str, str] = {},
    status: int = 200,
    headers: Mapping[str, str] | None = None,
) -> Response:
    """`texts` are further entries that are JSON already, which saves parsing a large spec for every poll."""
    body = json.dumps(data, allow_nan=False)
    if texts:
        body = body[:-1] + "".join(f', "{key}": {text}' for key, text in texts.items()) + "}"
    return Response(body, status, headers, "application/json")
