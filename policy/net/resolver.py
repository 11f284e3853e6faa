"""What the guard asks of a resolver."""

import asyncio
from typing import Protocol

from policy import Address, Destination

Answers = tuple[Address, ...]


def parse_dns_server(text: str) -> str:
    bare_ipv6 = text.count(":") > 1 and "[" not in text
    server = Destination.parse(f"[{text}]" if bare_ipv6 else text, 53)
    if server.address is None:
        raise ValueError("a DNS server is given by its address, with or without :PORT")
    return str(server)


class LookupFailed(Exception):
    pass


class Resolver(Protocol):
    def cached(self, name: str) -> Answers | None:
        """The answers, if they are at hand without waiting."""

    def lookup(self, name: str) -> asyncio.Future[Answers]:
        """Every A and AAAA answer, or `LookupFailed`. The future is shared: do not cancel it."""

    async def close(self) -> None: ...
