"""Lookups through c-ares. Answers are cached for their TTL; verdicts never are."""

import asyncio
import socket
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import aiodns
import pycares

from policy import Address
from policy.net.resolver import Answers, LookupFailed

_MAX_CACHED_NAMES = 10_000
_MAX_TTL_SECONDS = 300
_FORGET_WITHIN_SECONDS = 1
# Sorting makes c-ares connect a UDP socket to each answer, before any is judged.
_ARES_AI_NOSORT = 1 << 7

_Query = asyncio.Future[pycares.AddrInfoResult]


class DnsResolver:
    """The hosts file and DNS, in the system's order. Only own endpoints may use search domains."""

    def __init__(
        self, servers: Sequence[str] = (), *, timeout_seconds: float = 5, search: bool = False
    ) -> None:
        flags = pycares.ARES_FLAG_NOALIASES | pycares.ARES_FLAG_EDNS
        if not search:
            flags |= pycares.ARES_FLAG_NOSEARCH
        # Never pass `lookups`: pycares 5.2 frees that text before c-ares has read it.
        self._dns = aiodns.DNSResolver(servers, flags=flags, timeout=timeout_seconds / 3, tries=3)
        self._timeout_seconds = timeout_seconds
        self._asked_afresh = search
        """The operator's endpoints are looked up again whatever the TTL, in case one moved."""
        self._cache: OrderedDict[str, tuple[float, Answers]] = OrderedDict()
        self._pending: dict[str, asyncio.Future[Answers]] = {}
        self._forgetting: asyncio.TimerHandle | None = None

    def cached(self, name: str) -> Answers | None:
        entry = self._cache.get(name)
        return entry[1] if entry and time.monotonic() < entry[0] else None

    def lookup(self, name: str) -> asyncio.Future[Answers]:
        if name not in self._pending:
            query = self._dns.getaddrinfo(name, type=socket.SOCK_STREAM, flags=_ARES_AI_NOSORT)
            loop = query.get_loop()
            timer = loop.call_later(self._timeout_seconds, query.cancel)
            query.add_done_callback(partial(self._ended, name, timer))
            self._pending[name] = loop.create_future()
        return self._pending[name]

    async def close(self) -> None:
        for lookup in self._pending.values():
            lookup.cancel()
        if self._forgetting:
            self._forgetting.cancel()
        await self._dns.close()

    def _ended(self, name: str, timer: asyncio.TimerHandle, query: _Query) -> None:
        timer.cancel()
        lookup = self._pending.pop(name)
        if lookup.cancelled():
            _ = query.cancelled() or query.exception()  # or asyncio would log it
            return
        try:
            lookup.set_result(self._learn(name, query))
        except Exception as error:
            lookup.set_exception(error)

    def _learn(self, name: str, query: _Query) -> Answers:
        if query.cancelled():
            raise LookupFailed("the DNS server did not answer")
        try:
            result = query.result()
        except aiodns.error.DNSError as error:
            self._forget_empty_answers()
            raise LookupFailed(error.args[-1]) from error
        if not result.nodes:
            self._forget_empty_answers()
            raise LookupFailed("the name has no address")
        answers = tuple(
            dict.fromkeys(Address.parse(node.addr[0].decode()) for node in result.nodes)
        )
        # c-ares does not shorten an address's TTL to that of the alias that led to it.
        ttls = [node.ttl for node in result.nodes] + [alias.ttl for alias in result.cnames]
        ttl = min(*ttls, _MAX_TTL_SECONDS)
        if self._asked_afresh or ttl < 2 * _FORGET_WITHIN_SECONDS:
            self._forget_empty_answers()
        elif not self._forgetting:  # it is costly, and until then our own cache has this name
            self._forgetting = asyncio.get_running_loop().call_later(
                _FORGET_WITHIN_SECONDS, self._forget_empty_answers
            )
        self._cache[name] = time.monotonic() + ttl, answers
        self._cache.move_to_end(name)
        if len(self._cache) > _MAX_CACHED_NAMES:
            self._cache.popitem(last=False)
        return answers

    def _forget_empty_answers(self) -> None:
        """c-ares keeps "no record of this type" for an hour, whatever the zone says.

        pycares cannot turn that cache off, but rereading the configuration empties it.
        """
        if self._forgetting:
            self._forgetting.cancel()
        self._forgetting = None
        self._dns._channel.reinit()
