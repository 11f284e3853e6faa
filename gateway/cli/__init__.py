"""The `egressgate` command. Each command imports what it needs when it runs, to start quickly."""

import gc
import io
import sys
from typing import Annotated

import typer

from gateway import __version__
from gateway.cli import (
    audit,
    backup,
    cache,
    check,
    crawl,
    doctor,
    extract,
    fetch,
    init,
    keys,
    mcp,
    policy,
    providers,
    run,
    search,
    secrets,
    wallet,
)
from gateway.cli.common import Config, warn
from gateway.errors import Failure, SettingsError

_OBJECTS_BETWEEN_COLLECTIONS = 300_000
"""More than start-up makes, since little of that is garbage. A process that stays lowers it."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def egressgate(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A security-first egress proxy and fetch gateway for AI agents."""
    if version:
        typer.echo(f"egressgate {__version__}")
        raise typer.Exit


@app.command()
def serve(config: Config = None) -> None:
    """Run the API, the proxy and the admin listener.

    SIGHUP reloads the settings. SIGTERM lets what is under way end, then stops.
    """
    from gateway.logs import configure_logs
    from gateway.server.serve import serve

    configure_logs()
    serve(config)


app.command()(init.init)
app.command()(doctor.doctor)
app.command()(check.check)
app.command()(fetch.fetch)
app.command()(extract.extract)
app.command()(search.search)
app.command()(search.similar)
app.command()(search.answer)
app.command()(crawl.crawl)
app.command(context_settings=run.CONTEXT)(run.run)
app.add_typer(keys.app, name="keys")
app.add_typer(audit.app, name="audit")
app.add_typer(policy.app, name="policy")
app.add_typer(wallet.app, name="wallet")
app.add_typer(cache.app, name="cache")
app.command()(mcp.mcp)
app.command()(providers.providers)
app.add_typer(secrets.app, name="secrets")
app.command()(backup.backup)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 1, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    try:
        app()
    except Failure as error:
        warn(str(error))
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # or Python would look through every object for garbage as it exits
