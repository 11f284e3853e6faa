"""One Chrome, started on first need and again after it dies, with a few unused tabs kept warm."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from playwright.async_api import Browser, Error, async_playwright

from gateway.browser import launch, remote
from gateway.browser.errors import NoBrowser, RenderFailed
from gateway.browser.tab import Tab
from gateway.settings import Settings
from policy.net.own import OwnEndpoints
from policy.net.resolver import Resolver

T = TypeVar("T")
_START_SECONDS, _CLOSE_SECONDS = 30, 5


class _Run:
    """One life of the browser and its driver."""

    browser: Browser

    def __init__(self) -> None:
        self.stack = contextlib.AsyncExitStack()
        self.warm: list[asyncio.Task[Tab]] = []
        self.broken = False


class Chrome:
    def __init__(
        self, settings: Settings, proxy_url: str, own: OwnEndpoints, resolver: Resolver
    ) -> None:
        self._own, self._resolver = own, resolver
        self._settings, self._proxy_url = settings, proxy_url
        self._run: _Run | None = None
        self._starting = asyncio.Lock()
        self._chores: set[asyncio.Task[object]] = set()

    @contextlib.asynccontextmanager
    async def tab(self) -> AsyncIterator[Tab]:
        # Shielded: a caller who leaves must not leave a browser half started.
        run = await asyncio.shield(self._in_background(self._running()))
        opening = run.warm.pop(0) if run.warm else self._open_tab(run)
        try:
            yield await asyncio.shield(opening)
        except Error as error:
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

    def _in_background(self, job: Coroutine[object, object, T]) -> asyncio.Task[T]:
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
            async with asyncio.timeout(_CLOSE_SECONDS + self._settings.browser.timeout_seconds):
                await (await opening).context.close()
        except (Error, TimeoutError):
            run.broken = True
        if not run.broken and len(run.warm) < self._settings.browser.warm_contexts:
            run.warm.append(self._open_tab(run))

    async def _running(self) -> _Run:
        async with self._starting:
            if self._run and (self._run.broken or not self._run.browser.is_connected()):
                await self._stop()
            if self._run is None:
                try:
                    self._run = await asyncio.wait_for(self._start(), _START_SECONDS)
                except TimeoutError:
                    raise NoBrowser("the browser stalled as it started") from None
            return self._run

    async def _start(self) -> _Run:
        settings, run = self._settings.browser, _Run()
        async with contextlib.AsyncExitStack() as stack:
            executable = None if settings.cdp_url else launch.find_executable(settings.executable)
            home = Path(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            playwright = await stack.enter_async_context(async_playwright())
            try:
                if executable:
                    if ca_file := self._settings.network.ca_file:
                        await launch.trust(ca_file, home)
                    run.browser = await launch.launch(playwright, executable, self._proxy_url, home)
                else:
                    urls = await remote.locate(settings.cdp_url or "", self._own, self._resolver)
                    run.browser = await remote.attach(playwright, urls, self._proxy_url)
            except Error as error:
                raise NoBrowser("the browser failed as it was being checked") from error
            run.stack = stack.pop_all()
        return run

    async def _stop(self) -> None:
        """Stopping the driver kills any browser of its own that will not close."""
        if run := self._run:
            self._run, run.broken = None, True
            with contextlib.suppress(Exception):
                await asyncio.wait_for(run.browser.close(), _CLOSE_SECONDS)
            await run.stack.aclose()
