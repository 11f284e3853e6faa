"""`egressgate check`: explain verdicts, and connect to nothing."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Client, Config, lines_of_stdin, run, say, say_json

if TYPE_CHECKING:
    from gateway.settings import Settings
    from policy import Decision, Policy


def check(
    urls: Annotated[list[str], typer.Argument(metavar="URL...", help="`-` reads them from stdin.")],
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Explain whether URLs would be allowed. It connects to nothing.

    Names are not looked up, so the addresses behind an allowed name are judged only when it is
    used. Exits 1 if any URL is refused.
    """
    from gateway.settings import load_settings
    from gateway.verdicts import verdict_facts

    policy, refused = client_policies(load_settings(config))(client), False
    for url in _each(urls):
        decision = policy.check(url)
        refused |= not decision.passes
        if as_json:
            say_json(verdict_facts(url, decision))
        else:
            say(_explanation(url, decision))
    raise typer.Exit(int(refused))


def client_policies(settings: Settings) -> Callable[[str | None], Policy]:
    """Finds a client's policy. It opens the database only for one that is not in the settings."""
    import contextlib
    import functools

    from gateway.accounts.roster import Roster
    from gateway.cli.keys import active_grants
    from gateway.errors import SettingsError
    from gateway.settings.database import database_endpoints
    from gateway.settings.policies import build_policies, own_listeners, upstream_url

    own = own_listeners(settings)
    with contextlib.suppress(SettingsError):  # its secret may be set only for the server
        if upstream := upstream_url(settings.network):
            own.add(upstream.destination)
    with contextlib.suppress(SettingsError):
        for endpoint in database_endpoints(settings.server):
            own.add(endpoint)
    roster = Roster(settings, build_policies(settings, own))

    @functools.cache
    def policy_of(client: str | None) -> Policy:
        if client is None or roster.configured(client):
            return roster.named(client).policy
        return roster.named(client, run(active_grants(settings))).policy

    return policy_of


def _each(urls: list[str]) -> Iterator[str]:
    for url in urls:
        if url == "-":
            yield from lines_of_stdin()
        else:
            yield url


def _explanation(url: str, decision: Decision) -> str:
    lines = [f"{decision.verdict:<5}  {' '.join(url.split())}"]
    rule = f' (rule "{decision.rule}")' if decision.rule else ""
    lines.append(f"{decision.reason}: {decision.reason.sentence}{rule}")
    if decision.provisional:
        lines.append("its addresses are judged when it is looked up")
    if decision.remedy:
        lines.append(f"to allow it: {decision.remedy}" if decision.setting else decision.remedy)
    return "\n       ".join(lines)
