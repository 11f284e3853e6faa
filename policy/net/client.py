"""The guarded HTTP client: every hop is judged and recorded, under one deadline."""

import asyncio
import itertools
import string
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
import yarl
from aiohttp.http import SERVER_SOFTWARE, RawResponseMessage
from msgspec.structs import replace
from multidict import CIMultiDict, CIMultiDictProxy

from policy import Address, Reason, Url
from policy.net import codings
from policy.net.connector import Connection, Connector, Hop, too_large
from policy.net.errors import EgressError, Unreachable
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.passage import Passage
from policy.net.upstream import basic_credentials

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, so it stays with the origin that it was meant for.
_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "user-agent"})
_FRAMING_HEADERS = ("Content-Length", "Transfer-Encoding")
_HUNG_UP = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionError)


class Bounds(NamedTuple):
    timeout_seconds: float = 30
    max_bytes: int = 20 * 1024 * 1024
    max_redirects: int = 10
    ends: float | None = None
    """By the loop's clock. Unlike the timeout, it also counts the time that hops are held back."""


class Visit(NamedTuple):
    url: Url
    addresses: tuple[Address, ...]


class Response(NamedTuple):
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes
    hops: tuple[Visit, ...]
    redirect_headers: tuple[CIMultiDictProxy[str], ...] = ()
    streamed: bool = False
    """The body was passed on as it came, and is not here."""

    @property
    def url(self) -> Url:
        return self.hops[-1].url


BeforeHop = Callable[[Url], Awaitable[Mapping[str, str]]]
Receiver = Callable[[bytes], Awaitable[None]]


class _ReceiverFailed(Exception):
    """Carries the caller's own error past the translation of the far side's."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class GuardedClient:
    """No option, and nothing in the environment, picks its proxy, resolver or TLS checks."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._fetches = itertools.count(1)
        self._connector = Connector()

    def drain(self) -> None:
        """Close the idle connections."""
        self._connector.drain()

    async def aclose(self) -> None:
        await self._connector.aclose()

    async def fetch(
        self,
        url: str,
        caller: Caller,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        bounds: Bounds = Bounds(),  # noqa: B008
        before_hop: BeforeHop | None = None,
        events: Receiver | None = None,
    ) -> Response:
        """GET a URL and follow its redirects or, given a body, POST it and follow none.

        `before_hop` may hold a hop back, and gives headers for that hop alone. `events` is given
        the body of a successful `text/event-stream` reply as it arrives.

        Raises `Refused` or `Unreachable`. Any HTTP status is a response, not an error.
        """
        number = next(self._fetches)
        caller = replace(caller, hop=f"{number}.1")
        target = self._guard.parse(url, caller)
        clock = asyncio.get_running_loop().time
        timeout = clock() + bounds.timeout_seconds
        carried = CIMultiDict(headers or {})
        for name in _FRAMING_HEADERS:
            carried.popall(name, None)
        cookies = _Cookies()
        hops: tuple[Visit, ...] = ()
        redirect_headers: tuple[CIMultiDictProxy[str], ...] = ()
        while True:
            if target.userinfo:
                carried["Authorization"] = basic_credentials(target.userinfo)
            sent = cookies.added_to(carried, target)
            if before_hop:
                held_since = clock()
                sent.update(await _by_the_deadline(before_hop, target, bounds.ends))
                timeout += clock() - held_since
            ends = min(timeout, bounds.ends or timeout)
            response = await self._hop(target, caller, sent, body, ends, bounds.max_bytes, events)
            hops += response.hops
            if body is not None or not _redirects(response.status, response.headers):
                if not redirect_headers:
                    return response
                return response._replace(hops=hops, redirect_headers=redirect_headers)
            redirect_headers += (response.headers,)
            if len(hops) > bounds.max_redirects:
                limit = f"the limit is {bounds.max_redirects}"
                raise Unreachable(Reason.TOO_MANY_REDIRECTS, target.destination, limit)
            cookies.keep(response.headers, target)
            # Header bytes that are not UTF-8 arrive as surrogates; send them back as they came.
            location = quote(
                response.headers["Location"], string.punctuation, errors="surrogateescape"
            )
            caller = replace(caller, hop=f"{number}.{len(hops) + 1}")
            previous, target = target, self._guard.parse(location, caller, target)
            if target.origin != previous.origin:
                carried = CIMultiDict(
                    item for item in carried.items() if item[0].lower() in _HARMLESS_HEADERS
                )

    async def _hop(
        self,
        url: Url,
        caller: Caller,
        headers: CIMultiDict[str],
        body: bytes | None,
        ends: float,
        max_bytes: int,
        events: Receiver | None,
    ) -> Response:
        headers = _completed(headers, url, body)
        headers["Accept-Encoding"] = "identity" if events else codings.ACCEPT_ENCODING
        deadline = asyncio.timeout_at(ends)
        passage = Passage(caller, url.destination, str(url))
        hop, failure = Hop(self._guard, passage, deadline, max_bytes), None
        try:
            async with deadline:
                self._guard.admit(passage, hop)
                await hop.cleared.wait()
                response = await self._exchange(url, hop, headers, body, max_bytes, events)
            if hop.error is None:
                return response
            raise hop.error
        except _ReceiverFailed as failed:
            raise failed.error from failed.error.__cause__
        except Exception as cause:  # a hostile reply can draw almost any error from aiohttp
            error = hop.error or _translate(cause, url)
            failure = error.reason
            if error is cause:
                raise
            raise error from cause
        finally:
            self._guard.release(passage, hop.bytes_out, hop.bytes_in, failure)

    async def _exchange(
        self,
        url: Url,
        hop: Hop,
        headers: CIMultiDict[str],
        body: bytes | None,
        max_bytes: int,
        events: Receiver | None,
    ) -> Response:
        visits = (Visit(url, hop.passage.decision.addresses),)
        connection, head, content = await self._ask(url, hop, headers, body)
        status, fields = head.code, head.headers
        streamed = finished = False
        try:
            if events and status == 200 and _is_event_stream(fields):
                await _pass_on(content, events)
                streamed = True
            skip = streamed or _redirects(status, fields)
            whole = b"" if skip else await _read_body(fields, content, max_bytes)
            finished = True
        except codings.TooLarge:
            raise too_large(hop.passage, max_bytes) from None
        except codings.Undecodable as error:
            raise Unreachable(Reason.BAD_RESPONSE, url.destination, str(error)) from error
        finally:
            self._connector.give_back(connection, finished=finished)
        return Response(status, fields, whole, visits, (), streamed)

    async def _ask(
        self, url: Url, hop: Hop, headers: CIMultiDict[str], body: bytes | None
    ) -> tuple[Connection, RawResponseMessage, aiohttp.StreamReader]:
        """A server may close an idle connection just as it is reused. A GET is then sent again."""
        line = f"{'GET' if body is None else 'POST'} {url.target} HTTP/1.1"
        connector, tls = self._connector, url.scheme == "https"
        reused = connector.take_idle(hop, tls=tls)
        while True:
            connection = reused if reused is not None else await connector.dial(hop, tls=tls)
            try:
                return connection, *await connection.ask(hop, line, headers, body)
            except BaseException as error:
                connector.give_back(connection, finished=False)
                may_repeat = reused is not None and body is None and hop.error is None
                if not (may_repeat and isinstance(error, _HUNG_UP)):
                    raise
                reused = None


class _Cookies:
    """The cookies of one fetch. Few fetches meet any, so the jar is made on demand."""

    _jar: aiohttp.CookieJar | None = None

    def keep(self, headers: CIMultiDictProxy[str], url: Url) -> None:
        if offered := headers.getall("Set-Cookie", None):
            if self._jar is None:
                self._jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
            self._jar.update_cookies_from_headers(offered, yarl.URL(str(url), encoded=True))

    def added_to(self, headers: CIMultiDict[str], url: Url) -> CIMultiDict[str]:
        headers = headers.copy()
        if self._jar and (due := self._jar.filter_cookies(yarl.URL(str(url), encoded=True))):
            pairs = [f"{name}={cookie.coded_value}" for name, cookie in due.items()]
            printable = filter(str.isprintable, pairs)
            headers["Cookie"] = "; ".join([*headers.getall("Cookie", ()), *printable])
        return headers


def _completed(given: CIMultiDict[str], url: Url, body: bytes | None) -> CIMultiDict[str]:
    """`Host` comes first, and always from the URL that was judged."""
    given.popall("Host", None)
    headers = CIMultiDict(Host=url.destination.authority(url.scheme))
    headers.extend(given)
    headers.setdefault("Accept", "*/*")
    headers.setdefault("User-Agent", SERVER_SOFTWARE)
    if body is not None:
        headers["Content-Length"] = str(len(body))
        headers.setdefault("Content-Type", "application/octet-stream")
    return headers


def _is_event_stream(headers: CIMultiDictProxy[str]) -> bool:
    return headers.get("Content-Type", "").partition(";")[0].strip().lower() == "text/event-stream"


def _redirects(status: int, headers: CIMultiDictProxy[str]) -> bool:
    return status in _REDIRECTS and "Location" in headers


async def _by_the_deadline(
    before_hop: BeforeHop, url: Url, ends: float | None
) -> Mapping[str, str]:
    try:
        async with asyncio.timeout_at(ends):
            return await before_hop(url)
    except TimeoutError:
        raise Unreachable(Reason.TIMEOUT, url.destination, "its turn did not come") from None


async def _pass_on(content: aiohttp.StreamReader, receive: Receiver) -> None:
    """The hop counts the bytes, and stops a stream that outgrows its bound."""
    while chunk := await content.readany():
        try:
            await receive(chunk)
        except Exception as error:
            raise _ReceiverFailed(error) from None


async def _read_body(
    headers: CIMultiDictProxy[str], content: aiohttp.StreamReader, max_bytes: int
) -> bytes:
    if int(headers.get("Content-Length", 0)) > max_bytes:
        raise codings.TooLarge
    chunks, size = [], 0
    while chunk := await content.readany():
        size += len(chunk)
        if size > max_bytes:
            raise codings.TooLarge
        chunks.append(chunk)
    body = b"".join(chunks)
    labels = headers.getall("Content-Encoding", None)
    used = codings.codings_in(",".join(labels)) if labels else None
    return await asyncio.to_thread(codings.decode, body, used, max_bytes) if body and used else body


def _translate(error: Exception, url: Url) -> EgressError:
    """aiohttp's own messages may hold an address or the far side's bytes, so none is passed on."""
    if isinstance(error, EgressError):
        return error
    reason = Reason.TIMEOUT if isinstance(error, TimeoutError) else Reason.BAD_RESPONSE
    return Unreachable(reason, url.destination)
