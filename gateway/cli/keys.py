"""`egressgate keys`: keys kept in the database."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Config, parsed, run, say, say_json, say_table, warn
from gateway.errors import SettingsError
from gateway.times import parse_span

if TYPE_CHECKING:
    from gateway.accounts.keys import KeyStore, StoredKey
    from gateway.accounts.roster import Grant
    from gateway.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Create, list, rotate and revoke keys.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The client's name.")]
Expires = Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 30d, or 2027-12-31.")]


@app.command()
def create(
    name: Name,
    policy: Annotated[str, typer.Option(metavar="NAME")] = "default",
    org: Annotated[str, typer.Option(metavar="NAME")] = "default",
    scopes: Annotated[
        list[str] | None,
        typer.Option("--scope", "--scopes", metavar="SCOPE", help="Repeat it, or use commas."),
    ] = None,
    expires: Expires = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Make a key and print it, this once."""
    from gateway.accounts.grants import check_unclaimed, parse_scopes
    from gateway.accounts.roster import Grant
    from gateway.settings import load_settings
    from gateway.settings.values import check_name

    settings = load_settings(config)
    check_unclaimed(settings, name)
    if policy not in settings.policies:
        raise SettingsError(f"--policy: {settings.no_such_policy(policy)}")
    grant = Grant(
        parsed("NAME", check_name, name),
        parsed("--org", check_name, org),
        policy,
        parsed("--scope", parse_scopes, ",".join(scopes)) if scopes else None,
        _expiry(expires),
    )

    async def job() -> None:
        async with _changing(settings, "key_created", grant._asdict()) as keys:
            key = await keys.create(grant)
        _show(name, key, as_json)

    run(job())


@app.command("list")
def list_keys(as_json: AsJson = False, config: Config = None) -> None:
    """List the keys in the database, with the start of each."""
    from gateway.settings import load_settings

    rows = [key.facts for key in run(_stored_keys(load_settings(config)))]
    if as_json:
        for row in rows:
            say_json(row)
        return
    columns = ("name", "hint", "status", "org", "policy", "scopes", "created", "expires")
    shown = (row | {"scopes": ",".join(row["scopes"] or ["(default)"])} for row in rows)
    say_table([*map(str.upper, columns)], ([row[column] for column in columns] for row in shown))


@app.command()
def rotate(
    name: Name,
    overlap: Annotated[
        str, typer.Option(metavar="SPAN", help="How long the old key goes on working.")
    ] = "24h",
    expires: Expires = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Make a successor to a key, with the same rights."""
    from gateway.settings import load_settings
    from gateway.settings.values import check_name

    settings = load_settings(config)
    if parsed("NAME", check_name, name) in settings.clients:
        raise SettingsError(f"{name} is in the settings: change [clients.{name}], then reload")
    span, expiry = parsed("--overlap", parse_span, overlap), _expiry(expires)

    async def job() -> None:
        facts = {"name": name, "overlap_seconds": span.total_seconds()}
        async with _changing(settings, "key_rotated", facts) as keys:
            key = await keys.rotate(name, span, expiry)
        _show(name, key, as_json)

    run(job())


@app.command()
def revoke(name: Name, as_json: AsJson = False, config: Config = None) -> None:
    """Revoke every key of a client, and so close its tunnels."""
    from gateway.settings import load_settings
    from gateway.settings.values import check_name

    settings = load_settings(config)
    if parsed("NAME", check_name, name) in settings.clients:
        warn(f"the key in [clients.{name}] stays; change it in the settings, then reload")

    async def job() -> int:
        async with _changing(settings, "key_revoked", {"name": name}, urgent=True) as keys:
            return await keys.revoke(name)

    count = run(job())
    if as_json:
        say_json({"name": name, "revoked": count})
    else:
        say(f"Revoked {count} {'key' if count == 1 else 'keys'} of {name}.")


async def active_grants(settings: Settings) -> list[Grant]:
    return [key.grant for key in await _stored_keys(settings) if key.status == "active"]


async def _stored_keys(settings: Settings) -> list[StoredKey]:
    from gateway.accounts.keys import KeyStore
    from gateway.store.database import open_database

    async with open_database(settings.server) as database:
        return await KeyStore(database).all()


@contextlib.asynccontextmanager
async def _changing(
    settings: Settings, action: str, facts: Mapping[str, object], *, urgent: bool = False
) -> AsyncIterator[KeyStore]:
    """Record a change, and wait until running gateways have seen it."""
    import asyncio

    from gateway.accounts.keys import POLL_SECONDS, KeyStore
    from gateway.cli.changes import recorded_change

    async with recorded_change(settings, action, dict(facts), urgent=urgent) as database:
        yield KeyStore(database)
    await asyncio.sleep(POLL_SECONDS * 1.5)


def _expiry(text: str | None) -> str | None:
    from gateway.accounts.grants import parse_expiry

    return None if text is None else parsed("--expires", parse_expiry, text)


def _show(name: str, key: str, as_json: bool) -> None:
    if as_json:
        say_json({"name": name, "key": key})
    else:
        warn(f"this is the key of {name}; it is not shown again")
        say(key)
