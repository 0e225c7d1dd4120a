"""The commands that only look."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from islands.client.client import State, TableName
from islands.io.display import number
from islands.plots import Kind, check_plot
from service.cli import views
from service.cli.connect import IdOrNewest, Url, connect, find_jobs, open_job, url_option
from service.cli.terminal import Data, Exit, Json, note, print_file, print_json


def status(id: IdOrNewest = None, url: Url = None, json: Json = False, data: Data = None) -> None:
    """Show how far a job has come.

    Example: islands status ID
    """
    with open_job(id, url, data) as job:
        (print_json if json else views.show_status)(job.status())


def result(
    id: IdOrNewest = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the job to end. Ctrl-C leaves it running.")] = False,
    csv: Annotated[TableName | None, Option(help="Print this table as CSV instead.")] = None,
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """Print a job's answer, or its best so far.

    Example: islands result ID --csv evaluations > calls.csv
    """
    with open_job(id, url, data) as job:
        found = job.wait(progress=True) if wait else job.result()
        if csv:
            with tempfile.TemporaryFile() as table:
                job.save_csv(csv, table)
                print_file(table)
        elif json:
            print_json(found)
        else:
            views.show_result(found, url_option(url))
    if found["state"] == "failed" or (wait and found["state"] != "succeeded"):
        raise SystemExit(Exit.of(found["state"]))


def list_jobs(
    state: Annotated[State | None, Option(help="Only jobs in this state.")] = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="How many to show.")] = 20,
    offset: Annotated[int, Option(min=0, metavar="N", help="How many to skip.")] = 0,
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """List jobs, newest first.

    Example: islands list --state running
    """
    jobs = find_jobs(url, data, state, limit, offset)
    if json:
        print_json(jobs)
    elif not jobs:
        note(f"There are no {state + ' ' if state else ''}jobs.")
    else:
        views.show_jobs(jobs)
        if len(jobs) == limit:
            note(f"For older ones, add --offset {offset + limit}.")


def plot(
    id: IdOrNewest = None,
    output: Annotated[
        Path | None, Option("--output", "--out", "-o", metavar="FILE", help=".png or .svg", show_default="ID.png")
    ] = None,
    kind: Annotated[Kind | None, Option(help="What to draw.", show_default="what suits the job")] = None,
    url: Url = None,
    json: Json = False,
    data: Data = None,
) -> None:
    """Draw a job's convergence, front, tour or fit.

    Example: islands plot ID --kind convergence -o progress.svg
    """
    check_plot(output)
    with open_job(id, url, data) as job:
        output = output or Path(f"{job.id}.png")
        job.plot(output, kind)
    print_json({"file": str(output)}) if json else views.say(output)


def workers(url: Url = None, json: Json = False, data: Data = None) -> None:
    """Show the machines, and how busy they are.

    Example: islands workers
    """
    with connect(url, data) as client:
        cluster = client.workers()
    if json:
        print_json(cluster)
        return
    views.say(f"{cluster['busy']:,} of {cluster['total']:,} workers are busy.")
    rows = (
        [node["host"], *(number(node[key], 4) for key in ("workers", "busy", "gpus", "memory_gb"))]
        for node in cluster["nodes"]
    )
    views.show_table(["host", "workers", "busy", "gpus", "memory (GB)"], rows)


def dashboard(url: Url = None, json: Json = False, data: Data = None) -> None:
    """Print a link that signs a browser in. It works once.

    Example: islands dashboard
    """
    with connect(url, data) as client:
        link = client.dashboard_link()
    print_json({"link": link}) if json else views.say(link)
