"""The overview: verdicts over time, and who and what accounts for the most."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from heapq import nsmallest
from operator import add
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.audit.filters import Filters, conditions_of
from gateway.audit.query import in_order
from gateway.audit.rows import SECOND, rows_of
from gateway.audit.totals import (
    DAY,
    FRESH,
    GRAINS,
    HOUR,
    MINUTE,
    MONTH,
    SUMS,
    VERDICTS,
    Sums,
    sums_by,
)
from gateway.store.database import Database
from gateway.store.schema import audit_records, audit_totals
from gateway.times import stamp

_ZERO = "0001-01-01T00:00:00.000Z"
_NEVER = "9999-01-01T00:00:00.000Z"
_BUCKETS = (
    ("minute", MINUTE, timedelta(hours=2)),
    ("hour", HOUR, timedelta(days=7)),
    ("day", DAY, timedelta(days=400)),
    ("month", MONTH, timedelta.max),
)
"""Each with its grain, and the longest span that it is used for."""
_LONGEST = {
    SECOND: timedelta(seconds=1),
    MINUTE: timedelta(minutes=1),
    HOUR: timedelta(hours=1),
    DAY: timedelta(days=1),
    MONTH: timedelta(days=31),
}
_MAX_BUCKETS = 402
_PERIOD, _CLIENT, _NAME = 0, 1, 3


class Tally(NamedTuple):
    name: str
    """A client, a host, a reason, or the time at which a bucket starts."""
    allowed: int = 0
    refused: int = 0
    would_deny: int = 0
    bytes_out: int = 0
    bytes_in: int = 0
    cost: int = 0
    """In billionths of a dollar."""

    @property
    def decisions(self) -> int:
        return self.allowed + self.refused + self.would_deny


class Overview(NamedTuple):
    total: Tally
    bucket: str
    """`minute`, `hour`, `day` or `month`, in UTC."""
    timeline: list[Tally]
    """Oldest first, with no gaps."""
    clients: list[Tally]
    """By decisions, as are `hosts` and `reasons`."""
    hosts: list[Tally]
    reasons: list[Tally]
    """Why requests were refused, or would have been."""
    clients_by_bytes_out: list[Tally]
    clients_by_bytes_in: list[Tally]
    hosts_by_bytes_out: list[Tally]
    hosts_by_bytes_in: list[Tally]
    clients_by_cost: list[Tally]


async def overview(database: Database, filters: Filters, top: int = 10) -> Overview:
    """Quick for any span, client and organisation. Other filters read each matching record."""
    async with database.snapshot() as connection:
        first = await connection.scalar(sa.select(sa.func.min(audit_records.c.time)))
        end = min(filters.until or _NEVER, stamp())
        start = filters.since or first or end
        span = datetime.fromisoformat(end) - datetime.fromisoformat(start)
        # A minute's grace, since "the last two hours" began a moment before we got here.
        bucket, grain, _ = next(each for each in _BUCKETS if span - _LONGEST[MINUTE] <= each[2])
        filters, loose = await _split(connection, filters)
        by_time = await _source(connection, filters, "reason", [g for g in GRAINS if g >= grain])
        period = sa.func.substr(by_time.c.period, sa.text("1"), sa.text(str(grain)))
        by_reason = await _source(connection, filters, "reason", GRAINS)
        by_host = await _source(connection, filters, "host", GRAINS)
        more_by_host, more = sums_by(grain, rows_of(loose))
        periods = _plus(await _tallies(connection, by_time, period), more, _PERIOD)
        clients = _plus(await _tallies(connection, by_reason, by_reason.c.client), more, _CLIENT)
        reasons = _plus(await _tallies(connection, by_reason, by_reason.c.name), more, _NAME)
        hosts = _plus(await _tallies(connection, by_host, by_host.c.name), more_by_host, _NAME)
    return Overview(
        Tally("", *(sum(getattr(each, name) for each in clients) for name in SUMS)),
        bucket,
        _without_gaps(periods, start, end, grain),
        _most(clients, "decisions", top),
        _most(hosts, "decisions", top),
        _most((each for each in reasons if not each.allowed), "decisions", top),
        _most(clients, "bytes_out", top),
        _most(clients, "bytes_in", top),
        _most(hosts, "bytes_out", top),
        _most(hosts, "bytes_in", top),
        _most(clients, "cost", top),
    )


async def _split(connection: AsyncConnection, filters: Filters) -> tuple[Filters, list[str]]:
    """The span that whole rows answer for, and the matches outside it, which share their rows."""
    since, until = filters.since or _ZERO, filters.until or _NEVER
    first, last = _ceiling(since, SECOND), _floor(until, SECOND)
    if filters.request_id or first > last:
        first = last = until
    lines = [
        line
        for start, end in ((since, first), (last, until))
        if start < end
        async for _, line in in_order(connection, filters._replace(since=start, until=end))
    ]
    return filters._replace(since=first, until=last), lines


async def _source(
    connection: AsyncConnection, filters: Filters, facet: str, grains: Sequence[int]
) -> sa.Subquery:
    """Totals for the whole periods in the span, and rows for its ragged ends."""
    owner = {"client": filters.client, "org": filters.org}
    if filters._replace(client=None, org=None, since=None, until=None) != Filters():
        grains = ()
    parts, totals = [], audit_totals.c
    for grain, start, end in _pieces(filters.since or _ZERO, filters.until or _NEVER, grains):
        if grain:
            part = sa.select(*totals["period", "client", "name", *SUMS]).where(
                totals.facet == facet,
                totals.grain.in_((grain, FRESH)),
                totals.period >= start[:grain],
                totals.period < end[:grain],
                *(totals[name] == value for name, value in owner.items() if value is not None),
            )
        else:
            piece = filters._replace(since=start, until=end)
            part = _as_totals(facet).where(*await conditions_of(connection, piece))
        parts.append(part)
    return sa.union_all(*parts or [_as_totals(facet).where(sa.false())]).subquery()


def _as_totals(facet: str) -> sa.Select[Any]:
    columns = audit_records.c
    counts = (
        sa.case((columns.verdict == verdict, columns["count"]), else_=0).label(SUMS[place])
        for verdict, place in VERDICTS.items()
    )
    key = columns.time.label("period"), columns.client, columns[facet].label("name")
    return sa.select(*key, *counts, columns.bytes_out, columns.bytes_in, columns.cost)


def _pieces(start: str, end: str, grains: Sequence[int]) -> Iterator[tuple[int | None, str, str]]:
    """A span as the fewest periods. What no period fits has no grain."""
    if start >= end:
        return
    if not grains:
        yield None, start, end
        return
    grain, *finer = grains
    if (first := _ceiling(start, grain)) < (last := _floor(end, grain)):
        yield grain, first, last
        yield from _pieces(start, first, finer)
        yield from _pieces(last, end, finer)
    else:
        yield from _pieces(start, end, finer)


def _floor(time: str, grain: int) -> str:
    return time[:grain] + _ZERO[grain:]


def _ceiling(time: str, grain: int) -> str:
    return time if time == _floor(time, grain) else _next(time, grain)


def _next(time: str, grain: int) -> str:
    start = datetime.fromisoformat(_floor(min(time, _NEVER), grain))
    return _floor(stamp(start + _LONGEST[grain]), grain)


async def _tallies(
    connection: AsyncConnection, source: sa.Subquery, key: sa.ColumnElement[str]
) -> list[Tally]:
    sums = (sa.cast(sa.func.sum(source.c[name]), sa.BigInteger) for name in SUMS)
    return [*map(Tally._make, await connection.execute(sa.select(key, *sums).group_by(key)))]


def _plus(tallies: list[Tally], more: Sums, part: int) -> list[Tally]:
    """Adds each sum to the tally that this part of its key names."""
    by_name = {each.name: each for each in tallies}
    for key, amounts in more.items():
        name, *known = by_name.get(key[part], Tally(key[part]))
        by_name[key[part]] = Tally._make((name, *map(add, known, amounts, strict=True)))
    return [*by_name.values()]


def _without_gaps(periods: Iterable[Tally], start: str, end: str, grain: int) -> list[Tally]:
    found = {_floor(each.name, grain): each for each in periods}
    times, time = {*found}, _floor(start, grain)
    for _ in range(_MAX_BUCKETS):
        if time < end:
            times.add(time)
            time = _next(time, grain)
    return [found.get(time, Tally(""))._replace(name=time) for time in sorted(times)]


def _most(tallies: Iterable[Tally], measure: str, top: int) -> list[Tally]:
    named = (each for each in tallies if each.name and getattr(each, measure))
    return nsmallest(top, named, key=lambda each: (-getattr(each, measure), each.name))
