"""The page cache: memory in front of the database. A database that fails only makes it miss."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

import structlog

from gateway.cache.copies import SHARED, Copy, is_public, key_of
from gateway.cache.editions import Edition, variant_of
from gateway.cache.freshness import Freshness
from gateway.cache.memory import Memory
from gateway.cache.shelf import Change, Found, Shelf
from gateway.cache.stock import Stock
from gateway.extract.document import Document, Options
from gateway.settings.model import CacheSettings
from gateway.store.batches import Batches
from gateway.store.database import Database, DatabaseError
from policy.net.identity import Identity

log = structlog.get_logger()

_PATIENCE_SECONDS = 3
_MAX_OUTDATED = 100_000
_OUTDATED_EACH_ROUND = 5000
_PRUNE_SECONDS = 300


class Place(NamedTuple):
    """A normalised URL."""

    url: str
    with_fragment: str


class PageCache:
    def __init__(self, database: Database, settings: CacheSettings) -> None:
        self._shelf, self._stock = Shelf(database), Stock(database)
        self._lookups = Batches(self._shelf.copies, _PATIENCE_SECONDS)
        self._editions = Batches(self._shelf.editions, _PATIENCE_SECONDS)
        self._changes = Batches(self._shelf.apply, _PATIENCE_SECONDS)
        self._memory = Memory(settings.memory_bytes)
        self._settings = settings
        self._database, self._prune_at = database, 0.0
        self._outdated: set[str] = set()
        """The keys of copies that could not be replaced or removed while the database was down."""
        self._added_bytes = 0

    def configure(self, settings: CacheSettings) -> None:
        self._settings, self._prune_at = settings, 0
        self._memory.max_bytes = settings.memory_bytes

    def is_fresh(self, copy: Copy, freshness: Freshness) -> bool:
        return freshness.accepts(copy, self._settings.fresh_hours * 3600)

    def at_hand(self, place: Place, identity: Identity) -> Copy | None:
        return self._newest(self._memory.trusted(self._keys(place, identity)), place, identity)

    async def find(self, place: Place, identity: Identity, freshness: Freshness) -> Copy | None:
        """The newest copy, fresh or not. Raises `DatabaseError` if a miss cannot be fetched."""
        if (copy := self.at_hand(place, identity)) and self.is_fresh(copy, freshness):
            return copy
        if not (keys := self._keys(place, identity)):
            return None
        if self._is_up or not freshness.may_fetch:
            asked_at = time.monotonic()
            with self._surviving():
                copies, revision = await self._lookups.submit(keys)
                stored = Found(
                    [each for each in copies if each.key not in self._outdated], revision
                )
                return self._newest(self._memory.reconcile(keys, stored, asked_at), place, identity)
        copy = self._newest(self._memory.copies(keys), place, identity)
        if not (copy or freshness.may_fetch):
            raise DatabaseError("the page cache cannot be read")
        return copy

    async def document(self, copy: Copy, options: Options) -> Document | None:
        variant, length = variant_of(options), options.max_characters
        if (edition := self._memory.edition(copy, variant)) and (found := edition.cut_to(length)):
            return found
        with self._surviving():
            if self._is_up and (edition := await self._editions.submit((copy, variant))):
                self._memory.keep_edition(copy, variant, edition)
                return edition.cut_to(length)
        return None

    async def body(self, copy: Copy) -> bytes | None:
        with self._surviving():
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._shelf.body(copy) if self._is_up else None
        return None

    async def store(
        self, copy: Copy, body: bytes, options: Options, document: Document, *, shareable: bool
    ) -> None:
        if self._settings.share_public_pages and shareable and is_public(copy.traces):
            copy = copy._replace(org=SHARED)
        await self._change(Change(copy, body, edition=_edition(options, document)))

    async def confirm(self, copy: Copy) -> None:
        if copy.org != SHARED or is_public(copy.traces):
            await self._change(Change(copy, confirmed=True))

    async def add_document(self, copy: Copy, options: Options, document: Document) -> None:
        await self._change(Change(copy, edition=_edition(options, document)))

    async def discard(self, copy: Copy) -> None:
        self._outdate(copy.key)
        self._memory.forget([copy.key])
        with self._surviving():
            await self._remove_outdated()

    async def tend(self) -> None:
        """Call it every second or so. It prunes now and then, and sooner under a flood."""
        settings = self._settings
        await self._remove_outdated()
        if time.monotonic() >= self._prune_at or self._added_bytes > settings.max_bytes // 20:
            self._added_bytes, self._prune_at = 0, time.monotonic() + _PRUNE_SECONDS
            await self._stock.prune(settings)

    async def aclose(self) -> None:
        for batches in (self._lookups, self._editions, self._changes):
            await batches.aclose()

    async def _change(self, change: Change) -> None:
        if not self._settings.enabled:
            return
        applied = None
        with self._surviving():
            applied = await self._changes.submit(change) if self._is_up else None
        self._added_bytes += applied.added_bytes if applied else 0
        if change.body is not None:
            (self._outdated.discard if applied else self._outdate)(change.copy.key)
        if change.body is not None or change.confirmed:
            self._memory.keep(change.copy, applied.revision if applied else None)
        if change.edition:
            self._memory.keep_edition(change.copy, *change.edition)

    def _outdate(self, key: str) -> None:
        if len(self._outdated) < _MAX_OUTDATED:
            self._outdated.add(key)

    async def _remove_outdated(self) -> None:
        if self._is_up and (keys := list(itertools.islice(self._outdated, _OUTDATED_EACH_ROUND))):
            await self._shelf.remove(keys)
            self._outdated.difference_update(keys)

    def _keys(self, place: Place, identity: Identity) -> list[str]:
        if not self._settings.enabled:
            return []
        orgs = (identity.org, SHARED) if self._settings.share_public_pages else (identity.org,)
        return [key_of(org, url) for org in orgs for url in {*place}]

    def _newest(self, copies: list[Copy], place: Place, identity: Identity) -> Copy | None:
        usable = (copy for copy in copies if copy.suits(place.with_fragment, identity.policy))
        return max(usable, key=lambda copy: copy.fetched, default=None)

    @property
    def _is_up(self) -> bool:
        return self._database.seems_up

    @contextlib.contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (DatabaseError, TimeoutError) as error:
            log.warning("the page cache is passed by", problem=str(error) or "it is too slow")


def _edition(options: Options, document: Document) -> tuple[str, Edition]:
    return variant_of(options), Edition(document, options.max_characters)
