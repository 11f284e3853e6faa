"""`egressgate secrets`: keys for providers, encrypted in the database."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Config, parsed, run, say, say_json, say_table

if TYPE_CHECKING:
    from gateway.accounts.vault import Listed, Vault
    from gateway.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Store keys for providers, encrypted.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="With --org, the provider's name.")]
Org = Annotated[
    str | None, typer.Option(metavar="NAME", help="The organisation whose own key it is.")
]


@app.command("set")
def set_secret(name: Name, org: Org = None, as_json: AsJson = False, config: Config = None) -> None:
    """Store a secret, read from stdin. The settings can then refer to it as secret:NAME.

    With --org it is that organisation's own key for the provider NAME, and is not charged for.
    """
    from gateway.accounts.vault import check_own_key_fits
    from gateway.settings import load_settings
    from gateway.settings.values import check_key

    settings = load_settings(config)
    if org:
        parsed("--org", lambda provider: check_own_key_fits(settings, provider), name)
    if sys.stdin.isatty():
        typed = typer.prompt("Secret", hide_input=True, err=True)
    else:
        typed = sys.stdin.buffer.read(65_537).decode("utf-8-sig", "replace")
    value = parsed("the secret", check_key, typed.strip())
    _change(settings, "secret_set", name, org, lambda vault, owner: vault.put(owner, name, value))
    if as_json:
        say_json({"name": name, "org": org})
    else:
        say(
            f"Stored the key of {org} for {name}."
            if org
            else f'Stored. Refer to it as "secret:{name}".'
        )


@app.command()
def remove(name: Name, org: Org = None, as_json: AsJson = False, config: Config = None) -> None:
    """Remove a secret."""
    from gateway.settings import load_settings

    _change(
        load_settings(config),
        "secret_removed",
        name,
        org,
        lambda vault, owner: vault.remove(owner, name),
    )
    if as_json:
        say_json({"name": name, "org": org})
    else:
        say("Removed.")


@app.command("list")
def list_secrets(as_json: AsJson = False, config: Config = None) -> None:
    """List the secrets' names. Nothing prints a value."""
    from gateway.accounts.vault import Vault
    from gateway.settings import load_settings
    from gateway.store.database import open_database

    async def job() -> list[Listed]:
        settings = load_settings(config)
        async with open_database(settings.server) as database:
            return await Vault(database, settings).listed()

    rows = [each._asdict() | {"org": each.org or None} for each in run(job())]
    if as_json:
        for row in rows:
            say_json(row)
    else:
        say_table(("NAME", "ORG", "UPDATED"), (list(row.values()) for row in rows))


def _change(
    settings: Settings,
    action: str,
    name: str,
    org: str | None,
    make: Callable[[Vault, str], Awaitable[None]],
) -> None:
    import time

    from gateway.accounts.keys import POLL_SECONDS
    from gateway.accounts.vault import OPERATOR, Vault
    from gateway.cli.changes import recorded_change
    from gateway.settings.values import check_name

    parsed("NAME", check_name, name)
    owner = OPERATOR if org is None else parsed("--org", check_name, org)

    async def job() -> None:
        async with recorded_change(settings, action, {"name": name, "org": org}) as database:
            await make(Vault(database, settings), owner)

    run(job())
    time.sleep(POLL_SECONDS * 2)  # until running gateways have seen it
