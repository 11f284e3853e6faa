"""The options by which commands pick out records and pages."""

from typing import Annotated

import typer

from gateway.cli.common import parsed
from gateway.times import parse_moment, stamp

When = Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 2h, yesterday or ISO.")]
Named = Annotated[str | None, typer.Option(metavar="NAME")]
Host = Annotated[
    str | None, typer.Option(metavar="NAME", help="`.example.com` takes in subdomains.")
]


def parse_time(option: str, text: str | None) -> str | None:
    return None if text is None else stamp(parsed(option, parse_moment, text))


def parse_hosts(text: str | None) -> tuple[str, ...]:
    return () if text is None else parsed("--host", _hosts, text)


def _hosts(text: str) -> tuple[str, ...]:
    from policy import Address, Range, Rule

    _, hosts, port = Rule.parse(text)
    if isinstance(hosts, Range):
        hosts = (Address.from_value(hosts.first).text,) if hosts.prefix == 128 else ("*",)
    if port or hosts == ("*",):
        raise ValueError("give one name or address, with no port")
    return hosts
