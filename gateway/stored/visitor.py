"""Asks a site for things politely: a few at once, at its pace, and one hop at a time."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator

from gateway.cache.freshness import Freshness
from gateway.errors import Failure
from gateway.extract.document import Options
from gateway.pages.errors import PageError
from gateway.pages.job import Fence, Page
from gateway.pages.reader import Reader
from gateway.stored.robots import Robots
from policy import InvalidDestination, Reason, Url
from policy.net.client import Response
from policy.net.identity import Caller

Outcome = Page | PageError

MAX_REDIRECTS = 10

_AT_ONCE = 4
_TRIES = 4
_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS, _RECOVERY = 0.25, 4.0, 0.8
_REVALIDATED = Freshness(max_age_seconds=0)


class Moved(PageError):
    """A redirect that was not followed. Its target is judged and paced like any link."""

    def __init__(self, to: Url) -> None:
        super().__init__("REDIRECTED", "The page is somewhere else.")
        self.to = to._replace(userinfo="")


def urls_among(texts: Iterable[str], base: Url) -> Iterator[Url]:
    """Those that are valid, without any password."""
    for text in texts:
        with contextlib.suppress(InvalidDestination):
            yield Url.parse(text, base)._replace(userinfo="")


class Visitor:
    def __init__(self, reader: Reader, caller: Caller) -> None:
        self._reader, self._caller = reader, caller
        self._places, self._next_in_line = asyncio.Semaphore(_AT_ONCE), asyncio.Lock()
        self._delay_seconds = self._backoff_seconds = self._last_asked = 0.0

    async def arrive(self, url: Url) -> Robots:
        """Read the rules of this URL's origin, and take on its pace."""
        place = url._replace(target="/robots.txt")
        try:
            response = await self.download(place)
            if response.status >= 500:
                raise PageError.for_status(response.status)
        except PageError as error:  # RFC 9309, section 2.3.1.4
            raise Failure(f"nothing was crawled, since {place} cannot be read: {error}") from error
        robots = Robots(response.body if response.status < 300 else b"")
        self._delay_seconds = robots.delay_seconds
        return robots

    async def download(
        self, url: Url, fence: Fence | None = None, max_bytes: int | None = None
    ) -> Response:
        """Raises `PageError`."""
        return await self._politely(
            lambda: self._reader.download(str(url), self._caller, fence, max_bytes)
        )

    async def visit(self, url: Url) -> Outcome:
        outcome = await self._read(url, Options(extras=True))
        if isinstance(outcome, PageError) and outcome.tag == "CRAWL_EMPTY_CONTENT":
            # A page that is all menu has no main content, and may be the only way to the rest.
            return await self._read(url, Options(verbosity="full", extras=True))
        return outcome

    async def _read(self, url: Url, options: Options) -> Outcome:
        def fence(hop: Url) -> None:
            if hop != url:
                raise Moved(hop)

        try:
            return await self._politely(
                lambda: self._reader.read(str(url), self._caller, options, _REVALIDATED, fence)
            )
        except PageError as error:
            return error

    async def _politely[T](self, ask: Callable[[], Awaitable[T]]) -> T:
        tries_left = _TRIES
        async with self._places:
            while True:
                await self._wait_for_turn()
                try:
                    answer = await ask()
                except PageError as error:
                    tries_left -= 1
                    if not (tries_left and _was_too_fast(error)):
                        raise
                    doubled = max(2 * self._backoff_seconds, _FIRST_BACKOFF_SECONDS)
                    self._backoff_seconds = min(doubled, _MAX_BACKOFF_SECONDS)
                else:
                    self._backoff_seconds *= _RECOVERY
                    return answer

    async def _wait_for_turn(self) -> None:
        async with self._next_in_line:
            gap = max(self._delay_seconds, self._backoff_seconds)
            await asyncio.sleep(max(self._last_asked + gap - time.monotonic(), 0))
            self._last_asked = time.monotonic()


def _was_too_fast(error: PageError) -> bool:
    """For the site, or for the client's own limits."""
    return error.status == 429 or error.reason in (Reason.RATE_LIMITED, Reason.TOO_MANY_CONNECTIONS)
