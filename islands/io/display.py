"""How figures and users' text are worded for people, in terminals and pictures."""

import logging
import re
from collections.abc import Mapping
from typing import Any

# Control characters but for the line break and tab, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spells out the characters that a terminal would obey instead of showing."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def printable_log() -> logging.Handler:
    """A log on standard error. Its tracebacks can hold users' text."""

    class Printable(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(Printable("%(asctime)s %(message)s"))
    return handler


def number(value: float | None, digits: int = 7) -> str:
    if value is None:
        return "-"
    return str(int(value)) if abs(value) < 1e15 and value == int(value) else f"{value:.{digits}g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes} min {int(seconds % 60)} s"
    return f"{minutes // 60} h {minutes % 60} min" if minutes < 48 * 60 else f"{minutes // 1440} days"


def headline(best: Mapping[str, Any] | None) -> str:
    """A solution's objectives in a few characters."""
    if not best:
        return "-"
    values = ", ".join(number(value, 6) for value in best["objectives"].values()) or "-"
    return values if best["feasible"] else f"{values} (infeasible)"
