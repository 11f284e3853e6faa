"""The copies that this process used last, with their documents."""

import time
from collections import OrderedDict

from gateway.cache.copies import Copy
from gateway.cache.editions import Edition
from gateway.cache.shelf import Found

TRUST_SECONDS = 0.5
"""How long a copy is served without asking whether another process replaced or purged it."""

_BYTES_EACH_TRACE = 1000


class _Held:
    def __init__(self, copy: Copy, revision: int | None) -> None:
        self.copy, self.checked, self.revision = copy, time.monotonic(), revision
        self.editions: dict[str, Edition] = {}
        self.size = _BYTES_EACH_TRACE * len(copy.traces) + 3 * len(copy.final_url)


class Memory:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._held: OrderedDict[str, _Held] = OrderedDict()
        self._size = 0
        self._revision, self._revision_checked = -1, 0.0

    def trusted(self, keys: list[str]) -> list[Copy]:
        """While the revision stands, a check of one copy is a check of all."""
        recently = time.monotonic() - TRUST_SECONDS
        # Under a second key a newer copy may have appeared, which raises no revision.
        if len(keys) == 1 and self._revision_checked >= recently:
            held = self._held.get(keys[0])
            if held and held.revision == self._revision:
                self._held.move_to_end(keys[0])
                return [held.copy]
        return self.copies(keys, checked_since=recently)

    def copies(self, keys: list[str], *, checked_since: float = 0) -> list[Copy]:
        found = (self._held.get(key) for key in keys)
        return [held.copy for held in found if held and held.checked >= checked_since]

    def edition(self, copy: Copy, variant: str) -> Edition | None:
        held = self._held.get(copy.key)
        return held.editions.get(variant) if held and held.copy.digest == copy.digest else None

    def keep(self, copy: Copy, revision: int | None) -> None:
        old, new = self._drop(copy.key), _Held(copy, revision)
        if old and old.copy.digest == copy.digest:
            new.editions, new.size = old.editions, old.size
        self._held[copy.key] = new
        self._grow(new.size)

    def keep_edition(self, copy: Copy, variant: str, edition: Edition) -> None:
        held = self._held.get(copy.key)
        if held and held.copy.digest == copy.digest:
            old = held.editions.get(variant)
            held.editions[variant] = edition
            growth = edition.size - (old.size if old else 0)
            held.size += growth
            self._grow(growth)

    def reconcile(self, keys: list[str], stored: Found, asked_at: float) -> list[Copy]:
        """Take on what the database holds, except where we have written since asking it."""
        if stored.revision is not None:
            self._revision, self._revision_checked = stored.revision, asked_at
        newer = {copy.key: copy for copy in self.copies(keys, checked_since=asked_at)}
        found = {copy.key: copy for copy in stored.copies} | newer
        for key in keys:
            if key not in found:
                self._drop(key)
            elif key not in newer:
                self.keep(found[key], stored.revision)
        return list(found.values())

    def forget(self, keys: list[str]) -> None:
        for key in keys:
            self._drop(key)

    def _drop(self, key: str) -> _Held | None:
        if held := self._held.pop(key, None):
            self._size -= held.size
        return held

    def _grow(self, size: int) -> None:
        self._size += size
        while self._size > self.max_bytes:
            self._drop(next(iter(self._held)))
