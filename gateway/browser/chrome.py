"""One Chrome, started on first need and again when dead or worn, with unused tabs kept warm."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from functools import partial
from typing import Any

import structlog
from playwright.async_api import Browser

from gateway.browser.errors import NoBrowser, RenderFailed
from gateway.browser.life import CLOSE_SECONDS, STALLED, START_SECONDS, Life
from gateway.browser.tab import GONE, Tab
from gateway.settings import Settings
from policy.net.own import OwnEndpoints
from policy.net.resolver import Resolver

log = structlog.get_logger()

_TABS_EACH_RUN = 200
"""Chrome keeps a little of every context that it has closed."""


class _Run:
    def __init__(self, life: Life, living: asyncio.Task[None]) -> None:
        self.life, self.living = life, living
        self.browser: Browser = life.started.result()
        self.warm: list[asyncio.Task[Tab]] = []
        self.broken = False
        self.tabs_left, self.tabs_in_use = _TABS_EACH_RUN, 0


class Chrome:
    def __init__(
        self, settings: Settings, proxy_url: str, own: OwnEndpoints, resolver: Resolver
    ) -> None:
        self._new_life = partial(Life, settings, proxy_url, own, resolver)
        self._settings, self._proxy_url = settings, proxy_url
        self._run: _Run | None = None
        self._starting = asyncio.Lock()
        self._chores: set[asyncio.Task[object]] = set()

    @contextlib.asynccontextmanager
    async def tab(self) -> AsyncIterator[Tab]:
        # Shielded: a caller who leaves must not leave a browser half started.
        run = await asyncio.shield(self._in_background(self._running()))
        run.tabs_left -= 1
        run.tabs_in_use += 1
        if not run.tabs_left and run is self._run:
            self._run = None  # it ends with its last render
        opening = run.warm.pop(0) if run.warm else self._open_tab(run)
        try:
            yield await asyncio.shield(opening)
        except GONE as error:
            run.broken = True
            raise RenderFailed("the browser stopped") from error
        finally:
            self._in_background(self._discard(run, opening))

    async def aclose(self) -> None:
        async with self._starting:
            await self._stop()
        for chore in self._chores:
            chore.cancel()

    def _open_tab(self, run: _Run) -> asyncio.Task[Tab]:
        opening = Tab.open(run.browser, self._proxy_url, self._settings.fetch.user_agent)
        return self._in_background(opening)

    def _in_background[T](self, job: Coroutine[object, object, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(job)
        self._chores.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._chores.discard(task)
        if not task.cancelled():
            task.exception()  # whoever awaits it is told; one that nobody awaits is no news

    async def _discard(self, run: _Run, opening: asyncio.Task[Tab]) -> None:
        """Warming the next one waits until now, so that it slows no render."""
        try:
            async with asyncio.timeout(CLOSE_SECONDS + self._settings.browser.timeout_seconds):
                await (await opening).context.close()
        except (*GONE, TimeoutError):
            run.broken = True
        run.tabs_in_use -= 1
        if run is not self._run:
            if not run.tabs_in_use:
                run.life.over.set()
        elif not run.broken and len(run.warm) < self._settings.browser.warm_contexts:
            run.warm.append(self._open_tab(run))

    async def _running(self) -> _Run:
        async with self._starting:
            if self._run and (self._run.broken or not self._run.browser.is_connected()):
                log.warning("the browser stopped; starting another")
                await self._stop()
            self._run = self._run or await self._start()
            return self._run

    async def _start(self) -> _Run:
        life = self._new_life()
        living = self._in_background(life.live())
        either: list[asyncio.Future[Any]] = [life.started, living]
        await asyncio.wait(either, timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if life.started.done():
            return _Run(life, living)
        life.over.set()
        raise (living.done() and living.exception()) or NoBrowser(STALLED)

    async def _stop(self) -> None:
        if run := self._run:
            self._run = None
            run.life.over.set()
            await asyncio.wait([run.living], timeout=2 * CLOSE_SECONDS)
