"""The progress bar of `islands run`, `islands.run` and `Job.wait`."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from islands.io.display import duration, headline, printable

Show = Callable[[Mapping[str, Any]], None]

_LOG_SECONDS = 10


@contextmanager
def show_progress() -> Iterator[Show]:
    """Yields a function that takes a status. It draws on standard error, and writes occasional lines to a log."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not (console.is_interactive or console.is_jupyter):
        yield _line_writer(console)
        return
    figures = TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold"))
    bar = Progress(BarColumn(20), TaskProgressColumn(), figures, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("starting", total=None)
    with bar:
        yield lambda status: bar.update(task, total=1, completed=status.get("progress") or 0, description=_say(status))


def _line_writer(console: Console) -> Show:
    last = time.monotonic()

    def write(status: Mapping[str, Any]) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            console.print(f"{status.get('progress') or 0:4.0%}  {_say(status)}", soft_wrap=True)

    return write


def _say(status: Mapping[str, Any]) -> str:
    parts = [f"{status['evaluations']:,} evaluations"] if status["evaluations"] or not status.get("waiting") else []
    if status.get("busy"):
        parts.append(f"{status['busy']:,} running")
    if status.get("best"):
        parts.append(f"best {headline(status['best'])}")
    if failed := sum(status.get("failures", {}).values()):
        parts.append(f"{failed:,} failed")
    if not status.get("repeatable", True):
        parts.append("not repeatable")
    if status.get("waiting"):
        parts.append(f"waiting: {status['waiting']}")
    elif status.get("seconds_left"):
        parts.append(f"{duration(status['seconds_left'])} left")
    return printable("\n".join([", ".join(parts), *status.get("notes", ())]))
