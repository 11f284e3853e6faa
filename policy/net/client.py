"""The guarded HTTP client: every hop is judged and recorded, under one deadline."""

import asyncio
import itertools
import string
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
import yarl
from multidict import CIMultiDict, CIMultiDictProxy

from policy import Address, Reason, Url
from policy.net import codings
from policy.net.connector import Hop, PinnedConnector, PinnedRequest, current_hop, too_large
from policy.net.errors import EgressError, Unreachable
from policy.net.guard import Guard
from policy.net.identity import Caller
from policy.net.passage import Passage
from policy.net.upstream import basic_credentials

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, so it stays with the origin that it was meant for.
_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "user-agent"})
_FRAMING_HEADERS = ("Content-Length", "Transfer-Encoding")
_MAX_FIELD_BYTES = 65_536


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
        self._connector = PinnedConnector()
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            request_class=PinnedRequest,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            trust_env=False,
            max_line_size=_MAX_FIELD_BYTES,
            max_field_size=_MAX_FIELD_BYTES,
        )

    def drain(self) -> None:
        """Close the idle connections."""
        self._connector.drain()

    async def aclose(self) -> None:
        await self._session.close()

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
        caller = caller._replace(hop=f"{number}.1")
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
            caller = caller._replace(hop=f"{number}.{len(hops) + 1}")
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
        headers["Host"] = url.destination.authority(url.scheme)
        headers["Accept-Encoding"] = "identity" if events else codings.ACCEPT_ENCODING
        deadline = asyncio.timeout_at(ends)
        passage = Passage(caller, url.destination, str(url))
        hop = Hop(self._guard, passage, deadline, max_bytes)
        token, failure = current_hop.set(hop), None
        try:
            async with deadline:
                self._guard.admit(passage, hop)
                await hop.cleared.wait()
                response = await self._exchange(url, passage, headers, body, max_bytes, events)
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
            current_hop.reset(token)
            sent = _request_size(url, headers, body) if hop.connected else 0
            self._guard.release(passage, sent, hop.bytes_in, failure)

    async def _exchange(
        self,
        url: Url,
        passage: Passage,
        headers: CIMultiDict[str],
        body: bytes | None,
        max_bytes: int,
        events: Receiver | None,
    ) -> Response:
        visit = Visit(url, passage.decision.addresses)
        async with self._session.request(
            "GET" if body is None else "POST",
            yarl.URL(str(url), encoded=True),
            headers=headers,
            data=body,
            allow_redirects=False,
        ) as reply:
            if events and reply.status == 200 and reply.content_type == "text/event-stream":
                await _pass_on(reply, events)
                return Response(reply.status, reply.headers, b"", (visit,), streamed=True)
            try:
                skip = _redirects(reply.status, reply.headers)
                content = b"" if skip else await _read_body(reply, max_bytes)
            except codings.TooLarge:
                raise too_large(passage, max_bytes) from None
            except codings.Undecodable as error:
                raise Unreachable(Reason.BAD_RESPONSE, url.destination, str(error)) from error
            return Response(reply.status, reply.headers, content, (visit,))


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


async def _pass_on(reply: aiohttp.ClientResponse, receive: Receiver) -> None:
    """The hop counts the bytes, and stops a stream that outgrows its bound."""
    while chunk := await reply.content.readany():
        try:
            await receive(chunk)
        except Exception as error:
            raise _ReceiverFailed(error) from None


async def _read_body(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if (reply.content_length or 0) > max_bytes:
        raise codings.TooLarge
    chunks, size = [], 0
    while chunk := await reply.content.readany():
        size += len(chunk)
        if size > max_bytes:
            raise codings.TooLarge
        chunks.append(chunk)
    body = b"".join(chunks)
    used = codings.codings_in(",".join(reply.headers.getall("Content-Encoding", ())))
    return await asyncio.to_thread(codings.decode, body, used, max_bytes) if body and used else body


def _request_size(url: Url, headers: CIMultiDict[str], body: bytes | None) -> int:
    fields = sum(len(name) + len(value) + 4 for name, value in headers.items())
    return len(f"GET {url.target} HTTP/1.1\r\n\r\n") + fields + len(body or b"")


def _translate(error: Exception, url: Url) -> EgressError:
    """aiohttp's own messages may hold an address or the far side's bytes, so none is passed on."""
    if isinstance(error, EgressError):
        return error
    reason = Reason.TIMEOUT if isinstance(error, TimeoutError) else Reason.BAD_RESPONSE
    return Unreachable(reason, url.destination)
