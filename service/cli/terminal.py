"""What all commands share: where they print, and how they end."""

import json
import shutil
import sys
from enum import IntEnum
from pathlib import Path
from typing import IO, Annotated, Any, NoReturn

import typer

from islands.io.display import printable

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The controller's data folder, in which to find its token.")
]


class Exit(IntEnum):
    FAILED = 1  # the job failed, or the service refused the request
    BAD_INPUT = 2
    UNREACHABLE = 3
    CANCELLED = 4
    INTERRUPTED = 130

    @classmethod
    def of(cls, state: str) -> "Exit":
        """For a job that did not succeed."""
        return cls.FAILED if state == "failed" else cls.CANCELLED


def print_json(data: Any) -> None:
    print(json.dumps(data, allow_nan=False))


def print_file(file: IO[bytes]) -> None:
    """A terminal gets text that it cannot obey; a pipe or a file gets the very bytes."""
    file.seek(0)
    if sys.stdout.isatty():
        sys.stdout.writelines(printable(line.decode()) for line in file)
    else:
        shutil.copyfileobj(file, sys.stdout.buffer)


def note(message: str) -> None:
    """Advice goes to standard error, which leaves standard output to the data."""
    typer.echo(printable(message), err=True)


def fail(message: object, code: Exit = Exit.FAILED) -> NoReturn:
    typer.echo(typer.style("Error: ", fg="red", bold=True) + printable(message), err=True)
    raise SystemExit(code)
