"""Notices a call that is about to take all of the machine's memory, before everything else suffers."""

from contextlib import suppress
from time import monotonic

import psutil

from islands.processes.capacity import usable_memory

CHECK_SECONDS = 0.1
_MOST_HELD_PER_FREE_BYTE = 12  # so a call that is alone may have 92% of what it found free
_LONGEST_PATIENCE_SECONDS = 1.0


class MemoryWatch:
    """Each call has its own. The larger a call, the sooner it gives way, so those beside it go on unharmed."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._next_check = monotonic() + CHECK_SECONDS
        self._short_since: float | None = None

    def must_end(self) -> bool:
        """Whether the descendants of `root` hold too much. It is cheap to ask often."""
        if (now := monotonic()) < self._next_check:
            return False
        self._next_check = now + CHECK_SECONDS
        memory = usable_memory()
        allowed = memory.free * _MOST_HELD_PER_FREE_BYTE
        if allowed > memory.total or allowed >= (held := self._held()):
            self._short_since = None
            return False
        self._short_since = self._short_since or now
        return now - self._short_since >= _LONGEST_PATIENCE_SECONDS * (1 - 2 * held / memory.total)

    def _held(self) -> int:
        held = 0
        with suppress(psutil.Error):
            for process in psutil.Process(self._root).children(recursive=True):
                with suppress(psutil.Error):
                    usage = process.memory_info()
                    held += usage.rss - getattr(usage, "shared", 0)
        return held
