"""A limit on work at once that no one client can use up."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator


class FairSlots:
    """A free slot goes to the client that holds fewest, and `reserved` only to those with none."""

    def __init__(self, size: int, *, reserved: int = 0) -> None:
        self._free, self._reserved = size, reserved
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def unused(self) -> bool:
        return not (self._held or self._queues)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues.values()))

    @contextlib.asynccontextmanager
    async def slot(self, client: str) -> AsyncIterator[None]:
        await self.acquire(client)
        try:
            yield
        finally:
            self.release(client)

    async def acquire(self, client: str) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queues.setdefault(client, deque()).append(turn)
        self._hand_out()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(client)
            raise

    def release(self, client: str) -> None:
        self._free += 1
        self._held -= Counter([client])
        self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._queues:
            client = min(self._queues, key=self._held.__getitem__)
            if self._held[client] and self._free <= self._reserved:
                return
            queue = self._queues.pop(client)
            turn = queue.popleft()
            if queue:
                self._queues[client] = queue  # to the back, for ties
            if not turn.cancelled():
                self._free -= 1
                self._held[client] += 1
                turn.set_result(None)
