"""`egressgate cache`: see what is stored, and remove it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Config, parsed, run, say, say_json, say_table
from gateway.cli.filters import Host, Named, When, parse_hosts, parse_time
from gateway.errors import SettingsError

if TYPE_CHECKING:
    from gateway.cache.stock import Choice, Stock


app = typer.Typer(help="Inspect, prune and purge the page cache. By itself it gives the totals.")

Urls = Annotated[list[str] | None, typer.Argument(metavar="[URL]...")]


@app.callback(invoke_without_command=True)
def _by_itself(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    if context.invoked_subcommand is None:
        stats(as_json, config)
    elif as_json or config:
        raise SettingsError(f"write the options after `{context.invoked_subcommand}`")


@app.command()
def stats(as_json: AsJson = False, config: Config = None) -> None:
    """Show how much each organisation has stored. `*` holds the shared pages."""
    holdings = _look(config, lambda stock: stock.holdings())
    if as_json:
        for holding in holdings:
            say_json(holding._asdict())
    else:
        say_table(("ORG", "PAGES", "BYTES", "OLDEST", "NEWEST"), holdings)


@app.command("list")
def list_pages(
    urls: Urls = None,
    org: Named = None,
    host: Host = None,
    before: When = None,
    limit: Annotated[int, typer.Option(min=1, max=2**62, metavar="N", help="The newest N.")] = 100,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List stored pages, newest first. JSON gives every hop and address too."""
    choice = _choice(urls, org, host, before)
    pages = _look(config, lambda stock: stock.pages(choice, limit))
    if as_json:
        for page in pages:
            say_json(page)
    else:
        columns = ("fetched", "org", "bytes", "url")
        say_table([*map(str.upper, columns)], ([page[name] for name in columns] for page in pages))


@app.command()
def purge(
    urls: Urls = None,
    org: Named = None,
    host: Host = None,
    before: When = None,
    everything: Annotated[bool, typer.Option("--all", help="Every page.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Remove the pages that match all that is given."""
    choice = _choice(urls, org, host, before)
    if everything == any(choice):
        raise SettingsError("say what to purge: URLs, --org, --host or --before; or else --all")
    _remove(config, "cache_purged", choice, as_json)


@app.command()
def prune(as_json: AsJson = False, config: Config = None) -> None:
    """Apply the size and age limits now. A running gateway does so by itself."""
    _remove(config, "cache_pruned", None, as_json)


def _choice(
    urls: list[str] | None, org: str | None, host: str | None, before: str | None
) -> Choice:
    from gateway.cache.copies import SHARED
    from gateway.cache.stock import Choice
    from gateway.pages.job import with_scheme
    from gateway.settings.values import check_name
    from policy import Url

    return Choice(
        org if org in (None, SHARED) else parsed("--org", check_name, org or ""),
        parse_hosts(host),
        [str(parsed("URL", Url.parse, with_scheme(url))) for url in urls or ()],
        parse_time("--before", before),
    )


def _look[T](config: Path | None, question: Callable[[Stock], Awaitable[T]]) -> T:
    from gateway.cache.stock import Stock
    from gateway.settings import load_settings
    from gateway.store.database import open_database

    async def job() -> T:
        async with open_database(load_settings(config).server) as database:
            return await question(Stock(database))

    return run(job())


def _remove(config: Path | None, action: str, choice: Choice | None, as_json: bool) -> None:
    import time

    from gateway.audit.redact import redact_url
    from gateway.cache.memory import TRUST_SECONDS
    from gateway.cache.stock import Stock
    from gateway.cli.changes import recorded_change
    from gateway.settings import load_settings

    settings = load_settings(config)
    facts = choice._asdict() | {"urls": [*map(redact_url, choice.urls[:100])]} if choice else {}

    async def job() -> None:
        async with recorded_change(settings, action, facts) as database:
            stock = Stock(database)
            facts["pages"] = await (stock.purge(choice) if choice else stock.prune(settings.cache))

    run(job())
    time.sleep(TRUST_SECONDS)  # until running gateways have seen it
    count = facts["pages"]
    if as_json:
        say_json({"removed": count})
    else:
        say(f"Removed {count} {'page' if count == 1 else 'pages'}.")
