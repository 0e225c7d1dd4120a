"""Sets the runs of two jobs side by side, with a rank test."""

import hashlib
import math
import re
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
_REFERENCE_POINT = 1.1  # where each objective runs from 0 at the best value on any front to 1 at the worst
_MOST_EXACT_OBJECTIVES = 5  # the time of an exact hypervolume grows exponentially with them
_HYPERVOLUME = {"name": "hypervolume", "direction": "maximize"}
# Keys of an evaluator or a ready-made problem that steer the search, and leave each candidate's score as it is.
_NOT_SCORING = {"timeout", "retries", "resources", "noisy", "batch", "inputs", "functions", "max_size"}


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
    results: list[Result] = []
    for id in (first, second):
        with open_job(id, url, data) as job:
            result = job.result()
            results.append(result | {"fronts": job.fronts()} if len(result["objectives"]) > 1 else result)
    comparison = compare_results(*results)
    for key in ("stop", "variables", "constraints"):
        if results[0]["spec"].get(key) != results[1]["spec"].get(key):
            note(f"These jobs differ in `{key}`, so the comparison may be unfair.")
    print_json(comparison) if json else _show(comparison)


def compare_results(first: Result, second: Result) -> Result:
    """With a shared target, runs that meet it rank by what they spent, ahead of all that miss it.

    A result with several objectives must also have `fronts`, one for each run.
    """
    from scipy.stats import mannwhitneyu

    _check_same_objectives(first, second)
    for result in (first, second):
        if result["state"] in ("queued", "running"):
            raise JobError(result["id"], "has not ended; wait for it with `islands result --wait`")
        if not result["runs"] or not any(value is not None for value in result["runs"]["values"]):
            raise JobError(result["id"], "has no feasible runs to compare; submit it with runs = 30")
    objective = first["objectives"][0]
    if len(first["objectives"]) > 1:
        objective, (first, second) = _HYPERVOLUME, _with_hypervolumes(first, second)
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


def _check_same_objectives(first: Result, second: Result) -> None:
    ours, theirs = _scoring(first), _scoring(second)
    for part in ours:
        if ours[part] != theirs.get(part, ours[part]):
            raise JobError("", f"these jobs have different objectives: they differ in {part}. Compare like with like")
    if (first["spec"].get("evaluator") or {}).get("type") == "match":
        raise JobError("", "a match job scores its players only against each other, so two cannot be compared")


def _scoring(result: Result) -> dict[str, Any]:
    """What decides the score of a candidate, by part. A part that only one of two jobs has is no difference."""
    spec = result["spec"]
    digests = {
        name: hashlib.sha256(file.encode()).hexdigest() if isinstance(file, str) else file["upload"]
        for name, file in spec["files"].items()
    }
    parts: dict[str, Any] = {"their formulas or directions": [key for key, _ in _objectives(result)]}
    for key in ("evaluator", "problem"):
        table = spec.get(key) or {}
        parts[f"`{key}`"] = {name: value for name, value in table.items() if name not in _NOT_SCORING}
    if spec.get("problem"):
        parts["`problem`"]["file"] = digests.get(spec["problem"].get("file"))
    parts |= {f"`define.{name}`": _plain_formula(value) for name, value in spec.get("define", {}).items()}
    return parts | {f"the file {name!r}": digest for name, digest in digests.items()}


def _objectives(result: Result) -> list[tuple[tuple[str, str], str]]:
    """Each one's direction and formula, with its name, in an order that depends on neither names nor their order."""
    found = []
    for objective in result["objectives"]:
        name, direction = objective["name"], objective["direction"]
        written = result["spec"].get(direction) or name
        found.append(((direction, _plain_formula(written[name] if isinstance(written, dict) else written)), name))
    return sorted(found)


def _plain_formula(value: Any) -> Any:
    return re.sub(r"\s", "", value).replace("**", "^") if isinstance(value, str) else value


def _with_hypervolumes(*results: Result) -> list[Result]:
    """The results, with each run's hypervolume as its value."""
    import moocore
    import numpy as np

    jobs = []
    for result in results:
        signs = {name: 1 if direction == "minimize" else -1 for (direction, _), name in _objectives(result)}
        rows = ([[point[name] * sign for name, sign in signs.items()] for point in run] for run in result["fronts"])
        jobs.append([np.array(front, float).reshape(-1, len(signs)) for front in rows])
    points = np.vstack([front for fronts in jobs for front in fronts])
    ideal, span = points.min(axis=0), np.ptp(points, axis=0)
    span[span == 0] = 1
    reference = np.full(len(span), _REFERENCE_POINT)

    def volume(front: Any) -> float:
        if not len(front):
            return 0.0
        if len(span) > _MOST_EXACT_OBJECTIVES:
            return float(moocore.hv_approx((front - ideal) / span, ref=reference, seed=0))
        return float(moocore.hypervolume((front - ideal) / span, ref=reference))

    measured = []
    for result, fronts in zip(results, jobs, strict=True):
        values = list(map(volume, fronts))
        figures = {
            "mean": statistics.mean(values),
            "std": statistics.stdev(values),
            "median": statistics.median(values),
        }
        measured.append(result | {"runs": result["runs"] | figures | {"values": values}})
    return measured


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
