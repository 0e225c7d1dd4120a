"""The commands that start, change, stop and remove jobs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from islands.client.client import JobHandle
from islands.errors import Unreachable
from islands.io.jobfile import load_job
from islands.plots import check_plot
from service.cli import views
from service.cli.connect import Id, Url, connect, open_job, url_option
from service.cli.runs import KeptRun
from service.cli.terminal import Data, Exit, Json, fail, note, print_json

JobFile = Annotated[Path, Argument(metavar="JOB", help="A .toml or .json job file.")]
Seed = Annotated[int | None, Option(metavar="N", help="Replaces the job's seed.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw the result, as .png or .svg.")]
OwnWorkers = Annotated[
    int | None, Option(min=1, metavar="N", help="Workers, when there is no URL.", show_default="the usable cores")
]

_STARTING_SECONDS = 5  # a controller that was started a moment ago gets this long to open its port


def run(
    job: JobFile,
    url: Url = None,
    json: Json = False,
    seed: Seed = None,
    plot: Plot = None,
    workers: OwnWorkers = None,
    data: Data = None,
) -> None:
    """Run a job and print its answer. With no URL, a service is started just for it, and the job is kept.

    Example: islands run wing.toml --plot wing.png
    """
    load_job(job)  # a slip of syntax need not wait for a service
    if plot:
        check_plot(plot)
    if url:
        with connect(url, data, _STARTING_SECONDS) as client:
            _follow(client.submit(job, **_given(seed=seed)), url, json, plot)
        return
    kept = KeptRun.create()
    with kept.open(workers) as client:
        handle = client.submit(job, **_given(seed=seed))
        kept.keep(client)
        _follow(handle, url, json, plot, hosted=True)


def submit(job: JobFile, url: Url = None, json: Json = False, seed: Seed = None, data: Data = None) -> None:
    """Hand a job to the controller, and print its id.

    Example: ID=$(islands submit wing.toml)
    """
    with connect(url, data, _STARTING_SECONDS) as client:
        handle = client.submit(job, **_given(seed=seed))
        if json:
            print_json(handle.status())
        else:
            print(handle.id)
            note(f"Follow it with: islands result {handle.id} --wait{url_option(url)}")


def resume(
    id: Id,
    evaluations: Annotated[int | None, Option(metavar="N", help="Stop at this many evaluations in all.")] = None,
    generations: Annotated[int | None, Option(metavar="N", help="Stop at this many generations in all.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Stop at this much running time in all.")] = None,
    target: Annotated[float | None, Option(metavar="X", help="Stop at this value of the objective.")] = None,
    stagnation: Annotated[int | None, Option(metavar="N", help="Stop after N generations without gain.")] = None,
    wait: Annotated[bool, Option("--wait", help="Follow the job to its end, as `run` does.")] = False,
    url: Url = None,
    json: Json = False,
    plot: Plot = None,
    workers: OwnWorkers = None,
    data: Data = None,
) -> None:
    """Continue an ended or interrupted job. Any stop given here replaces the whole of its old one.

    Example: islands resume ID --evaluations 20000 --wait
    """
    stop = _given(
        evaluations=evaluations, generations=generations, seconds=seconds, target=target, stagnation=stagnation
    )
    if plot:
        check_plot(plot)
    kept = KeptRun.find(id)
    with kept.open(workers) if kept else connect(url, data) as client:
        handle = client.job(id)
        status = handle.status()
        if not stop and (reason := status["stop_reason"]):
            note(f"This job has met its stop by {reason}. To go further, give a new one, such as --evaluations N.")
        elif evaluations and evaluations * status["spec"]["runs"] == status["evaluations"]:
            note(f"--evaluations is a total, and this job has made {status['evaluations']:,}. Give more to go further.")
        handle.resume(stop or None)
        if kept:
            kept.keep(client)
        if kept or wait or plot:
            _follow(handle, url, json, plot, hosted=kept is not None)
        else:
            (print_json if json else views.show_status)(handle.status())


def change(
    id: Id,
    name: Annotated[str | None, Option(metavar="TEXT", help="A label for lists and the dashboard.")] = None,
    priority: Annotated[int | None, Option(metavar="N", help="Freed workers go to the highest.")] = None,
    parallelism: Annotated[
        str | None, Option(metavar="N|auto", help="How many calls run at once. The job is then not repeatable.")
    ] = None,
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """Change a job's name, priority or parallelism, even while it runs.

    Example: islands set ID --parallelism auto
    """
    calls = int(parallelism) if parallelism and parallelism.isdecimal() else parallelism
    if isinstance(calls, str) and calls != "auto":
        fail(f"--parallelism takes a number of calls or auto, not {calls!r}", Exit.BAD_INPUT)
    if not (changes := _given(name=name, priority=priority, parallelism=calls)):
        fail("say what to change, with --name, --priority or --parallelism", Exit.BAD_INPUT)
    with open_job(id, url, data) as handle:
        (print_json if json else views.show_status)(handle.change(**changes))


def cancel(id: Id, url: Url = None, json: Json = False, data: Data = None) -> None:
    """Stop a job. It keeps its result, and can be resumed.

    Example: islands cancel ID
    """
    with open_job(id, url, data) as handle:
        (print_json if json else views.show_status)(handle.cancel())


def delete(
    ids: Annotated[list[str], Argument(metavar="ID...", help="The jobs.")],
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """Remove ended jobs and their data, for good.

    Example: islands delete ID
    """
    for id in ids:
        if kept := KeptRun.find(id):
            kept.delete(id)
        else:
            with connect(url, data) as client:
                client.job(id).delete()
        note(f"Deleted {id}.")
    if json:
        print_json({"deleted": ids})


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _follow(job: JobHandle, url: str | None, json: bool, plot: Path | None, hosted: bool = False) -> None:
    interrupted = False
    try:
        result = job.wait(progress=True)
    except KeyboardInterrupt:
        interrupted = True
        job.cancel()
        result = job.result()
    except Unreachable:
        verb = "resume" if hosted else "result"
        note(f"The job is stored. Go on with: islands {verb} {job.id} --wait{url_option(url)}")
        raise
    print_json(result) if json else views.show_result(result, url_option(url))
    if result["state"] == "cancelled":
        note(f"\nStopped, with nothing lost. Go on with: islands resume {job.id} --wait{url_option(url)}")
    elif hosted:
        note(f"The job and its calls are kept until: islands delete {job.id}")
    if json and result["error"]:
        note(result["error"])
    if plot and result["best"]:
        job.plot(plot)
        note(f"Drew {plot}.")
    if result["state"] != "succeeded":
        raise SystemExit(Exit.INTERRUPTED if interrupted else Exit.of(result["state"]))
