"""Which pages an organisation has crawled: adding, listing and removing them."""

import asyncio
import hashlib
import re
from typing import NamedTuple

import sqlalchemy as sa

from gateway.cache.copies import SHARED, key_of, write_traces
from gateway.pages.job import Page
from gateway.providers.tidy import MAX_TITLE_CHARACTERS
from gateway.store.database import Database
from gateway.store.schema import stored_pages
from gateway.stored.fulltext import full_text_of, indexed_words
from gateway.stored.ranking import starts_with
from gateway.stored.scope import Scope
from gateway.times import stamp
from policy import Url

_MAX_TEXT_CHARACTERS = 400_000
_STEP_ROWS = 100
_LINK = re.compile(r"!?\[((?:[^\[\]\\]|\\.){0,500}+)\]\((?:[^()\s]|\([^()\s]*+\))*+\)")

_pages = stored_pages.c


class Known(NamedTuple):
    depth: int
    digest: str


class Site(NamedTuple):
    org: str
    site: str
    pages: int
    crawled: str


def digest_of_text(page: Page) -> str:
    return hashlib.sha256(page.document.text.encode()).hexdigest()


async def sites_in(database: Database, org: str | None) -> list[Site]:
    query = sa.select(_pages.org, _pages.site, sa.func.count(), sa.func.max(_pages.crawled))
    query = query.group_by(_pages.org, _pages.site).order_by(_pages.org, _pages.site)
    async with database.reading() as connection:
        rows = await connection.execute(query.where(_pages.org == org) if org else query)
        return [Site(*row) for row in rows]


class Catalogue:
    def __init__(self, database: Database, org: str) -> None:
        self._database, self._org, self._words = database, org, full_text_of(database)

    async def known(self, scope: Scope) -> dict[Url, Known]:
        """In the order that they were crawled."""
        query = sa.select(_pages.url, _pages.depth, _pages.digest).order_by(_pages.id)
        async with self._database.reading() as connection:
            rows = await connection.execute(query.where(_pages.org == self._org, _at(str(scope))))
        return {Url.parse(url): Known(depth, digest) for url, depth, digest in rows}

    async def put(self, url: Url, page: Page, scope: Scope, depth: int) -> None:
        """Extraction has removed any NUL, which PostgreSQL's text cannot hold."""
        document, key = page.document, key_of(self._org, str(url))
        title = document.title[:MAX_TITLE_CHARACTERS]
        text = _LINK.sub(r"\1", document.text[:_MAX_TEXT_CHARACTERS])
        words = indexed_words(title), await asyncio.to_thread(indexed_words, text)
        row = {
            "key": key,
            "org": self._org,
            "site": str(scope),
            "start": str(scope.start),
            "url": str(url),
            "host": url.destination.host,
            "target": url.target,
            "depth": depth,
            "crawled": stamp(),
            "digest": digest_of_text(page),
            "own_copy": key_of(self._org, page.id),
            "shared_copy": key_of(SHARED, page.id),
            "traces": write_traces(page.traces),
            "published": document.published,
            "author": document.author,
            "image": document.image,
            "title": title,
            "text": text,
        }
        insert = self._database.insert(stored_pages).on_conflict_do_nothing().returning(_pages.id)
        async with self._database.writing() as connection:
            await connection.execute(stored_pages.delete().where(_pages.key == key))
            # There is no id if another crawl has only just added the page.
            if new_id := await connection.scalar(insert, row):
                await connection.execute(self._words.add(new_id, *words))

    async def remove_page(self, url: Url) -> None:
        await self._remove(_pages.key == key_of(self._org, str(url)))

    async def remove_site(self, url: Url) -> int:
        """Whatever is at or below the URL, and whatever a crawl of it added."""
        return await self._remove(
            (_pages.org == self._org) & (_at(str(url)) | (_pages.start == str(url)))
        )

    async def _remove(self, condition: sa.ColumnElement[bool]) -> int:
        """In small steps, so that no other writer waits long."""
        async with self._database.reading() as connection:
            keys = (await connection.scalars(sa.select(_pages.key).where(condition))).all()
        for start in range(0, len(keys), _STEP_ROWS):
            step = _pages.key.in_(keys[start : start + _STEP_ROWS])
            async with self._database.writing() as connection:
                await connection.execute(stored_pages.delete().where(step))
        return len(keys)


def _at(url: str) -> sa.ColumnElement[bool]:
    bare = url.removesuffix("/")
    return (_pages.url == bare) | starts_with(_pages.url, f"{bare}/")
