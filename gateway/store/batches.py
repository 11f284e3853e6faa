"""Lets simultaneous requests share one trip to the database."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from gateway.store.database import DatabaseError

_MAX_ITEMS = 200


class Batches[Item, Result]:
    """Nothing waits for a batch to fill: it is whatever arrived while the last one ran.

    The work runs in a task of its own, so a caller that leaves never cuts a transaction short.
    """

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result]]], patience_seconds: float
    ) -> None:
        self._run, self._patience_seconds = run, patience_seconds
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: Item, patience_seconds: float | None = None) -> Result:
        """Raises `DatabaseError`, after which the item may still take effect."""
        outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, outcome))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        try:
            async with asyncio.timeout(patience_seconds or self._patience_seconds):
                return await outcome
        except TimeoutError:
            raise DatabaseError("the database did not answer in time") from None

    async def aclose(self) -> None:
        if self._task:
            await asyncio.wait([self._task], timeout=self._patience_seconds)
            self._task.cancel()

    async def _work(self) -> None:
        while self._waiting:
            taken = (self._waiting.popleft() for _ in range(min(len(self._waiting), _MAX_ITEMS)))
            if batch := {outcome: item for item, outcome in taken if not outcome.done()}:
                await self._run_one(batch)

    async def _run_one(self, batch: dict[asyncio.Future[Result], Item]) -> None:
        try:
            results = await self._run(list(batch.values()))
        except Exception as error:
            for outcome in batch:
                if not outcome.done():
                    outcome.set_exception(error)
        else:
            for outcome, result in zip(batch, results, strict=True):
                if not outcome.done():
                    outcome.set_result(result)
