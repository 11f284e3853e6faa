"""`POST /mcp`: the SDK's Streamable HTTP transport, which speaks ASGI, inside aiohttp."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator, MutableMapping
from typing import TYPE_CHECKING, Any

from aiohttp import web

from gateway.api.calls import Call, authenticate
from gateway.api.listener import KeptOpen
from gateway.api.wire import read_body

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

Message = MutableMapping[str, Any]

_PASSED_BACK = ("content-type", "mcp-protocol-version")


class McpDoor:
    """It keeps no session, so any worker or replica can take any request."""

    def __init__(self) -> None:
        self._manager: asyncio.Future[StreamableHTTPSessionManager] | None = None
        self._running: asyncio.Task[None] | None = None
        self._under_way: set[asyncio.Task[None]] = set()

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        yield
        if self._running:
            self._running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._running

    async def handle(self, request: web.Request) -> web.Response:
        call = Call(request, authenticate(request, "mcp"), "mcp")
        with KeptOpen(request):
            body = await read_body(request)
            if self._manager is None:
                self._manager = asyncio.get_running_loop().create_future()
                self._running = asyncio.create_task(_run(self._manager))
            return await self._exchange(await asyncio.shield(self._manager), call, body)

    async def _exchange(
        self, manager: StreamableHTTPSessionManager, call: Call, body: bytes
    ) -> web.Response:
        incoming: asyncio.Queue[Message] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body})
        response, parts = web.Response(), list[bytes]()

        async def send(message: Message) -> None:
            parts.append(message.get("body", b""))
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                fields = (
                    (name.decode().lower(), value.decode()) for name, value in message["headers"]
                )
                response.headers.update(each for each in fields if each[0] in _PASSED_BACK)

        scope = {
            "type": "http",
            "method": "POST",
            "path": "/mcp",
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in call.request.raw_headers],
            "state": {"call": call},
        }
        # The SDK must be told that the client has left, and not be cancelled.
        self._under_way.add(
            task := asyncio.create_task(manager.handle_request(scope, incoming.get, send))
        )
        task.add_done_callback(self._under_way.discard)
        try:
            await asyncio.shield(task)
        finally:
            call.abandon()
            incoming.put_nowait({"type": "http.disconnect"})
        response.body = b"".join(parts)
        return response


async def _run(ready: asyncio.Future[StreamableHTTPSessionManager]) -> None:
    await asyncio.to_thread(importlib.import_module, "gateway.mcp.server")  # most of a second
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from gateway.mcp.server import Context, new_server

    def call_of(context: Context) -> Call:
        call: Call = context.request.scope["state"]["call"]  # type: ignore[union-attr]
        return call

    # No Host or Origin is checked: a page that rebinds a name to us still has no key.
    manager = StreamableHTTPSessionManager(new_server(call_of), stateless=True, json_response=True)
    async with manager.run():
        ready.set_result(manager)
        await asyncio.Event().wait()
