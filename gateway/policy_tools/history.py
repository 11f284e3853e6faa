"""The recorded decisions that a client's policy made, and that another could make differently."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from gateway.audit.explain import destination_of, is_clients_own, policy_name
from gateway.audit.filters import Filters
from gateway.audit.query import find_records
from gateway.store.database import Database
from policy import Address, Destination, Reason
from policy.net.own import OwnApi

BARRED = frozenset(
    {Reason.METADATA, Reason.LINK_LOCAL, Reason.RESERVED_ADDRESS, Reason.OWN_ENDPOINT}
)
_BY_THE_POLICY = BARRED | {
    Reason.ALLOWED,
    Reason.DENY_RULE,
    Reason.HOST_NOT_ALLOWED,
    Reason.PORT_NOT_ALLOWED,
    Reason.PRIVATE_ADDRESS,
}


class Attempt(NamedTuple):
    client: str
    policy: str
    destination: Destination
    addresses: tuple[Address, ...]
    verdict: str
    reason: str
    to_own_api: bool


class Seen(NamedTuple):
    times: int
    last: str

    def plus(self, other: Seen | None) -> Seen:
        return Seen(self.times + other.times, max(self.last, other.last)) if other else self


async def attempts(database: Database, filters: Filters) -> AsyncIterator[tuple[Attempt, Seen]]:
    """Oldest first. Limits, failed lookups and calls to providers are left out."""
    policies: dict[str, str] = {}
    refused_at: dict[Destination, list[str]] = {}
    async for record in find_records(database, filters._replace(event="decision")):
        if record.get("reason") not in _BY_THE_POLICY or not is_clients_own(record):
            continue
        if not (destination := destination_of(record)):
            continue
        # A record that only counts others has no policy or addresses; those before it do.
        client, verdict = record["client"], record["verdict"]
        policies[client] = policy_name(record) or policies.get(client, "")
        addresses = record.get("addresses", refused_at.get(destination, []))
        if verdict == "deny" and addresses:
            refused_at[destination] = addresses
        attempt = Attempt(
            client,
            policies[client],
            destination,
            tuple(map(Address.parse, addresses)),
            verdict,
            record["reason"],
            record.get("rule") == OwnApi.RULE,
        )
        yield attempt, Seen(record.get("count", 1), record["time"])
