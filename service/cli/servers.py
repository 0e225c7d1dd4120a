"""The commands that start a controller or a worker. Ray is imported only once their options are known to be good."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, Option

from service import settings
from service.cli.terminal import Data, Exit, Json, fail, print_json

Workers = Annotated[
    int | None, Option(min=0, metavar="N", help="Workers on this machine.", show_default="the usable cores")
]
Grace = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long running calls have to finish, after Ctrl-C or SIGTERM.")
]


def serve(
    host: Annotated[
        str | None, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets other machines in.")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 picks a free port.")] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Where jobs and the token are kept.")] = None,
    workers: Workers = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Use a Ray cluster that exists already.")] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="A scarce thing, such as licences, that all jobs share.")
    ] = None,
    ray_port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="The port on which workers reach Ray.")
    ] = None,
    advertise: Annotated[
        str | None, Option(metavar="HOST", help="The address by which other machines reach this one.")
    ] = None,
    grace: Grace = settings.GRACE_SECONDS,
) -> None:
    """Start the controller, its dashboard and local workers.

    It listens on 127.0.0.1:8000, unless ISLANDS_URL or the options give another address.

    Example: islands serve --workers 8 --limit abaqus=4
    """
    limits = dict(map(_parse_limit, limit or []))
    if host is None or port is None:
        default_host, default_port = _own_address()
        host, port = host or default_host, default_port if port is None else port
    from service.serve import ServeOptions, serve

    serve(ServeOptions(host, port, data or settings.default_data(), workers, ray, limits, ray_port, advertise, grace))


def _own_address() -> tuple[str, int]:
    url = os.environ.get("ISLANDS_URL") or settings.DEFAULT_URL
    with suppress(ValueError):
        address = urlsplit(url if "://" in url else f"http://{url}")
        if address.scheme == "https":  # the address of a proxy in front of the controller
            address = urlsplit(settings.DEFAULT_URL)
        if address.scheme == "http" and address.hostname:
            return address.hostname, 80 if address.port is None else address.port
    fail(f"ISLANDS_URL should be an address such as {settings.DEFAULT_URL}, not {url!r}", Exit.BAD_INPUT)


def _parse_limit(text: str) -> tuple[str, float]:
    name, _, count = text.partition("=")
    try:
        amount = float(count)
    except ValueError:
        amount = math.nan
    if not name.strip() or not 0 <= amount < math.inf:
        fail(f"--limit takes a name and a number, as in abaqus=8, not {text!r}", Exit.BAD_INPUT)
    return name.strip(), amount


def worker(
    url: Annotated[str, Argument(metavar="URL", envvar="ISLANDS_URL", help="The address of the controller.")],
    workers: Workers = None,
    gpus: Annotated[int | None, Option(min=0, metavar="N", help="GPUs to offer.", show_default="those found")] = None,
    data: Data = None,
    grace: Grace = settings.GRACE_SECONDS,
) -> None:
    """Join this machine to a controller. ISLANDS_TOKEN holds its token.

    Example: islands worker http://10.0.0.5:8000 --workers 16
    """
    found = _token(data)
    from service.join import join

    join(url, found, workers, gpus, grace)


def token(data: Data = None, json: Json = False) -> None:
    """Print the token. Whoever holds it can run code on the workers.

    Example: export ISLANDS_TOKEN=$(islands token)
    """
    found = _token(data)
    print_json({"token": found}) if json else print(found)


def _token(data: Path | None) -> str:
    return settings.find_token(data) or fail(
        "no token was found; set ISLANDS_TOKEN to what `islands token` prints on the controller's machine",
        Exit.UNREACHABLE,
    )
