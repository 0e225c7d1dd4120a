"""Shared memory in which the runner notes each reply before it makes the next call.

So a round trip serves many calls, yet a crash loses only the call that caused it, and the owner can see how long the
present call has run.
"""

import mmap
import os
import tempfile
from typing import Any

from islands.core import limits
from islands.core.serialization import unpack_all

# The marks at its head: where the complete records end, when the running call began (by time.monotonic, which all
# processes share; 0 between calls), and how many tries of that call have failed.
END, BEGAN, FAILED_TRIES = range(3)
_START = 3 * 8
FULL = _START + 2**20  # no call starts once the records reach this far
_SIZE = FULL + limits.EVALUATOR_OUTPUT_BYTES


def shared_file() -> int:
    if hasattr(os, "memfd_create"):
        file = os.memfd_create("islands-journal")
    else:
        file, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(file, _SIZE)
    return file


class Journal:
    """A record is [seconds, reply]. A reply is a number, a table of outputs, or the list [failure, cause]."""

    def __init__(self, file: int = -1) -> None:
        self.memory = mmap.mmap(file, _SIZE)
        self.marks = memoryview(self.memory)[:_START].cast("d")

    def clear(self) -> None:
        self.marks[END], self.marks[BEGAN], self.marks[FAILED_TRIES] = _START, 0, 0

    def records(self) -> list[Any]:
        return unpack_all(self.memory[_START : int(self.marks[END])])
