"""One attempt to reach one destination, and the parties that follow it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from policy import Address, Decision, Destination, Reason
from policy.net.errors import EgressError
from policy.net.identity import Caller
from policy.net.limits import Meter


class Holder(Protocol):
    """Whoever waits to use a passage."""

    def admitted(self) -> None:
        """The decision is in the journal, and the passage may be dialled."""

    def stopped(self, error: EgressError) -> None:
        """It was refused: at the start, or later on when its key or policy changed."""


class Passage:
    __slots__ = (
        "caller",
        "cleared",
        "decision",
        "destination",
        "holder",
        "inward",
        "meter",
        "skips_tls",
        "started",
        "url",
    )

    decision: Decision
    meter: Meter
    started: float

    def __init__(self, caller: Caller, destination: Destination, url: str | None = None) -> None:
        self.caller = caller
        self.destination = destination
        self.url = url
        self.holder: Holder | None = None
        self.skips_tls = False
        """A tunnel that has not been seen to start with TLS, and need not."""
        self.inward = False
        """It leads to the gateway's own API."""
        self.cleared = False
        """True from the moment that an allowing decision is recorded until it is released."""

    @property
    def pool_key(self) -> tuple[object, ...]:
        """Passages may share a connection only if they agree on all of this."""
        identity = self.caller.identity
        return identity.name, identity.org, self.destination, *sorted(self.decision.addresses)


class Trace(NamedTuple):
    """What is left of a passage: enough to judge it again."""

    destination: Destination
    addresses: tuple[Address, ...]
    url: str | None = None


class Recorder(Protocol):
    """The audit journal, as the guard and the proxy see it."""

    def has_room(self, caller: Caller) -> bool:
        """Whether this client may add to the journal."""

    def allowed(self, passage: Passage, written: Callable[[bool], None]) -> None:
        """Record the passage's decision, then say whether that succeeded."""

    def refused(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> None: ...

    def closed(
        self, passage: Passage, bytes_out: int, bytes_in: int, failure: Reason | None
    ) -> None: ...

    def turned_away(self, via: str, reason: Reason, request_id: str, peer: str) -> None:
        """Record a request that never gained an identity."""


class NoRecords:
    """For library users who keep no journal."""

    def has_room(self, caller: Caller) -> bool:
        return True

    def allowed(self, passage: Passage, written: Callable[[bool], None]) -> None:
        written(True)

    def refused(
        self, caller: Caller, decision: Decision, destination: Destination | None, url: str | None
    ) -> None:
        pass

    def closed(
        self, passage: Passage, bytes_out: int, bytes_in: int, failure: Reason | None
    ) -> None:
        pass

    def turned_away(self, via: str, reason: Reason, request_id: str, peer: str) -> None:
        pass
