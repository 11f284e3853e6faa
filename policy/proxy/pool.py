"""Idle connections to origins, kept for the next plain HTTP request of the same client."""

import time
from collections.abc import Hashable
from functools import partial

from policy.proxy.descriptors import idle_origin_capacity
from policy.proxy.link import UNMETERED, Link

# Under the five seconds after which Apache and Node close, so that we seldom race them.
_IDLE_SECONDS = 3


class OriginPool:
    def __init__(self) -> None:
        self._capacity = idle_origin_capacity()
        self._by_key: dict[Hashable, list[Link]] = {}
        self._idle: dict[Link, tuple[Hashable, float]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._idle

    def has(self, key: Hashable) -> bool:
        return key in self._by_key

    def take(self, key: Hashable) -> Link | None:
        if not (links := self._by_key.get(key)):
            return None
        link = links.pop()
        del self._idle[link]
        if not links:
            del self._by_key[key]
        link.sent = link.received = 0
        return link

    def keep(self, key: Hashable, link: Link) -> None:
        if len(self._idle) >= self._capacity:
            self._close(next(iter(self._idle)))
        self._by_key.setdefault(key, []).append(link)
        self._idle[link] = key, time.monotonic() + _IDLE_SECONDS
        link.owner, link.peer, link.meter = self, None, UNMETERED
        link.read_into(partial(self._close, link))

    def expire(self, now: float) -> None:
        for link in [link for link, (_, ends) in self._idle.items() if ends <= now]:
            self._close(link)

    def _close(self, link: Link, _unasked_for: bytes = b"") -> None:
        key, _ = self._idle.pop(link)
        links = self._by_key[key]
        links.remove(link)
        if not links:
            del self._by_key[key]
        link.close()

    link_ended = link_broke = link_drained = link_over_quota = _close
