"""Sets the runs of two jobs side by side, with a rank test."""

import math
import statistics
from typing import Annotated, Any

from typer import Argument

from islands.errors import JobError
from islands.io.display import number
from service.cli import views
from service.cli.connect import Url, open_job
from service.cli.terminal import Data, Json, note, print_json

Result = dict[str, Any]

_LEVEL = 0.05


def compare(
    first: Annotated[str, Argument(metavar="ID", help="A job with `runs` above 1.")],
    second: Annotated[str, Argument(metavar="ID", help="Another, on the same problem.")],
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """Compare the runs of two jobs with a rank test.

    Example: islands compare ID ID
    """
    results = []
    for id in (first, second):
        with open_job(id, url, data) as job:
            results.append(job.result())
    comparison = compare_results(*results)
    if results[0]["spec"]["stop"] != results[1]["spec"]["stop"]:
        note("These jobs have different stops, so the comparison may be unfair.")
    print_json(comparison) if json else _show(comparison)


def compare_results(first: Result, second: Result) -> Result:
    """With a shared target, runs that meet it rank by what they spent, ahead of all that miss it."""
    from scipy.stats import mannwhitneyu

    for result in (first, second):
        if result["state"] in ("queued", "running"):
            raise JobError(result["id"], "has not ended; wait for it with `islands result --wait`")
        if not result["runs"] or not any(value is not None for value in result["runs"]["values"]):
            raise JobError(result["id"], "has no runs to compare; submit a job of one objective with runs = 30")
    objective = first["objectives"][0]
    if objective["direction"] != second["objectives"][0]["direction"]:
        raise JobError("", "one job minimises and the other maximises; compare jobs on the same problem")
    target, other_target = (result["spec"]["stop"].get("target") for result in (first, second))
    target = target if target == other_target else None
    sign = 1 if objective["direction"] == "minimize" else -1

    merits = [_merits(result["runs"], sign, target) for result in (first, second)]
    ranks = {merit: rank for rank, merit in enumerate(sorted({*merits[0], *merits[1]}))}
    test = mannwhitneyu(*([ranks[merit] for merit in job] for job in merits))
    p_value = 1.0 if len(ranks) == 1 else float(test.pvalue)
    first_wins = 1 - float(test.statistic) / (len(merits[0]) * len(merits[1]))
    return {
        "objective": objective,
        "target": target,
        "jobs": [{"id": result["id"], "name": result["name"], "runs": result["runs"]} for result in (first, second)],
        "test": "Mann-Whitney U, two-sided",
        "p_value": p_value,
        "first_wins": first_wins,
        "better": None if p_value >= _LEVEL else (first if first_wins > 0.5 else second)["id"],
    }


def _merits(runs: Result, sign: int, target: float | None) -> list[tuple[int, float]]:
    """What each run is ranked by, least first. A run without a value comes last."""
    merits = []
    for value, spent in zip(runs["values"], runs["evaluations"], strict=True):
        score = math.inf if value is None else sign * value
        merits.append((0, spent) if target is not None and score <= sign * target else (1, score))
    return merits


def _show(comparison: Result) -> None:
    jobs, objective = comparison["jobs"], comparison["objective"]
    runs = [job["runs"] for job in jobs]
    rows = [["name", *(job["name"] or "-" for job in jobs)]]
    labels = {"count": "runs", "median": "median", "mean": "mean", "std": "std"}
    if comparison["target"] is not None:
        labels["hits"] = "met the target"
    rows += [[label, *(number(figures[key]) for figures in runs)] for key, label in labels.items()]
    rows.append(["median evaluations", *(number(statistics.median(figures["evaluations"])) for figures in runs)])
    views.show_table([f"{objective['direction']} {objective['name']}", *(job["id"] for job in jobs)], rows)
    views.say(f"\n{comparison['test']}: p = {comparison['p_value']:.2g}")
    if comparison["target"] is not None:
        views.say("Runs that met the target rank by the evaluations that they spent.")
    if comparison["better"] is None:
        views.say(f"No difference is shown at the {_LEVEL:.0%} level.")
    else:
        share = max(comparison["first_wins"], 1 - comparison["first_wins"])
        views.say(f"{comparison['better']} is better: it wins {share:.0%} of all pairs of runs, a tie counting half.")
