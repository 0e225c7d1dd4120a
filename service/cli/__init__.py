"""The `islands` command."""

import typer

from islands.errors import JobError, ServiceError, Unreachable
from service.cli import compare, reading, running, servers
from service.cli.terminal import Exit, fail
from service.settings import StartError

_HELP = """Evolutionary search, on this machine or on a cluster.

Example: islands run job.toml
"""
_EPILOG = "ISLANDS_URL and ISLANDS_TOKEN give the controller's address and token."
_COMMANDS = {
    "Run jobs": [running.run, running.submit, running.cancel, running.resume, running.delete],
    "Look at jobs": [
        reading.status,
        reading.result,
        reading.list_jobs,
        reading.plot,
        compare.compare,
        reading.dashboard,
    ],
    "Run the service": [servers.serve, servers.worker, reading.workers, servers.token],
}

app = typer.Typer(
    help=_HELP,
    epilog=_EPILOG,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(_command.__name__.removesuffix("_jobs"), rich_help_panel=_panel)(_command)  # type: ignore[attr-defined]


def main() -> None:
    try:
        app(prog_name="islands")
    except JobError as error:
        fail(error, Exit.BAD_INPUT)
    except ServiceError as error:
        fail(error, Exit.UNREACHABLE if isinstance(error, Unreachable) or error.status == 401 else Exit.FAILED)
    except (StartError, OSError) as error:
        fail(error)
