"""The `islands` command."""

from collections.abc import Callable
from typing import Annotated

import typer

from islands.errors import JobError, ServiceError, Unreachable
from service.cli import compare, reading, running, servers
from service.cli.terminal import Exit, fail
from service.settings import StartError

_HELP = """Evolutionary search, on this machine or on a cluster.

Example: islands run job.toml
"""
_EPILOG = "ISLANDS_URL and ISLANDS_TOKEN give the controller's address and token."
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": running.run,
    "submit": running.submit,
    "status": reading.status,
    "result": reading.result,
    "list": reading.list_jobs,
    "plot": reading.plot,
    "compare": compare.compare,
    "set": running.change,
    "cancel": running.cancel,
    "resume": running.resume,
    "delete": running.delete,
    "serve": servers.serve,
    "worker": servers.worker,
    "workers": reading.workers,
    "dashboard": reading.dashboard,
    "token": servers.token,
}

app = typer.Typer(
    help=_HELP,
    epilog=_EPILOG,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # boxed help takes as long again to load
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import, and no other command needs it

        print(f"islands {version('islands')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="islands")
    except JobError as error:
        fail(error, Exit.BAD_INPUT)
    except ServiceError as error:
        fail(error, Exit.UNREACHABLE if isinstance(error, Unreachable) or error.status == 401 else Exit.FAILED)
    except (StartError, OSError) as error:
        fail(error)
