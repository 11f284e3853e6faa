"""How many pages are fetched at once: in all, and from any one host."""

import time

from gateway.pages.fairness import FairSlots
from gateway.settings.model import FetchSettings
from policy import Destination


class Turns:
    def __init__(self, settings: FetchSettings) -> None:
        self.overall = FairSlots(settings.concurrency, reserved=settings.concurrency // 8)
        self._each_host = settings.host_concurrency
        self._hosts: dict[Destination, FairSlots] = {}

    async def arrive(self, host: Destination, client: str) -> None:
        if host not in self._hosts:
            # One more for a second client: the first may hold all while it waits for other places.
            self._hosts[host] = FairSlots(self._each_host + 1, reserved=1)
        try:
            await self._hosts[host].acquire(client)
        finally:
            self._tidy(host)

    def leave(self, host: Destination, client: str) -> None:
        self._hosts[host].release(client)
        self._tidy(host)

    def _tidy(self, host: Destination) -> None:
        if host in self._hosts and self._hosts[host].unused:
            del self._hosts[host]


class Turn:
    """One page's place. It waits for its host first, so that a busy host wastes no other place."""

    def __init__(self, turns: Turns, client: str) -> None:
        self._turns, self._client = turns, client
        self._host: Destination | None = None
        self._placed = False
        self.waited = 0.0

    async def move_to(self, host: Destination) -> None:
        if host != self._host:
            self.close()
            began = time.monotonic()
            await self._turns.arrive(host, self._client)
            self._host = host
            await self._turns.overall.acquire(self._client)
            self._placed = True
            self.waited += time.monotonic() - began

    def leave_host(self) -> None:
        """The other place is kept until the body has been read, which bounds those in memory."""
        if self._host:
            self._turns.leave(self._host, self._client)
            self._host = None

    def close(self) -> None:
        self.leave_host()
        if self._placed:
            self._turns.overall.release(self._client)
            self._placed = False
