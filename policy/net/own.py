"""The gateway's own services, which no client may reach through it; and its API, which it may."""

import contextlib
import errno
import socket
from collections.abc import Iterable

from policy import Address, Decision, Destination, Policy, Reason, Verdict
from policy.net.resolver import Answers, LookupFailed, Resolver

_EVERY_ADDRESS = frozenset({Address.parse("0.0.0.0"), Address.parse("::")})  # noqa: S104
_ONLY_LACKS_A_RULE = (
    Reason.ALLOWED,
    Reason.HOST_NOT_ALLOWED,
    Reason.PORT_NOT_ALLOWED,
    Reason.PRIVATE_ADDRESS,
)


class OwnEndpoints:
    def __init__(self) -> None:
        self._hosts: dict[int, set[str | Address]] = {}

    def add(self, endpoint: Destination) -> None:
        self._hosts.setdefault(endpoint.port, set()).add(endpoint.address or endpoint.host)

    async def resolve(self, endpoint: Destination, resolver: Resolver) -> Answers:
        """Find a service of the operator's, and protect it under its name and every address."""
        import asyncio  # here, since it would be a tenth of `check`, which looks nothing up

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


class OwnApi:
    """The gateway's API. A platform may send its calls to that through the proxy too."""

    RULE = "own_api"

    def __init__(self, listener: Destination, names: Iterable[str]) -> None:
        self.port, self._names = listener.port, {"localhost", *names}
        self._listener = OwnEndpoints()
        self._listener.add(listener)
        self._ipv4_only = bool(listener.address and listener.address.is_ipv4)
        everywhere = listener.address in _EVERY_ADDRESS
        self._address = Address.parse("127.0.0.1") if everywhere else listener.address

    def decide(self, policy: Policy, destination: Destination) -> Decision | None:
        """None if it is some other destination. No name is looked up, and `deny` still wins."""
        host, port, address = destination
        if address is None and host in self._names:
            address = self._address
        if port != self.port or not address or not self._listener.includes(address, port):
            return None
        if self._ipv4_only and not address.is_ipv4:  # something else may have that port in IPv6
            return None
        for form in (destination, Destination(address.text, port, address)):
            if (decision := policy.decide(form)).reason not in _ONLY_LACKS_A_RULE:
                return decision
        return Decision(Verdict.ALLOW, Reason.ALLOWED, self.RULE, (address,))


def _is_local(address: Address) -> bool:
    """Only this machine's own addresses can be bound. Nothing is sent."""
    try:
        with socket.socket(socket.AF_INET if address.is_ipv4 else socket.AF_INET6) as probe:
            probe.bind((address.text, 0))
    except OSError as error:
        return error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return True
