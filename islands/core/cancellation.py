"""Lets long work be given up between its steps, since no other thread can stop a kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_signal: ContextVar[Event | None] = ContextVar("cancellation", default=None)


class Cancelled(Exception):
    """The work was given up, as asked."""


@contextmanager
def cancelled_by(event: Event) -> Iterator[None]:
    token = _signal.set(event)
    try:
        yield
    finally:
        _signal.reset(token)


def raise_if_cancelled() -> None:
    if (event := _signal.get()) and event.is_set():
        raise Cancelled
