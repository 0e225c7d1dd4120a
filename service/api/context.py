"""What routes get from the application."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from fastapi import Depends, Request

from service.controller import Controller


class Endings:
    """Wakes the requests that are waiting for a job to end."""

    def __init__(self) -> None:
        self._events: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.closing = False

    @contextmanager
    def of(self, id: str) -> Iterator[asyncio.Event]:
        """Enter before reading the job's state, so that an end cannot slip in between."""
        event = asyncio.Event()
        self._events[id].add(event)
        try:
            yield event
        finally:
            self._events[id].discard(event)
            if not self._events[id]:
                del self._events[id]

    def announce(self, id: str) -> None:
        for event in self._events.get(id, ()):
            event.set()

    def close(self) -> None:
        """Lets every waiting request finish, so that the server can stop."""
        self.closing = True
        for id in self._events:
            self.announce(id)


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


async def _controller(request: Request) -> Controller:
    return request.app.state.controller


Control = Annotated[Controller, Depends(_controller)]
