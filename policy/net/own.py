"""The gateway's own services, which no client may reach through it."""

import asyncio
import contextlib
import errno
import socket

from policy import Address, Destination
from policy.net.resolver import Answers, LookupFailed, Resolver

_EVERY_ADDRESS = frozenset({Address.parse("0.0.0.0"), Address.parse("::")})  # noqa: S104


class OwnEndpoints:
    def __init__(self) -> None:
        self._hosts: dict[int, set[str | Address]] = {}

    def add(self, endpoint: Destination) -> None:
        self._hosts.setdefault(endpoint.port, set()).add(endpoint.address or endpoint.host)

    async def resolve(self, endpoint: Destination, resolver: Resolver) -> Answers:
        """Find a service of the operator's, and protect it under its name and every address."""
        self.add(endpoint)
        if endpoint.address:
            return (endpoint.address,)
        name = endpoint.host
        answers = resolver.cached(name) or await asyncio.shield(resolver.lookup(name))
        self._hosts[endpoint.port].update(answers)
        return answers

    async def protect(self, endpoint: Destination, resolver: Resolver) -> None:
        with contextlib.suppress(LookupFailed):
            await self.resolve(endpoint, resolver)

    def includes(self, host: str | Address, port: int) -> bool:
        hosts = self._hosts.get(port)
        if hosts is None:
            return False
        if host in hosts:
            return True
        return isinstance(host, Address) and bool(hosts & _EVERY_ADDRESS) and _is_local(host)


def _is_local(address: Address) -> bool:
    """Only this machine's own addresses can be bound. Nothing is sent."""
    try:
        with socket.socket(socket.AF_INET if address.is_ipv4 else socket.AF_INET6) as probe:
            probe.bind((address.text, 0))
    except OSError as error:
        return error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return True
