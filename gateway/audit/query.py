"""Finding records in the index."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.filters import Filters, conditions_of, plain_conditions
from gateway.audit.rows import MALFORMED, SECOND, Record, read_entry
from gateway.errors import Failure
from gateway.store.database import Database
from gateway.store.schema import audit_records

_MAX_ID = 2**63 - 1
_STEP_ROWS = 250
_DAMAGED = (
    "a record in the index is damaged; `egressgate audit verify` checks the log, "
    "and `audit reindex` rebuilds the index"
)
# The indexer lets any number through in a field that it does not need, so this must too.
_read_record = msgspec.json.Decoder(Record, float_hook=float).decode

Place = tuple[str, str, int]
"""A record's time, chain and number, which put all records in one order."""
Found = tuple[Place, str]


class Page(NamedTuple):
    records: list[Record]
    """Newest first."""
    older: str | None
    """The `before` of the next page, if there is one."""


class News(NamedTuple):
    records: list[Record]
    """Oldest first."""
    cursor: int
    """The `after` of the next call."""


async def find_page(
    database: Database, filters: Filters, limit: int = 100, before: str | None = None
) -> Page:
    """Raises `ValueError` if `before` is not some page's `older`."""
    place = None if before is None else _place(before)
    async with database.snapshot() as connection:
        found = [each async for each in _newest(connection, filters, limit + 1, place)]
    older = "_".join(map(str, found[limit - 1][0])) if len(found) > limit else None
    return Page(_records(found[:limit]), older)


async def latest(database: Database, filters: Filters, limit: int) -> News:
    """The newest records, and the cursor that follows on from them with no gap or overlap."""
    async with database.snapshot() as connection:
        found = [each async for each in _newest(connection, filters, limit)]
        return News(_records(reversed(found)), await _last_id(connection))


async def follow(
    database: Database, filters: Filters, after: int | None = None, limit: int = 1000
) -> News:
    """What was indexed after the cursor. With none, no records, and the cursor for "now".

    It skips nothing, since the index's writers take turns. It goes past the limit only to finish
    rows whose records lie among those that it has.
    """
    async with database.snapshot() as connection:
        last = await _last_id(connection)
        if after is None or after == last:
            return News([], last)
        if not 0 <= after < last:  # SQLite numbers from 1 again once the table has been empty
            after = 0
        # The inner limit keeps the planner to the new rows, and off the filters' indexes.
        new = audit_records.select().where(audit_records.c.id > after).limit(_MAX_ID).subquery()
        query = sa.select(new.c.record, new.c.id).where(*plain_conditions(new.c, filters))
        found: list[Found] = []
        chain, reached = "", 0
        async with contextlib.aclosing(_rows(connection, query.order_by(new.c.id), limit)) as rows:
            async for text, number in rows:
                if not (matches := _matches(text, filters)):
                    continue
                _, its_chain, first = matches[0][0]
                if its_chain != chain or first > reached:  # no earlier row's records lie past here
                    if len(found) >= limit:
                        last = number - 1
                        break
                    chain, reached = its_chain, first
                found += matches
                reached = max(reached, matches[-1][0][2])
    return News(_records(sorted(found)), last)


async def find_records(
    database: Database, filters: Filters, limit: int | None = None
) -> AsyncIterator[Record]:
    """The newest records that match, oldest first."""
    async for line in find_lines(database, filters, limit):
        yield _record(line)


async def find_lines(
    database: Database, filters: Filters, limit: int | None = None
) -> AsyncIterator[str]:
    """As `find_records`, in the journal's own bytes."""
    async with database.snapshot() as connection:
        first: Place = ("", "", 0)
        if limit:
            async for place, _ in _newest(connection, filters, limit):
                first = place
            filters = filters._replace(since=first[0] or filters.since)
        async with contextlib.aclosing(in_order(connection, filters)) as found:
            async for place, line in found:
                if place >= first:
                    yield line


async def in_order(
    connection: AsyncConnection,
    filters: Filters,
    *,
    backwards: bool = False,
    likely: int | None = None,
) -> AsyncGenerator[Found]:
    """Oldest first, unless `backwards`. The caller expects to stop after a `likely` number."""
    columns = audit_records.c
    order = [each.desc() if backwards else each for each in (columns.time, columns.id)]
    query = sa.select(columns.record, columns.time).where(*await conditions_of(connection, filters))
    second, held = "", list[Found]()
    async with contextlib.aclosing(_rows(connection, query.order_by(*order), likely)) as rows:
        async for text, time in rows:
            # Rows put records in order only to the second.
            if (its_second := str(time)[:SECOND]) != second:
                for each in sorted(held, reverse=backwards):
                    yield each
                second, held = its_second, []
            held += _matches(text, filters)
    for each in sorted(held, reverse=backwards):
        yield each


async def _newest(
    connection: AsyncConnection, filters: Filters, limit: int, before: Place | None = None
) -> AsyncIterator[Found]:
    if before:
        just_after = f"{before[0]}0"  # sorts after that time, and before any later one
        filters = filters._replace(until=min(filters.until or just_after, just_after))
    newest_first = in_order(connection, filters, backwards=True, likely=limit)
    async with contextlib.aclosing(newest_first) as found:
        while limit and (each := await anext(found, None)):
            if not before or each[0] < before:
                limit -= 1
                yield each


async def _rows(
    connection: AsyncConnection, query: sa.Select[str, Any], likely: int | None
) -> AsyncGenerator[sa.Row[str, Any]]:
    """All of them. A limit near the `likely` need spares the database sorting the rest."""
    start, step = 0, _MAX_ID if likely is None else min(2 * likely + 10, _MAX_ID)
    while True:
        end = start + step
        result = await connection.stream(query.offset(start).limit(step))
        try:
            async for rows in result.partitions(_STEP_ROWS):
                start += len(rows)
                for row in rows:
                    yield row
        finally:
            await result.close()
        if start < end:
            return
        step *= 8


def _matches(text: str, filters: Filters) -> list[Found]:
    try:
        return [
            ((entry.time, entry.chain, entry.seq), line)
            for line in text.split("\n")
            if filters.keeps(entry := read_entry(line))
        ]
    except MALFORMED:
        raise Failure(_DAMAGED) from None


def _records(found: Iterable[Found]) -> list[Record]:
    return [_record(line) for _, line in found]


def _record(line: str) -> Record:
    try:
        return _read_record(line)
    except MALFORMED:
        raise Failure(_DAMAGED) from None


async def _last_id(connection: AsyncConnection) -> int:
    return await connection.scalar(sa.select(sa.func.max(audit_records.c.id))) or 0


def _place(cursor: str) -> Place:
    parts = cursor.split("_")
    if not (len(parts) == 3 and cursor.isprintable() and parts[2].isdecimal() and parts[0]):
        raise ValueError("that is not the cursor of a page")
    return parts[0], parts[1], int(parts[2])
