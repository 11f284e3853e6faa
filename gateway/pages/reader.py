"""Reads one URL for one caller, and names each way in which that can fail."""

import contextlib
import re
import time
from typing import NamedTuple

from gateway.extract.document import Document, Options, Source
from gateway.pages.errors import PageError, ScriptShell
from gateway.pages.fairness import FairSlots
from gateway.pages.renderer import Renderer
from gateway.pages.workers import Workers
from gateway.settings.model import FetchSettings
from policy import Reason
from policy.net.client import Bounds, GuardedClient
from policy.net.errors import EgressError, Refused
from policy.net.identity import Caller

_ACCEPT = "text/html,application/xhtml+xml,text/markdown;q=0.9,text/plain;q=0.8,*/*;q=0.5"
# People and Exa's own examples leave the scheme off.
_BARE_HOST = re.compile(r"\s*(?:[\w-]+\.)+[^\W\d_][\w-]+(?::\d+)?(?:[/?#]|\s*$)")
_TAGS = {
    Reason.INVALID_URL: "UNSUPPORTED_URL",
    Reason.UNSUPPORTED_SCHEME: "UNSUPPORTED_URL",
    Reason.AUDIT_UNAVAILABLE: "SERVICE_OVERLOADED",
    Reason.TIMEOUT: "CRAWL_TIMEOUT",
    Reason.TOO_LARGE: "CONTENT_TOO_LARGE",
}


class Page(NamedTuple):
    url: str
    """Where the redirects ended."""
    document: Document


class Reader:
    def __init__(
        self, client: GuardedClient, workers: Workers, renderer: Renderer, settings: FetchSettings
    ) -> None:
        self._client, self._workers, self._renderer = client, workers, renderer
        self._headers = {"User-Agent": settings.user_agent, "Accept": _ACCEPT}
        self._bounds = Bounds(settings.timeout_seconds, settings.max_bytes, settings.max_redirects)
        self._slots = FairSlots(settings.concurrency, reserved=settings.concurrency // 8)

    async def read(
        self, url: str, caller: Caller, options: Options, timeout_seconds: float | None = None
    ) -> Page:
        """The caller may shorten the fetch's deadline. Raises `PageError`."""
        if _BARE_HOST.match(url):
            url = f"https://{url.strip()}"
        bounds = self._bounds
        if timeout_seconds and timeout_seconds < bounds.timeout_seconds:
            bounds = bounds._replace(timeout_seconds=timeout_seconds)
        # The slot is held until the body has been read, which bounds the bodies in memory.
        async with self._slots.slot(caller.identity.name):
            try:
                return await self._read(url, caller, options, bounds)
            except EgressError as error:
                hurried = error.reason is Reason.TIMEOUT and bounds is not self._bounds
                tag = "CRAWL_LIVECRAWL_TIMEOUT" if hurried else _tag(error)
                raise PageError(tag, str(error), reason=error.reason) from error

    async def _read(self, url: str, caller: Caller, options: Options, bounds: Bounds) -> Page:
        ends = time.monotonic() + bounds.timeout_seconds
        response = await self._client.fetch(url, caller, headers=self._headers, bounds=bounds)
        if not 200 <= response.status < 300:
            raise PageError.for_status(response.status)
        content_type = response.headers.get("Content-Type", "").encode("ascii", "ignore")
        source = Source(response.body, str(response.url), content_type.decode())
        try:
            with contextlib.suppress(ScriptShell):
                return Page(
                    source.url, await self._workers.extract(source, options, caller.identity.name)
                )
            left = bounds._replace(
                timeout_seconds=ends - time.monotonic(),
                max_redirects=bounds.max_redirects + 1 - len(response.hops),
            )
            fragment = url.strip().partition("#")[2]  # an app may route by it
            return Page(*await self._renderer.read(response.url, fragment, caller, options, left))
        except PageError as error:
            error.status = error.status or response.status
            raise


def _tag(error: EgressError) -> str:
    if error.reason in _TAGS:
        return _TAGS[error.reason]
    if isinstance(error, Refused):
        return "RATE_LIMIT_EXCEEDED" if error.is_limit else "BLOCKED_DESTINATION"
    return "CRAWL_UNKNOWN_ERROR"
