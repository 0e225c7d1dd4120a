"""Counts failures by their cause."""

import re
from functools import lru_cache

_DISTINCT_CAUSES = 10  # of one kind, after which those that were raised in the same place count as one
_MOST_CAUSES = 40
_MEASUREMENT = re.compile(
    r"(?<!line)(?<!status)(?<!line )(?<!status )[- ]*\b(0x[0-9a-f]+|\d[\d,_]*\.?\d*(e[-+]?\d+)?) *"
)


def count_cause(counts: dict[str, int], cause: str, calls: int) -> None:
    """Adds calls to the count of the first cause that was like this one."""
    alike = [known for known in counts if _without_measurements(known) == _without_measurements(cause)]
    if not alike and len(counts) >= _DISTINCT_CAUSES:
        alike = [known for known in counts if _origin(known) == _origin(cause)]
    if alike or len(counts) < _MOST_CAUSES:
        cause = alike[0] if alike else cause
        counts[cause] = counts.get(cause, 0) + calls


@lru_cache(maxsize=256)
def _without_measurements(cause: str) -> str:
    """So that "diverged at 1.5" and "diverged at 2.25" count as one."""
    return _MEASUREMENT.sub("", cause)


@lru_cache(maxsize=256)
def _origin(cause: str) -> list[str]:
    """A traceback's frames, or else the first line, which holds the exit status or the signal."""
    return re.findall(r'File ".*", line \d+', cause) or _without_measurements(cause).splitlines()[:1]
