"""The errors that reach users."""

from collections.abc import Iterable
from difflib import get_close_matches


class JobError(ValueError):
    """A job that cannot run: `field` is a dotted path into it, and `message` says how to mend it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class JobFailed(RuntimeError):
    """An accepted job cannot go on, as when its evaluator cannot be imported."""


class ServiceError(RuntimeError):
    """The controller refused a request, with this HTTP `status`."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unreachable(ServiceError):
    """No controller answers."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Words the refusal of a name, with the nearest known one or else the choices."""
    choices = sorted(known)
    typed = str(name).lower()[:100]
    nearest = sorted(get_close_matches(typed, choices, n=2), key=lambda choice: choice[:1] != typed[:1])
    if nearest:
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    return f"unknown {what} {name!r}; " + (f"use one of: {listed}" if choices else "there are none")
