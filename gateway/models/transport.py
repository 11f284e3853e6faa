"""An httpx client with no way out but a link, for an SDK that POSTs JSON. It opens no socket.

The link judges each reply, so a failure comes through the SDK as `ProviderError`, and the SDK
never holds a provider's error text. The SDK's own headers, which describe this machine, stay here.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx
import orjson

from gateway.providers.faults import Fault, ProviderError, reading_a_reply
from gateway.providers.link import Fields, Link

NOWHERE = "https://link.invalid"
"""The base URL to give an SDK. Only the path of a request is used."""

Client = httpx.AsyncClient
Screen = Callable[[Any], Any]
"""Given a reply or an event, returns what the SDK may see of it. None leaves an event out."""


def client_over(link: Link, screen: Screen | None = None) -> Client:
    """It holds no connection between calls. Closing it ends a stream under way, with no error."""
    transport = _Transport(link, screen or (lambda value: value))
    return Client(transport=transport, trust_env=False, follow_redirects=False)


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, link: Link, screen: Screen) -> None:
        self._link, self._screen = link, screen
        self._streams: list[_Events] = []

    async def aclose(self) -> None:
        for stream in self._streams:
            await stream.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        path, body = request.url.path, orjson.loads(request.content)
        if body.get("stream"):
            events = _Events(self._link, path, body, self._screen)
            self._streams.append(events)
            return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, stream=events)
        reply = await self._link.post(path, body)
        with reading_a_reply():
            return httpx.Response(200, content=orjson.dumps(self._screen(reply)))


class _Events(httpx.AsyncByteStream):
    """The link pushes events and httpx pulls them, so the call runs as a task of its own."""

    def __init__(self, link: Link, path: str, body: Fields, screen: Screen) -> None:
        self._screen, self._closed = screen, False
        self._unread: asyncio.Queue[bytes] = asyncio.Queue()
        self._call = asyncio.create_task(link.events(path, body, self._receive))
        self._call.add_done_callback(lambda _: self._unread.put_nowait(b""))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while not self._closed and (event := await self._unread.get()):
            yield event
        if not self._closed and await self._call is not None:
            raise ProviderError(Fault.MALFORMED, "it is not a stream")

    async def aclose(self) -> None:
        self._closed = True
        self._call.cancel()
        await asyncio.gather(self._call, return_exceptions=True)

    async def _receive(self, data: bytes) -> None:
        if data in (b"", b"[DONE]"):
            return
        with reading_a_reply():
            if event := self._screen(orjson.loads(data)):
                self._unread.put_nowait(b"data: %b\n\n" % orjson.dumps(event))
