"""The cache in the database. Each method serves a batch of requests in one trip."""

import asyncio
from collections.abc import Sequence
from compression import zstd
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from gateway.cache.copies import Copy, read_traces, write_traces
from gateway.cache.editions import Edition
from gateway.extract.document import Document
from gateway.store.database import Database
from gateway.store.revisions import Revision
from gateway.store.schema import web_documents, web_pages
from gateway.times import stamp

Row = dict[str, Any]

_ROW_BYTES = 500
_PATIENCE_SECONDS = 15
_REVISION = Revision("web_pages")
_COPIES = sa.select(
    *(web_pages.c[name] for name in Copy._fields), _REVISION.number.label("revision")
).where(web_pages.c.key.in_(sa.bindparam("keys", expanding=True)))
_DOCUMENTS = web_documents.select().where(
    web_documents.c.key.in_(sa.bindparam("keys", expanding=True)),
    web_documents.c.variant.in_(sa.bindparam("variants", expanding=True)),
)


class Change(NamedTuple):
    copy: Copy
    body: bytes | None = None
    """A new body replaces whatever was there."""
    confirmed: bool = False
    """The origin said that the body is still good."""
    edition: tuple[str, Edition] | None = None


class Found(NamedTuple):
    copies: list[Copy]
    revision: int | None
    """It rises whenever any copy is replaced or removed. It may be unknown if there is no copy."""


class Applied(NamedTuple):
    added_bytes: int
    revision: int | None
    """Known only for a copy that replaced none."""


class Shelf:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Made once: building one costs more than running it.
        self._put_pages, self._put_documents = map(self._upsert, (web_pages, web_documents))
        self._add_pages = (
            database.insert(web_pages)
            .on_conflict_do_nothing()
            .returning(web_pages.c.key, _REVISION.number)
        )

    async def copies(self, wanted: list[Sequence[str]]) -> list[Found]:
        """For each list of keys, the copies that exist."""
        keys = list({key for each in wanted for key in each})
        async with self._database.reading(_PATIENCE_SECONDS) as connection:
            rows = (await connection.execute(_COPIES, {"keys": keys})).all()
        found = {copy.key: copy for copy in (_copy(row._asdict()) for row in rows)}
        revision = rows[0].revision if rows else None
        return [Found([found[key] for key in each if key in found], revision) for each in wanted]

    async def editions(self, wanted: list[tuple[Copy, str]]) -> list[Edition | None]:
        places = [(copy.key, variant, copy.digest) for copy, variant in wanted]
        keys, variants, _ = (list({*column}) for column in zip(*places, strict=True))
        async with self._database.reading(_PATIENCE_SECONDS) as connection:
            rows = await connection.execute(_DOCUMENTS, {"keys": keys, "variants": variants})
        found = {(row.key, row.variant, row.digest): _edition(row.document) for row in rows}
        return [found.get(place) for place in places]

    async def body(self, copy: Copy) -> bytes | None:
        async with self._database.reading(_PATIENCE_SECONDS) as connection:
            packed = await connection.scalar(sa.select(web_pages.c.body).where(_is(copy)))
        return None if packed is None else await asyncio.to_thread(zstd.decompress, packed)

    async def apply(self, changes: list[Change]) -> list[Applied]:
        """Rows go in key order, against deadlocks."""
        packed = await asyncio.to_thread(lambda: [_pack(change) for change in changes])
        pages = {page["key"]: page for page, _ in packed if page}
        documents = {(each["key"], each["variant"]): each for _, each in packed if each}
        confirmed = {change.copy.key: change.copy for change in changes if change.confirmed}
        async with self._database.writing(_PATIENCE_SECONDS) as connection:
            rows = await connection.execute(self._add_pages, _in_order(pages)) if pages else ()
            added = {row[0]: row[1] for row in rows}
            if replacing := [page for page in _in_order(pages) if page["key"] not in added]:
                await connection.execute(self._put_pages, replacing)
            for copy in _in_order(confirmed):
                await connection.execute(web_pages.update().where(_is(copy)).values(_row(copy)))
            if documents:
                await connection.execute(self._put_documents, _in_order(documents))
            if replacing or confirmed:
                await _REVISION.advance(self._database, connection)
        return [
            Applied(
                sum(row["size"] for row in (page, document) if row),
                added.get(page["key"]) if page and page is pages[page["key"]] else None,
            )
            for page, document in packed
        ]

    async def remove(self, keys: Sequence[str]) -> None:
        async with self._database.writing(_PATIENCE_SECONDS) as connection:
            for table in (web_pages, web_documents):
                await connection.execute(table.delete().where(table.c.key.in_(keys)))
            await _REVISION.advance(self._database, connection)

    def _upsert(self, table: sa.Table) -> sa.Insert:
        insert = self._database.insert(table)
        return insert.on_conflict_do_update(
            index_elements=table.primary_key.columns,
            where=table.c.fetched <= insert.excluded.fetched if table is web_pages else None,
            set_={
                each.name: insert.excluded[each.name] for each in table.c if not each.primary_key
            },
        )


def _is(copy: Copy) -> sa.ColumnElement[bool]:
    return sa.and_(web_pages.c.key == copy.key, web_pages.c.digest == copy.digest)


def _in_order(rows: dict[Any, Any]) -> list[Any]:
    return [rows[key] for key in sorted(rows)]


def _pack(change: Change) -> tuple[Row | None, Row | None]:
    copy, page, document = change.copy, None, None
    if change.body is not None:
        body = zstd.compress(change.body, level=1)
        page = _row(copy) | {"body": body, "size": len(body) + len(copy.url) + _ROW_BYTES}
    if change.edition:
        variant, edition = change.edition
        data = zstd.compress(orjson.dumps((edition.document._asdict(), edition.max_characters)))
        place = {"key": copy.key, "variant": variant, "digest": copy.digest}
        document = place | {"document": data, "size": len(data) + _ROW_BYTES}
    return page, document


def _edition(packed: bytes) -> Edition:
    fields, max_characters = orjson.loads(zstd.decompress(packed))
    return Edition(Document(**fields), max_characters)


def _row(copy: Copy) -> Row:
    return copy._asdict() | {
        "key": copy.key,
        "host": copy.hops[0].destination.host,
        "hops": write_traces(copy.hops),
        "sources": write_traces(copy.sources),
        "fetched": stamp(datetime.fromtimestamp(copy.fetched, UTC)),
    }


def _copy(row: Row) -> Copy:
    del row["revision"]
    row["hops"], row["sources"] = read_traces(row["hops"]), read_traces(row["sources"])
    row["fetched"] = datetime.fromisoformat(row["fetched"]).timestamp()
    return Copy(**row)
