"""Finding records in the index."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import sqlalchemy as sa

from gateway.store.database import Database
from gateway.store.schema import audit_records


class Filters(NamedTuple):
    event: str | None = None
    request_id: str | None = None
    client: str | None = None
    org: str | None = None
    verdict: str | None = None
    hosts: tuple[str, ...] = ()
    """One that starts with a dot stands for the hosts below it."""
    since: str | None = None
    until: str | None = None


async def find_records(
    database: Database, filters: Filters, limit: int | None = None
) -> AsyncIterator[str]:
    """The newest records that match, oldest first, as JSON."""
    columns = audit_records.c
    query = sa.select(columns.record, columns.time, columns.id).where(*_conditions(filters))
    if limit is not None:
        newest = query.order_by(columns.time.desc(), columns.id.desc()).limit(limit).subquery()
        query = sa.select(newest)
    order = query.selected_columns.time, query.selected_columns.id
    async with database.reading() as connection:
        rows = await connection.stream(query.order_by(*order))
        async for batch in rows.partitions(1000):
            for row in batch:
                yield row.record


def is_among_hosts(column: sa.ColumnElement[str], hosts: tuple[str, ...]) -> sa.ColumnElement[bool]:
    return sa.or_(
        *(
            column.endswith(host, autoescape=True) if host.startswith(".") else column == host
            for host in hosts
        )
    )


def _conditions(filters: Filters) -> list[sa.ColumnElement[bool]]:
    columns = audit_records.c
    exact = {
        name: getattr(filters, name) for name in ("event", "request_id", "client", "org", "verdict")
    }
    conditions = [columns[name] == value for name, value in exact.items() if value is not None]
    if filters.hosts:
        conditions.append(is_among_hosts(columns.host, filters.hosts))
    if filters.since:
        conditions.append(columns.time >= filters.since)
    if filters.until:
        conditions.append(columns.time < filters.until)
    return conditions
