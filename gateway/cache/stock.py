"""What the cache holds, and its pruning and purging."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from gateway.cache.shelf import Shelf
from gateway.settings.model import CacheSettings
from gateway.store.conditions import is_among_hosts
from gateway.store.database import Database
from gateway.store.schema import stored_pages, web_documents, web_pages
from gateway.times import stamp

_STEP_ROWS = 500
_HEADROOM = 0.95

_pages, _documents = web_pages.c, web_documents.c
_DOCUMENT_BYTES = sa.select(sa.func.coalesce(sa.func.sum(_documents.size), 0)).where(
    _documents.key == _pages.key
)
_BYTES = sa.cast(_pages.size + _DOCUMENT_BYTES.scalar_subquery(), sa.BigInteger).label("bytes")
_NOT_CRAWLED = [
    ~sa.exists().where(column == _pages.key)
    for column in (stored_pages.c.own_copy, stored_pages.c.shared_copy)
]
_LISTED = ("org", "url", "final_url", "status", "content_type", "fetched", "rendered")


class Choice(NamedTuple):
    org: str | None = None
    hosts: tuple[str, ...] = ()
    urls: Sequence[str] = ()
    before: str | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        found = [_pages.org == self.org] if self.org else []
        if self.hosts:
            found.append(is_among_hosts(_pages.host, self.hosts))
        if self.urls:
            # A rendered page is kept under each fragment, and its first hop has none.
            first_hop = _pages.hops[0]["url"].as_string()
            found.append(first_hop.in_(self.urls) | _pages.final_url.in_(self.urls))
        if self.before:
            found.append(_pages.fetched < self.before)
        return found


class Holding(NamedTuple):
    org: str
    pages: int
    bytes: int
    oldest: str
    newest: str


class Stock:
    def __init__(self, database: Database) -> None:
        self._database, self._shelf = database, Shelf(database)

    async def holdings(self, *conditions: sa.ColumnElement[bool]) -> list[Holding]:
        each = sa.select(_pages.org, _pages.fetched, _BYTES).where(*conditions).subquery().c
        totals = sa.func.count(), sa.cast(sa.func.sum(each.bytes), sa.BigInteger)
        query = sa.select(each.org, *totals, sa.func.min(each.fetched), sa.func.max(each.fetched))
        async with self._database.reading() as connection:
            rows = await connection.execute(query.group_by(each.org).order_by(each.org))
            return [Holding(*row) for row in rows]

    async def pages(self, choice: Choice, limit: int) -> list[dict[str, Any]]:
        """The newest first."""
        query = sa.select(*(_pages[name] for name in _LISTED), _BYTES, _pages.hops)
        query = query.where(*choice.conditions()).order_by(_pages.fetched.desc()).limit(limit)
        async with self._database.reading() as connection:
            return [row._asdict() for row in await connection.execute(query)]

    async def purge(self, choice: Choice) -> int:
        return await self._remove_all(choice.conditions())

    async def prune(self, settings: CacheSettings) -> int:
        """By age, then by size. The organisation that holds most gives up its oldest.

        The copies of crawled pages stay, and count for nothing.
        """
        horizon = stamp(datetime.now(UTC) - timedelta(days=settings.retention_days))
        removed = await self._remove_all([_pages.fetched < horizon, *_NOT_CRAWLED])
        await self._remove_orphans()
        held = {each.org: each.bytes for each in await self.holdings(*_NOT_CRAWLED)}
        if sum(held.values()) > settings.max_bytes:
            share = _fair_share(sorted(held.values()), int(settings.max_bytes * _HEADROOM))
            for org in (org for org, size in held.items() if size > share):
                removed += await self._keep_newest(org, share)
        return removed

    async def _remove_all(self, conditions: list[sa.ColumnElement[bool]]) -> int:
        """In small steps, so that no other writer waits long."""
        query, removed = sa.select(_pages.key).where(*conditions).limit(_STEP_ROWS), 0
        while True:
            async with self._database.reading() as connection:
                keys = (await connection.scalars(query)).all()
            if not keys:
                return removed
            await self._shelf.remove(keys)
            removed += len(keys)

    async def _keep_newest(self, org: str, share: int) -> int:
        """It finds a moment first, so that processes which prune together remove the same."""
        theirs = [_pages.org == org, *_NOT_CRAWLED]
        so_far = sa.func.sum(_BYTES).over(order_by=_pages.fetched.desc()).label("so_far")
        each = sa.select(_pages.fetched, so_far).where(*theirs).subquery().c
        async with self._database.reading() as connection:
            last = await connection.scalar(
                sa.select(sa.func.max(each.fetched)).where(each.so_far > share)
            )
        return await self._remove_all([*theirs, _pages.fetched <= last]) if last else 0

    async def _remove_orphans(self) -> None:
        """Documents of a body that has been replaced."""
        current = sa.exists().where(
            _pages.key == _documents.key, _pages.digest == _documents.digest
        )
        async with self._database.writing() as connection:
            await connection.execute(web_documents.delete().where(~current))


def _fair_share(ascending: list[int], room: int) -> int:
    """The most that any may keep, if those that hold less keep all."""
    for index, size in enumerate(ascending):
        if size > (share := room // (len(ascending) - index)):
            return share
        room -= size
    return ascending[-1]
