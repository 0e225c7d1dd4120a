"""What the owner asks of a runner, and how it travels. Requests are pickled; responses never are."""

import os
import pickle
import select
import socket
import struct
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from islands.processes.threads import thread_count

_LENGTH = struct.Struct("Q")
_SPIN_SECONDS = 0.0003
_RESTING_TURNS = 20


class Setup(NamedTuple):
    spec: dict[str, Any]
    names: list[str]  # of the variables
    folder: Path
    defined: list[str]  # the other names that a command's fields may have

    @property
    def threads(self) -> int:
        return thread_count(self.spec["resources"].get("cpus", 1))


class CallRequest(NamedTuple):
    columns: dict[str, Any]
    seeds: np.ndarray
    whole: bool = False  # one call of a batch function, answered in the response and not in the journal
    failed_tries: int = 0  # that the first row has had

    def to_bytes(self) -> bytes:
        columns = {name: _flatten(cells) for name, cells in self.columns.items()}
        return pickle.dumps((columns, _flatten(self.seeds), self.whole, self.failed_tries), pickle.HIGHEST_PROTOCOL)

    @staticmethod
    def from_bytes(data: bytes) -> "CallRequest":
        columns, seeds, whole, failed_tries = pickle.loads(data)
        return CallRequest(
            {name: _rebuild(cells) for name, cells in columns.items()}, _rebuild(seeds), whole, failed_tries
        )


def send(channel: socket.socket, data: bytes) -> None:
    channel.sendall(_LENGTH.pack(len(data)) + data)  # in one piece, so that the other side wakes once


class SpinWait:
    """Stays awake for a moment in case the other side is quick: waking an idle core costs more than a cheap batch."""

    def __init__(self) -> None:
        self._resting = 0

    def wait(self, events: "select.poll") -> None:
        if self._resting:
            self._resting -= 1
            return
        until, displaced = monotonic() + _SPIN_SECONDS, getrusage(RUSAGE_SELF).ru_nivcsw
        while not events.poll(0) and monotonic() < until:
            os.sched_yield()
        if getrusage(RUSAGE_SELF).ru_nivcsw > displaced:  # something else wants this core
            self._resting = _RESTING_TURNS


def receive(channel: socket.socket, limit: int = 2**63) -> bytes:
    """Raises ConnectionError when the other side has gone, or announces more than `limit` bytes."""
    (length,) = _LENGTH.unpack(_read(channel, _LENGTH.size))
    if length > limit:
        raise ConnectionError("the message is too long")
    return _read(channel, length)


def _read(channel: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:  # a signal can cut the wait short
        if not (more := channel.recv(length - len(data), socket.MSG_WAITALL)):
            raise ConnectionError("the other side has gone")
        data += more
    return data


def _flatten(cells: Any) -> Any:
    """NumPy's own pickling would cost more than the rest of a round trip."""
    if isinstance(cells, np.ndarray) and not cells.dtype.hasobject:
        return cells.shape, cells.dtype.str, bytearray(cells.tobytes())
    return cells


def _rebuild(cells: Any) -> Any:
    return np.ndarray(*cells) if type(cells) is tuple else cells
