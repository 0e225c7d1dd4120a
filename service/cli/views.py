"""Statuses, results and lists as people read them. Everything passes through `_text`, so nothing is markup."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from islands.evaluators.causes import in_one_line
from islands.io.display import duration, headline, number, printable
from service.cli.terminal import note

Data = Mapping[str, Any]

_COLOURS = {"queued": "yellow", "running": "cyan", "succeeded": "green", "failed": "red", "cancelled": "yellow"}
_SHOWN_VALUES = 60
_SHOWN_ROWS = 15
_SHOWN_COLUMNS = 6
_SHOWN_CAUSES = 5
_SHOWN_CAUSE_LENGTH = 300


def _text(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text(printable(value), style)


def say(*parts: object) -> None:
    """Prints a line whole, so that a formula or a traceback can be copied."""
    Console().print(Text.assemble(*map(_text, parts)), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in header:
        table.add_column(_text(name), overflow="fold", no_wrap=name == "id")
    for row in rows:
        table.add_row(*map(_text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # one line a row, for grep
    console.print(Padding.indent(table, indent))


def show_status(status: Data) -> None:
    _show_summary(status)
    if status["best"]:
        say("best: ", _text(headline(status["best"]), "bold"))


def show_result(result: Data, url_option: str) -> None:
    _show_summary(result)
    if result["best"]:
        _show_solution(result["best"])
    if result.get("front"):
        _show_front(result["front"])
    if runs := result.get("runs"):
        _heading(f"Over {runs['count']} runs")
        figures = {key: runs[key] for key in ("mean", "std", "median")}
        if result["spec"]["stop"].get("target") is not None:
            figures["met the target"] = runs["hits"]
        _show_values(figures)
    note(f"\nAll of it, with every digit: islands result {result['id']} --json{url_option}")


def show_jobs(jobs: Iterable[Data]) -> None:
    show_table(
        ["id", "name", "state", "done", "best", "time", "submitted"],
        (
            [
                job["id"],
                " ".join((job["name"] or "-").split()),
                _text(job["state"], _COLOURS[job["state"]]),
                f"{job['progress'] or 0:.0%}",
                headline(job["best"]),
                duration(job["seconds"]),
                time.strftime("%b %d %H:%M", time.localtime(job["created"])),
            ]
            for job in jobs
        ),
    )


def _show_summary(status: Data) -> None:
    state = status["state"]
    detail = f" (stop: {status['stop_reason']})" if status["stop_reason"] else ""
    if state == "running":
        detail = f", {status['progress'] or 0:.0%} done"
        detail += f", about {duration(status['seconds_left'])} left" if status.get("seconds_left") else ""
    say(_text(status["name"] or "job", "bold"), f" {status['id']}: ", _text(state, _COLOURS[state]), detail)
    busy = f", {status['busy']:,} running" if status["busy"] else ""
    calls = f" ({status['calls']:,} calls{busy})" if status["spec"].get("evaluator") else ""
    say(
        f"{status['evaluations']:,} evaluations{calls}, generation {status['generation']:,}, "
        f"{duration(status['seconds'])}, seed {status['spec']['seed']}, ",
        "repeatable" if status["repeatable"] else "not repeatable",
    )
    for remark in status["notes"]:
        say(_text("note: ", "yellow"), remark)
    if status.get("waiting"):
        say(_text("waiting: ", "yellow"), status["waiting"])
    if failures := [f"{count:,} {failure}" for failure, count in status["failures"].items() if count]:
        say(_text("failed evaluations: ", "yellow"), ", ".join(failures))
        _show_causes(status["causes"])
    if status["error"]:
        say(_text("error: ", "red"), status["error"])


def _show_causes(causes: list[Data]) -> None:
    whole = len(causes) <= _SHOWN_CAUSES
    for cause in causes[:_SHOWN_CAUSES]:
        text = (cause["cause"] or "").strip()
        line = in_one_line(text)[:_SHOWN_CAUSE_LENGTH]
        whole &= line == text
        say(f"  {cause['count']:,} x {cause['failure']}: {line}")
    if not whole:
        say("  ... --json gives the causes in full")


def _heading(title: str) -> None:
    say("\n", _text(title, "bold"))


def _show_solution(solution: Data) -> None:
    if not solution["feasible"]:
        warning = "Nothing feasible was found. This is the nearest, and misses the constraints by"
        say("\n", _text(f"{warning} {number(solution['violation'])}.", "bold yellow"))
    if solution["objectives"]:
        _heading(f"Best (the mean of {solution['samples']} samples)" if solution.get("samples") else "Best")
        _show_values(solution["objectives"])
    for title in ("variables", "outputs"):
        if solution[title]:
            _heading(title.capitalize())
            _show_values(solution[title])


def _show_values(values: Data) -> None:
    names = list(values)[:_SHOWN_VALUES]
    width = max(map(len, names))
    for name in names:
        say("  ", _text(name.ljust(width), "cyan"), "  ", _value(values[name]))
    if len(values) > len(names):
        say(f"  ... {len(values):,} in all; --json gives them")


def _value(value: Any) -> str:
    if isinstance(value, list):
        more = f", ... {len(value):,} in all; --json gives them" if len(value) > _SHOWN_VALUES else ""
        return f"[{', '.join(map(_value, value[:_SHOWN_VALUES]))}{more}]"
    if isinstance(value, float):
        return number(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _show_front(front: list[Data]) -> None:
    names = list(front[0]["objectives"])
    ordered = sorted(front, key=lambda solution: solution["objectives"][names[0]] or 0)
    count = min(len(front), _SHOWN_ROWS)
    shown = [ordered[place * (len(front) - 1) // max(count - 1, 1)] for place in range(count)]
    _heading(f"Front: {len(front):,} solutions" + (f", {count} shown; --json gives all" if count < len(front) else ""))
    variables = [name for name, value in front[0]["variables"].items() if not isinstance(value, list | dict)]
    variables = variables[:_SHOWN_COLUMNS]
    rows = (
        [*solution["objectives"].values(), *(solution["variables"][name] for name in variables)] for solution in shown
    )
    show_table([*names, *variables], ([_value(value) for value in row] for row in rows), indent=2)
    if hidden := len(front[0]["variables"]) - len(variables):
        say(f"  ... and {hidden:,} more of the variables; --json or --csv front gives them")
