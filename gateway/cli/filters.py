"""The options by which commands pick out records and pages."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import parsed
from gateway.errors import SettingsError
from gateway.hosts import hosts_named
from gateway.times import parse_moment, stamp

if TYPE_CHECKING:
    from gateway.audit.filters import Filters

_Verdict = StrEnum("_Verdict", "allow deny would_deny")
_Event = StrEnum("_Event", "decision close request auth admin")
_Via = StrEnum("_Via", "proxy fetch browser provider cache api mcp admin cli")

JournalCopy = Annotated[
    Path | None,
    typer.Option("--journal", metavar="FOLDER", help="Read these journal files, and no database."),
]
When = Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 2h, yesterday or ISO.")]
Named = Annotated[str | None, typer.Option(metavar="NAME")]
Host = Annotated[
    str | None, typer.Option(metavar="NAME", help="`.example.com` takes in subdomains.")
]

FILTERS: dict[str, object] = {
    "client": Named,
    "org": Named,
    "verdict": _Verdict | None,
    "event": _Event | None,
    "via": _Via | None,
    "reason": Annotated[str | None, typer.Option(metavar="CODE", help="Such as host_not_allowed.")],
    "user": Named,
    "host": Host,
    "request": Annotated[str | None, typer.Option(metavar="ID")],
    "since": When,
    "until": When,
}


def parse_filters(
    *,
    client: str | None = None,
    org: str | None = None,
    host: str | None = None,
    since: str | None = None,
    until: str | None = None,
    verdict: str | None = None,
    event: str | None = None,
    via: str | None = None,
    reason: str | None = None,
    user: str | None = None,
    request: str | None = None,
) -> Filters:
    from gateway.audit.filters import Filters
    from gateway.audit.redact import printable

    start, end = parse_time("--since", since), parse_time("--until", until)
    if start and end and start >= end:
        raise SettingsError("--since: it must be earlier than --until")
    return Filters(
        event=event,
        request_id=request and printable(request.strip().lower()),
        client=client and printable(client),
        org=org and printable(org),
        verdict=verdict,
        hosts=parse_hosts(host),
        since=start,
        until=end,
        via=via,
        reason=reason and parsed("--reason", _reason, reason),
        user=user and printable(user),
    )


def _reason(text: str) -> str:
    from difflib import get_close_matches

    from policy import Reason

    codes = [str(reason) for reason in Reason]
    if (code := text.strip().lower()) not in codes:
        [nearest] = get_close_matches(code, codes, 1, 0)
        raise ValueError(f"{text!a} is not the code of a reason; the nearest is {nearest}")
    return code


def parse_time(option: str, text: str | None) -> str | None:
    return None if text is None else stamp(parsed(option, parse_moment, text))


def parse_hosts(text: str | None) -> tuple[str, ...]:
    return () if text is None else parsed("--host", hosts_named, text)
