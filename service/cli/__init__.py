"""The `islands` command."""

import typer

from service.cli import servers
from service.cli.terminal import fail
from service.settings import StartError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (servers.serve, servers.worker, servers.token):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="islands")
    except StartError as error:
        fail(error)
