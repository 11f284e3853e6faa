"""`egressgate wallet`: each organisation's credits."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Config, parsed, run, say_json, say_table, warn

if TYPE_CHECKING:
    from gateway.accounts.wallets import Standing
    from gateway.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Add to wallets, and see what is in them.")

Org = Annotated[str, typer.Argument(metavar="ORG")]


@app.command(context_settings={"ignore_unknown_options": True})  # so that -5 is an amount
def add(
    org: Org,
    dollars: Annotated[str, typer.Argument(metavar="DOLLARS", help="Negative to take out.")],
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Add to an organisation's wallet."""
    from gateway.accounts.grants import organisations
    from gateway.accounts.keys import KeyStore
    from gateway.accounts.money import as_dollars, parse_dollars
    from gateway.accounts.wallets import Wallets
    from gateway.cli.changes import recorded_change
    from gateway.settings import load_settings
    from gateway.settings.values import check_name

    settings = load_settings(config)
    org, amount = parsed("ORG", check_name, org), parsed("DOLLARS", parse_dollars, dollars)

    async def job() -> None:
        facts: dict[str, object] = {"org": org, "amount": as_dollars(amount)}
        async with recorded_change(settings, "wallet_added", facts) as database:
            orgs = organisations(settings, await KeyStore(database).active())
            _say(settings, [await Wallets(database).add(org, amount)], as_json)
        if org not in orgs:
            warn(f"no client belongs to {org} yet")

    run(job())


@app.command()
def show(
    org: Annotated[str | None, typer.Argument(metavar="[ORG]", help="Else every one.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show a balance, and what is reserved for requests under way."""
    from gateway.accounts.wallets import Wallets
    from gateway.settings import load_settings
    from gateway.settings.values import check_name
    from gateway.store.database import open_database

    settings, org = load_settings(config), org and parsed("ORG", check_name, org)

    async def job() -> None:
        async with open_database(settings.server) as database:
            _say(settings, await Wallets(database).standings(org), as_json)

    run(job())


@app.command()
def ledger(
    org: Org,
    limit: Annotated[int, typer.Option(min=1, max=2**62, metavar="N", help="The newest N.")] = 100,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List what was added and charged, oldest first."""
    from gateway.accounts.money import as_dollars, show_dollars
    from gateway.accounts.wallets import Entry, Wallets
    from gateway.settings import load_settings
    from gateway.settings.values import check_name
    from gateway.store.database import open_database

    async def job() -> list[Entry]:
        async with open_database(load_settings(config).server) as database:
            return await Wallets(database).entries(parsed("ORG", check_name, org), limit)

    entries = run(job())
    if as_json:
        for entry in entries:
            say_json(entry._asdict() | {"amount": as_dollars(entry.amount)})
    else:
        rows = ((time, show_dollars(amount), *rest) for time, amount, *rest in entries)
        say_table(("TIME", "AMOUNT", "CLIENT", "REQUEST"), rows)


def _say(settings: Settings, standings: list[Standing], as_json: bool) -> None:
    from gateway.accounts.money import show_dollars

    if as_json:
        for standing in standings:
            say_json(standing.in_dollars)
        return
    rows = ((name, *map(show_dollars, amounts)) for name, *amounts in standings)
    say_table(("ORG", "BALANCE", "RESERVED"), rows)
    if not settings.billing.enabled:
        warn("billing.enabled is off, so nothing is charged")
