"""Pictures of a result, drawn with Matplotlib (the `plot` extra)."""

import importlib.util
import itertools
import math
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from islands.errors import JobError, unknown
from islands.io.display import number, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["convergence", "front", "tour", "fit"]
Result = Mapping[str, Any]

_INK, _ACCENT = "#0f766e", "#ea580c"
_MOST_ISLANDS = 16
_MOST_OBJECTIVES = 5


def plot(result: Result, path: str | Path | None = None, kind: Kind | None = None) -> "Figure":
    """Draws a result that holds its `history`, as that of `islands.run` does, and saves it if `path` is given.

    With no `kind` it draws what suits the job best. Raises JobError for a picture that the job does not have.
    """
    check_plot(path)
    from matplotlib.figure import Figure

    kinds = _kinds(result)
    if not kinds:
        raise JobError("", "this job has no score to draw" + (" yet" if result["state"] == "running" else ""))
    if kind is not None and kind not in kinds:
        raise JobError("kind", f"this job has no {kind} picture; use one of: {', '.join(kinds)}")
    figure = Figure(figsize=(7.5, 5), dpi=150, layout="constrained")
    _DRAW[kind or kinds[0]](figure, result)
    figure.suptitle(_label(result.get("name") or ""), parse_math=False, fontweight="bold")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        for text in (axes.xaxis.label, axes.yaxis.label, axes.title):
            text.set(text=_label(text.get_text()), parse_math=False)  # a user's $ is not TeX
    if path is not None:
        figure.savefig(path)
    return figure


def check_plot(path: str | Path | None) -> None:
    """Refuses at once what `plot` could not do after a long run."""
    if importlib.util.find_spec("matplotlib") is None:
        raise JobError("", "plots need Matplotlib; install it with `pip install matplotlib`")
    if path is not None and (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise JobError("", unknown("picture format", suffix, [".png", ".svg", ".pdf"]))
    if path is not None and not Path(path).parent.is_dir():
        raise JobError("", f"there is no folder {str(Path(path).parent)!r} for the picture")


def _kinds(result: Result) -> list[str]:
    kinds = [picture["type"]] if (picture := result.get("picture")) and picture["type"] in _DRAW else []
    if result.get("front") and len(result["objectives"]) > 1:
        kinds.append("front")
    if any(row["best"] is not None for row in result.get("history", [])):
        kinds.append("convergence")
    return kinds


def _label(text: str) -> str:
    return "\n".join(textwrap.wrap(printable(text), 80, max_lines=2, placeholder=" ..."))


def _convergence(figure: "Figure", result: Result) -> None:
    axes = figure.add_subplot()

    def column(rows: list[Any], key: str) -> list[float]:
        return [math.nan if row[key] is None else row[key] for row in rows]

    if band := result.get("band"):
        spent, values = column(band, "evaluations"), column(band, "median")
        low, high = column(band, "low"), column(band, "high")
        axes.fill_between(spent, low, high, color=_INK, alpha=0.2, linewidth=0, label="middle half of the runs")
        axes.plot(spent, values, color=_INK, linewidth=2, label="median run")
        values = [*low, *high]
    else:
        rows = [row for row in result["history"] if row["run"] == result["history"][0]["run"]]
        spent, values = column(rows, "evaluations"), column(rows, "best")
        islands: dict[int, list[dict[str, Any]]] = {}
        for row in rows:
            for entry in row["islands"][:_MOST_ISLANDS]:
                islands.setdefault(entry["island"], []).append({**entry, "evaluations": row["evaluations"]})
        for place, entries in enumerate(islands.values() if len(islands) > 1 else []):
            label = None if place else "each island's best"
            axes.plot(column(entries, "evaluations"), column(entries, "best"), linewidth=0.8, alpha=0.6, label=label)
        axes.plot(spent, values, color=_INK, linewidth=2, label="best so far", marker="o" if len(rows) == 1 else "")
    values = [value for value in values if not math.isnan(value)]
    positive = [value for value in values if value > 0]
    if positive and min(values) >= 0 and max(positive) > 1000 * min(positive):
        axes.set_yscale("log")
    axes.set(xlabel="evaluations", ylabel=result["objectives"][0]["name"])
    axes.legend(frameon=False)


def _front(figure: "Figure", result: Result) -> None:
    names = [objective["name"] for objective in result["objectives"]][:_MOST_OBJECTIVES]
    side = len(names) - 1
    if side > 1:
        figure.set_size_inches(3.2 * side + 1, 2.6 * side + 1)
    for (column, x), (row, y) in itertools.combinations(enumerate(names), 2):
        axes = figure.add_subplot(side, side, (row - 1) * side + column + 1, xlabel=x, ylabel=y)
        for solutions, label, size, colour in (
            (result["front"], "front", 18, _INK),
            ([result["best"]], "best", 60, _ACCENT),
        ):
            points = [solution["objectives"] for solution in solutions]
            axes.scatter([point[x] for point in points], [point[y] for point in points], size, colour, label=label)
    figure.axes[0].legend(frameon=False)


def _tour(figure: "Figure", result: Result) -> None:
    points = [result["picture"]["points"][stop] for stop in result["best"]["variables"]["tour"]]
    axes = figure.add_subplot(aspect="equal", adjustable="datalim")
    x, y = zip(*(point[:2] for point in [*points, points[0]]), strict=True)
    axes.plot(x, y, color=_INK, linewidth=1, marker="o", markersize=3 if len(points) < 500 else 0)
    axes.set_title(f"{len(points):,} stops, length {number(result['best']['objectives']['length'])}")


def _fit(figure: "Figure", result: Result) -> None:
    fit = result["picture"]
    axes = figure.add_subplot(xlabel=f"{fit['target']} in the data", ylabel=f"{fit['target']} by the formula")
    axes.scatter(fit["actual"], fit["predicted"], 12, _INK, alpha=0.6, linewidths=0)
    ends = [min(fit["actual"]), max(fit["actual"])]
    axes.plot(ends, ends, color=_ACCENT, linewidth=1, label="a perfect fit")
    axes.set_title(str(result["best"]["variables"].get("formula", "")), fontsize=9)
    axes.legend(frameon=False)


_DRAW: dict[str, Callable[["Figure", Result], None]] = {
    "convergence": _convergence,
    "front": _front,
    "tour": _tour,
    "fit": _fit,
}
