"""`egressgate backup`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import AsJson, Config, say, say_json, warn


def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Take a consistent copy of the data folder. It may be in use.

    To restore it, stop the gateway and put the copy in the data folder's place.
    """
    from gateway.backup import back_up
    from gateway.settings import load_settings

    server, folder = load_settings(config).server, folder.resolve()
    back_up(server.data_dir, folder)
    if as_json:
        say_json({"path": str(folder)})
    else:
        say(f"Copied {server.data_dir} to {folder}.")
    warn("the audit key and the master key are not in the copy, which needs them; keep them apart")
    if server.database_url:
        warn("keys, wallets and the cache are in PostgreSQL; back them up with pg_dump")
