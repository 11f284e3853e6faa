"""What all of one proxy's connections have in common."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from policy.net.guard import Guard
from policy.net.identity import Caller, Identity, new_request_id
from policy.net.limits import Timeouts
from policy.proxy.pipes import Pipes
from policy.proxy.pool import OriginPool

Authenticate = Callable[[bytes | None, bytes], Caller | None]
"""From the name, if one was sent, and the key, who is calling."""


def by_key(find: Callable[[bytes], Identity | None]) -> Authenticate:
    """For clients with keys of their own: each request is one of its own too."""

    def authenticate(name: bytes | None, key: bytes) -> Caller | None:
        identity = find(key)
        if identity and name in (None, identity.name.encode()):
            return Caller(identity, new_request_id(), "proxy", "proxy")
        return None

    return authenticate


class Timed(Protocol):
    def tick(self, now: float) -> None:
        """Called often enough to stand in for a timer of one's own."""

    def close(self) -> None: ...


class Shared:
    def __init__(
        self,
        guard: Guard,
        authenticate: Authenticate,
        timeouts: Timeouts,
        via: str,
        expects_challenges: bool,
    ) -> None:
        self.via, self.expects_challenges = via, expects_challenges
        self.guard, self.authenticate, self.timeouts = guard, authenticate, timeouts
        self.reactor = guard.dialler.reactor
        self.pipes, self.pool = Pipes(), OriginPool()
        self.busy: set[Timed] = set()
        """Tunnels and requests under way. Their clients' limits bound these."""
        self.waiting: OrderedDict[Timed, None] = OrderedDict()
        """Connections with no request under way, oldest first. These can be pushed out."""
        self.unfinished: OrderedDict[Timed, None] = OrderedDict()
        """Those of them that hold part of a head in memory."""
        self.draining = False
