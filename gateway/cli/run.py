"""`egressgate run`: run a command whose only way out is the proxy."""

import contextlib
from typing import Annotated

import typer

from gateway.cli import common
from gateway.cli.common import Client, Config, warn

# Options after the command's name are the command's.
CONTEXT = {"allow_interspersed_args": False}


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    client: Client = None,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Set the proxy variables, and enforce nothing.")
    ] = False,
    config: Config = None,
) -> None:
    """Run a command whose only way out is the proxy.

    It cannot read the gateway's secrets, settings or data. Needs no running server, and is judged
    and recorded all the same. Lists what was refused, and exits with the command's status.
    """
    from gateway.sandbox.run import Run
    from gateway.settings import load_settings
    from gateway.settings.load import find_settings_file

    settings_file = find_settings_file(config)
    job = Run(load_settings(settings_file), settings_file, _tell, confined=not unconfined)
    raise typer.Exit(common.run(job.perform(command, client)))


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):  # a terminal that has hung up must not change the status
        warn(text)
