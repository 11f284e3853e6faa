"""Finding records in the index."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.rows import Record
from gateway.audit.totals import MONTH
from gateway.errors import Failure
from gateway.store.database import Database
from gateway.store.schema import (
    HAS_A_USER,
    NOT_A_CONNECTION,
    NOT_ALLOWED,
    audit_records,
    audit_totals,
)

_EXACT = ("event", "request_id", "client", "org", "verdict", "via", "reason", "user")
_MAX_NAMES = 5000
_MAX_ID = 2**63 - 1

Condition = sa.ColumnElement[bool]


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


class Page(NamedTuple):
    records: list[Record]
    """Newest first."""
    older: str | None
    """The `before` of the next page, if there is one."""


class News(NamedTuple):
    records: list[Record]
    """In the order in which they were indexed."""
    cursor: int
    """The `after` of the next call."""


async def find_page(
    database: Database, filters: Filters, limit: int = 100, before: str | None = None
) -> Page:
    """Raises `ValueError` if `before` is not some page's `older`."""
    columns = audit_records.c
    query = sa.select(columns.record, columns.time, columns.id)
    if before is not None:
        time, number = _place(before)
        query = query.where(columns.time <= time, (columns.time < time) | (columns.id < number))
    async with snapshot(database) as connection:
        query = query.where(*await conditions_of(connection, filters))
        rows = (await connection.execute(_newest(query, limit + 1))).all()
    older = f"{rows[limit - 1].time}_{rows[limit - 1].id}" if len(rows) > limit else None
    return Page([_record(row.record) for row in rows[:limit]], older)


async def latest(database: Database, filters: Filters, limit: int) -> News:
    """The newest records, and the cursor that follows on from them with no gap or overlap."""
    async with snapshot(database) as connection:
        query = sa.select(audit_records.c.record).where(*await conditions_of(connection, filters))
        lines = (await connection.scalars(_newest(query, limit))).all()
        return News([*map(_record, reversed(lines))], await _last_id(connection))


async def follow(
    database: Database, filters: Filters, after: int | None = None, limit: int = 1000
) -> News:
    """What was indexed after the cursor. With none, no records, and the cursor for "now".

    It skips nothing, since the index's writers take turns.
    """
    columns = audit_records.c
    async with snapshot(database) as connection:
        last = await _last_id(connection)
        if after is None or after == last:
            return News([], last)
        if not 0 <= after < last:  # SQLite numbers from 1 again once the table has been empty
            after = 0
        # The inner limit keeps the planner to the new rows, and off the filters' indexes.
        new = audit_records.select().where(columns.id > after).limit(_MAX_ID).subquery()
        query = sa.select(new.c.record, new.c.id).where(*_conditions(new.c, filters))
        rows = (await connection.execute(query.order_by(new.c.id).limit(limit))).all()
    records = [_record(row.record) for row in rows]
    return News(records, rows[-1].id if len(rows) == limit else last)


async def find_records(
    database: Database, filters: Filters, limit: int | None = None
) -> AsyncIterator[str]:
    """The newest records that match, oldest first, as JSON."""
    columns = audit_records.c
    async with snapshot(database) as connection:
        query = sa.select(columns.record, columns.time, columns.id)
        query = query.where(*await conditions_of(connection, filters))
        if limit is not None:
            query = sa.select(_newest(query, limit).subquery())
        order = query.selected_columns.time, query.selected_columns.id
        rows = await connection.stream(query.order_by(*order))
        async for batch in rows.partitions(1000):
            for row in batch:
                _record(row[0])
                yield row[0]


@contextlib.asynccontextmanager
async def snapshot(database: Database) -> AsyncIterator[AsyncConnection]:
    """A connection whose queries all see the index as it was at one moment."""
    async with database.reading() as connection:
        if database.is_postgres:
            await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            # A rare value and a common one need different plans.
            await connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
            await connection.exec_driver_sql("SET LOCAL jit = off")
        else:
            await connection.exec_driver_sql("BEGIN")
        yield connection


async def conditions_of(connection: AsyncConnection, filters: Filters) -> list[Condition]:
    """On `audit_records`, put so that its indexes serve."""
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
    return conditions + _conditions(columns, filters)


async def _known(
    connection: AsyncConnection, column: sa.Column[str], facet: str, condition: Condition
) -> Sequence[str] | None:
    """The values that a column of the totals has, unless they are too many to list."""
    query = sa.select(column).where(audit_totals.c.facet == facet, audit_totals.c.grain == MONTH)
    values = (await connection.scalars(query.where(condition).distinct().limit(_MAX_NAMES))).all()
    return values if len(values) < _MAX_NAMES else None


def is_among_hosts(column: sa.ColumnElement[str], hosts: tuple[str, ...]) -> Condition:
    return sa.or_(
        *(
            column.endswith(host, autoescape=True) if host.startswith(".") else column == host
            for host in hosts
        )
    )


def _conditions(columns: sa.ColumnCollection[str, Any], filters: Filters) -> list[Condition]:
    exact = {name: getattr(filters, name) for name in _EXACT}
    # A request has few records, which SQLite cannot know: keep it off the other indexes.
    rivals = ("client", "verdict", "event", "user", "reason") if filters.request_id else ()
    conditions = [
        (columns[name] + "" if name in rivals else columns[name]) == value
        for name, value in exact.items()
        if value is not None
    ]
    if filters.hosts:
        conditions.append(is_among_hosts(columns["host"], filters.hosts))
    if filters.since:
        conditions.append(columns["time"] >= filters.since)
    if filters.until:
        conditions.append(columns["time"] < filters.until)
    return conditions


def _record(line: str) -> Record:
    try:
        return {**orjson.loads(line)}
    except (ValueError, TypeError):
        raise Failure(
            "a record in the index is damaged; `egressgate audit verify` checks the log, "
            "and `audit reindex` rebuilds the index"
        ) from None


async def _last_id(connection: AsyncConnection) -> int:
    return await connection.scalar(sa.select(sa.func.max(audit_records.c.id))) or 0


def _newest(query: sa.Select[Any], limit: int) -> sa.Select[Any]:
    return query.order_by(audit_records.c.time.desc(), audit_records.c.id.desc()).limit(limit)


def _place(cursor: str) -> tuple[str, int]:
    time, _, digits = cursor.rpartition("_")
    if not (time and time.isprintable() and digits.isdecimal() and len(digits) < 19):
        raise ValueError("that is not the cursor of a page")
    return time, int(digits)
