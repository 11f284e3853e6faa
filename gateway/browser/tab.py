"""A fresh context with one page in it. It is used for one render, and never again."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from importlib.resources import files
from typing import Any

from playwright.async_api import (
    Browser,
    BrowserContext,
    CDPSession,
    Error,
    Page,
    Request,
    Response,
    Route,
)

from gateway.browser.errors import RenderFailed
from gateway.browser.gate import VIA, new_ticket
from policy import InvalidDestination, Reason, Url
from policy.net.client import Bounds
from policy.net.errand import Errand
from policy.net.errors import Refused, Unreachable

GONE = (Error, RuntimeError)
"""What a call raises when its far end is gone. The second is from a dead driver's pipe."""

_TIMERS, _SNAPSHOT = (
    (files(__package__) / name).read_text() for name in ("timers.js", "snapshot.js")
)
_SKIPPED = frozenset({"image", "media", "font"})
_AWAITED = frozenset({"document", "script", "stylesheet", "xhr", "fetch"})
_POLL_SECONDS = 0.02
# How long unchanged text waits: on nothing, on the page's timers, and on its requests.
_QUIET_SECONDS, _TIMER_SECONDS, _REQUEST_SECONDS = 0.06, 1.2, 5
_RESTLESS_SECONDS = 4  # for text that never rests
_PATIENCE_SECONDS = 5


class Tab:
    def __init__(self, ticket: str, context: BrowserContext, page: Page, cdp: CDPSession) -> None:
        self.ticket, self.context, self._page, self._cdp = ticket, context, page, cdp
        self._requests: set[Request] = set()
        self._navigations: list[Request] = []
        self._response: Response | None = None
        self._crashed = False
        page.on("request", self._requested)
        page.on("response", self._answered)
        page.on("requestfinished", lambda request: self._requests.discard(request))
        page.on("requestfailed", lambda request: self._requests.discard(request))
        page.on("crash", self._crash)
        context.on("page", _close_popup)

    @staticmethod
    async def open(browser: Browser, proxy_url: str, user_agent: str) -> Tab:
        """Dialogs are dismissed and downloads refused, since nothing here asks otherwise."""
        ticket = new_ticket()
        context = await browser.new_context(
            proxy={
                "server": proxy_url,
                "username": VIA,
                "password": ticket,
                "bypass": "<-loopback>",
            },
            accept_downloads=False,
            user_agent=user_agent,
            reduced_motion="reduce",
        )
        try:
            await context.route("**/*", _skip_what_has_no_text)
            page = await context.new_page()
            await page.add_init_script(_TIMERS)
            return Tab(ticket, context, page, await context.new_cdp_session(page))
        except BaseException:
            with contextlib.suppress(*GONE):
                await context.close()
            raise

    @property
    def url(self) -> str:
        return str(_parsed(self._page.url))

    async def snapshots(
        self, url: Url, fragment: str, errand: Errand, bounds: Bounds
    ) -> AsyncGenerator[str]:
        """The page's HTML each time that it settles, until it has long stopped changing."""
        self._errand, self._bounds, self._destination = errand, bounds, url.destination
        address = f"{url}#{fragment}" if fragment else str(url)
        loading = asyncio.ensure_future(self._page.goto(address, wait_until="commit", timeout=0))
        try:
            while not (await asyncio.wait([loading], timeout=_POLL_SECONDS))[0]:
                self._check()
            loading.exception()  # what went wrong is in the events and the errand
            shown = None
            while (measure := await self._settle(shown)) != shown:
                shown = measure
                with contextlib.suppress(_Navigating):
                    html = await self._call(f"html({bounds.max_bytes})")
                    if html is None:
                        raise self._over(Reason.TOO_LARGE, f"the limit is {bounds.max_bytes} bytes")
                    self._check()
                    yield html
                    continue
                shown = None
        finally:
            loading.cancel()

    async def _settle(self, shown: object) -> object:
        """Waits for the text to come to rest in a state other than the one already shown."""
        began = changed = time.monotonic()
        last: object = None
        while True:
            self._check()
            try:
                measure, timers = await asyncio.gather(self._call("measure()"), self._timers_due())
            except _Navigating:
                measure, timers = None, 0
            now = time.monotonic()
            state = (len(self._navigations), measure) if measure is not None else None
            if state != last:
                last, changed = state, now
            if self._requests:
                wait: float = _REQUEST_SECONDS
            else:
                wait = _TIMER_SECONDS if timers else _QUIET_SECONDS
            if state is not None and state == shown:
                if now - changed > _PATIENCE_SECONDS and not self._requests:
                    return shown
            elif state is not None and (
                now - changed > wait or now - began > max(wait, _RESTLESS_SECONDS)
            ):
                return state
            await asyncio.sleep(_POLL_SECONDS)

    async def _call(self, method: str) -> Any:
        try:
            frame = (await self._cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
            world = await self._cdp.send(
                "Page.createIsolatedWorld", {"frameId": frame, "worldName": VIA}
            )
            reply = await self._cdp.send(
                "Runtime.evaluate",
                {
                    "expression": f"(globalThis.reader ??= {_SNAPSHOT}).{method}",
                    "contextId": world["executionContextId"],
                    "returnByValue": True,
                },
            )
        except Error as error:
            self._check()
            await self.context.cookies()  # raises if the driver died, of which no event tells
            raise _Navigating from error
        if "exceptionDetails" in reply:
            raise RenderFailed("what its scripts built could not be read")
        return reply["result"].get("value")

    async def _timers_due(self) -> bool:
        asking = {"expression": "document.readyState != 'complete' || __timersDue() > 0"}
        try:
            return (await self._cdp.send("Runtime.evaluate", asking))["result"].get("value") is True
        except Error:
            return False

    def _check(self) -> None:
        """Raises if the page as a whole has failed. A failed subresource does not fail it."""
        if self._crashed or self._page.is_closed():
            raise RenderFailed("it crashed the browser")
        if spent := self._errand.spent:
            raise self._over(spent, "its scripts went over the budget for one page")
        if len(self._navigations) > self._bounds.max_redirects + 1:
            raise self._over(
                Reason.TOO_MANY_REDIRECTS, f"the limit is {self._bounds.max_redirects}"
            )
        if not self._navigations:
            return
        request, response = self._navigations[-1], self._response
        status = response.status if response and response.request == request else 200
        if request.failure or status >= 400:
            if error := self._errand.errors.get(_parsed(request.url).destination):
                raise error
            if request.failure and request.failure != "net::ERR_ABORTED":
                raise RenderFailed(f"the browser could not load it ({request.failure})")
            if status >= 400:
                raise RenderFailed(f"the site answered the browser with status {status}", status)

    def _over(self, reason: Reason, detail: str) -> Unreachable:
        return Unreachable(reason, self._destination, detail)

    def _requested(self, request: Request) -> None:
        if self._is_ours(request):
            self._navigations.append(request)
            self._requests.clear()
        if request.resource_type in _AWAITED:
            self._requests.add(request)

    def _answered(self, response: Response) -> None:
        if self._navigations and response.request == self._navigations[-1]:
            self._response = response

    def _is_ours(self, request: Request) -> bool:
        return request.is_navigation_request() and request.frame == self._page.main_frame

    def _crash(self, page: Page) -> None:
        self._crashed = True


class _Navigating(Exception):
    """The document went away while it was being asked."""


def _parsed(url: str) -> Url:
    try:
        return Url.parse(url)
    except InvalidDestination as error:
        raise Refused(error.decision) from None


async def _skip_what_has_no_text(route: Route) -> None:
    with contextlib.suppress(*GONE):  # the context may be closing
        await (route.abort() if route.request.resource_type in _SKIPPED else route.continue_())


async def _close_popup(popup: Page) -> None:
    with contextlib.suppress(*GONE):
        await popup.close()
