"""What picks records out of the index, and the same put so that the database's indexes serve."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.rows import SECOND, Entry
from gateway.audit.totals import FRESH, MONTH
from gateway.store.conditions import Condition, is_among_hosts
from gateway.store.schema import (
    HAS_A_USER,
    NOT_A_CONNECTION,
    NOT_ALLOWED,
    audit_records,
    audit_totals,
)
from policy.net.identity import ID_START

_EXACT = ("event", "client", "org", "verdict", "via", "reason", "user")
_MAX_NAMES = 5000


class Filters(NamedTuple):
    event: str | None = None
    request_id: str | None = None
    client: str | None = None
    org: str | None = None
    verdict: str | None = None
    hosts: tuple[str, ...] = ()
    """One that starts with a dot stands for the hosts below it."""
    since: str | None = None
    """As `times.stamp` writes it. Records of this very time are in; those of `until` are not."""
    until: str | None = None
    via: str | None = None
    reason: str | None = None
    user: str | None = None

    def keeps(self, entry: Entry) -> bool:
        """For a record of a row that matches: it may differ from its fellows in these."""
        return (
            (not self.since or entry.time >= self.since)
            and (not self.until or entry.time < self.until)
            and (self.request_id is None or entry.request_id == self.request_id)
        )


def whole_second(time: str) -> str:
    return f"{time[:SECOND]}.000Z"


async def conditions_of(connection: AsyncConnection, filters: Filters) -> list[Condition]:
    """As `plain_conditions` on `audit_records`, with what leads the planner to an index."""
    columns, totals = audit_records.c, audit_totals.c
    conditions: list[Condition] = []
    # No index finds the end of a name, or an organisation. The totals turn them into what one does.
    if any(host.startswith(".") for host in filters.hosts):
        among = is_among_hosts(totals.name, filters.hosts)
        if (hosts := await _known(connection, totals.name, "host", among)) is not None:
            conditions.append(columns.host.in_(hosts) if hosts else sa.false())
            filters = filters._replace(hosts=())
    elif filters.org and not (filters.client or filters.request_id or filters.hosts):
        clients = await _known(connection, totals.client, "reason", totals.org == filters.org)
        if clients is not None:
            conditions.append(columns.client.in_(clients) if clients else sa.false())
    # SQLite uses a partial index only if the query repeats its condition.
    partial_indexes = {
        NOT_ALLOWED: filters.verdict in ("deny", "would_deny")
        or filters.reason not in (None, "allowed"),
        NOT_A_CONNECTION: filters.event not in (None, "decision", "close"),
        HAS_A_USER: filters.user,
    }
    conditions += [sa.literal_column(f"({sql})") for sql, fits in partial_indexes.items() if fits]
    return conditions + plain_conditions(columns, filters)


def plain_conditions(columns: sa.ColumnCollection[str, Any], filters: Filters) -> list[Condition]:
    """They find each row that may hold a match."""
    exact = {name: getattr(filters, name) for name in _EXACT}
    # A request has few records, which SQLite cannot know: keep it off the other indexes.
    rivals = ("client", "verdict", "event", "user", "reason") if filters.request_id else ()
    conditions = [
        (columns[name] + "" if name in rivals else columns[name]) == value
        for name, value in exact.items()
        if value is not None
    ]
    if (request_id := filters.request_id) is not None:
        conditions.append(columns["request_id"].in_((request_id, request_id[:ID_START])))
    if filters.hosts:
        conditions.append(is_among_hosts(columns["host"], filters.hosts))
    if since := filters.since:
        conditions.append(columns["time"] >= whole_second(since))
    if until := filters.until:
        last = f"{until[:SECOND]}.999Z"
        is_whole = until == whole_second(until)
        conditions.append(columns["time"] < until if is_whole else columns["time"] <= last)
    return conditions


async def _known(
    connection: AsyncConnection, column: sa.Column[str], facet: str, condition: Condition
) -> Sequence[str] | None:
    """The values that a column of the totals has, unless they are too many to list."""
    totals = audit_totals.c
    query = sa.select(column).where(totals.facet == facet, totals.grain.in_((MONTH, FRESH)))
    values = (await connection.scalars(query.where(condition).distinct().limit(_MAX_NAMES))).all()
    return values if len(values) < _MAX_NAMES else None
