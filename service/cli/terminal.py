"""What all commands share: where they print, and how they end."""

import json
from enum import IntEnum
from typing import Any, NoReturn

import typer

from islands.display import printable


class Exit(IntEnum):
    FAILED = 1  # the job failed, or the service refused the request
    BAD_INPUT = 2
    UNREACHABLE = 3
    CANCELLED = 4
    INTERRUPTED = 130


def print_json(data: Any) -> None:
    print(json.dumps(data, allow_nan=False))


def note(message: str) -> None:
    """Advice goes to standard error, which leaves standard output to the data."""
    typer.echo(printable(message), err=True)


def fail(message: object, code: Exit = Exit.FAILED) -> NoReturn:
    typer.echo(typer.style("Error: ", fg="red", bold=True) + printable(message), err=True)
    raise SystemExit(code)
