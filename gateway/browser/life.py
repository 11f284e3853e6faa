"""One life of the browser and its driver, either of which may die or stall at any step."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from playwright.async_api import Browser, Playwright, async_playwright

from gateway.browser import launch, remote
from gateway.browser.errors import NoBrowser
from gateway.browser.tab import GONE
from gateway.settings import Settings
from policy.net.own import OwnEndpoints
from policy.net.resolver import Resolver

START_SECONDS, CLOSE_SECONDS = 30, 5
STALLED = "the browser stalled as it started"


class Life:
    """Nothing waits long for `live`: a driver that has stalled cannot be stopped, only left."""

    def __init__(
        self, settings: Settings, proxy_url: str, own: OwnEndpoints, resolver: Resolver
    ) -> None:
        self._own, self._resolver = own, resolver
        self._settings, self._proxy_url = settings, proxy_url
        self.started: asyncio.Future[Browser] = asyncio.get_running_loop().create_future()
        self.over = asyncio.Event()

    async def live(self) -> None:
        """Raises `NoBrowser`. Stopping the driver kills any browser of its own that stays."""
        settings = self._settings.browser
        executable = None if settings.cdp_url else launch.find_executable(settings.executable)
        async with contextlib.AsyncExitStack() as stack:
            try:
                home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                playwright = await _start_driver(stack)
                async with asyncio.timeout(START_SECONDS):
                    browser = await self._open(playwright, executable, Path(home))
            except TimeoutError:
                raise NoBrowser(STALLED) from None
            except GONE as error:
                raise NoBrowser("the browser failed as it was being checked") from error
            self.started.set_result(browser)
            await self.over.wait()
            with contextlib.suppress(Exception):
                await asyncio.wait_for(browser.close(), CLOSE_SECONDS)

    async def _open(self, playwright: Playwright, executable: str | None, home: Path) -> Browser:
        if not executable:
            cdp_url = self._settings.browser.cdp_url or ""
            urls = await remote.locate(cdp_url, self._own, self._resolver)
            return await remote.attach(playwright, urls, self._proxy_url)
        if ca_file := self._settings.network.ca_file:
            await launch.trust(ca_file, home)
        return await launch.launch(playwright, executable, self._proxy_url, home)


async def _start_driver(stack: contextlib.AsyncExitStack) -> Playwright:
    try:
        return await stack.enter_async_context(async_playwright())
    except Exception as error:  # Playwright raises the bare class
        raise NoBrowser("the browser's driver did not start") from error
