"""Serves an aiohttp application so that strangers cannot use up the process's descriptors."""

import asyncio
import socket
import ssl
import time
from collections import OrderedDict

from aiohttp import web
from aiohttp.http_exceptions import LineTooLong

from gateway.api.wire import error_response
from gateway.exa.errors import ApiError
from policy.net.identity import new_request_id
from policy.proxy.descriptors import connection_capacity

_IDLE_SECONDS = 75
_MAX_LINE_BYTES = 32_768  # a browser sends the console the cookies of every port on its host
_MAX_HEADERS = 128
_HANDSHAKE_SECONDS = 5
_MAX_IDLE = 256
_SWEEP_SECONDS = 0.25


class _Handler(web.RequestHandler):
    """Our routes catch their own errors, so what reaches aiohttp is a malformed request.

    aiohttp would echo it, and log a traceback for each, which lets anyone flood the log.
    """

    listener: Listener

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.listener.note_idle(self)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.listener.idle.pop(self, None)
        super().connection_lost(exc)

    def handle_error(
        self, request: object, status: int = 500, exc: object = None, message: object = None
    ) -> web.StreamResponse:
        problem = "The request is not valid HTTP/1.1."
        if isinstance(exc, LineTooLong):
            problem = f"The request line or a header is over {_MAX_LINE_BYTES:,} bytes."
        elif "Too many headers" in str(exc):  # aiohttp has no class for it
            problem = f"The request has over {_MAX_HEADERS} headers."
        error = ApiError(400, "INVALID_REQUEST", problem)
        response = error_response(error, new_request_id())
        response.force_close()
        return response

    def log_exception(self, *_: object, **__: object) -> None:
        pass

    async def start(self) -> None:
        try:
            await super().start()
        except ValueError:  # a target that yarl cannot read
            if self.transport:
                self.transport.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            self.force_close()


class Listener:
    """A connection with no authenticated call under way is closed when old, or when crowded out."""

    def __init__(self, app: web.Application, drain_seconds: float) -> None:
        app[_LISTENER] = self
        self._runner = web.AppRunner(
            app,
            handle_signals=False,
            handler_cancellation=True,
            shutdown_timeout=max(drain_seconds / 2, 0.01),  # aiohttp waits this long twice
        )
        self._loop = asyncio.get_running_loop()
        self._capacity = connection_capacity()
        self._max_idle = min(_MAX_IDLE, self._capacity // 4)
        self._clock: asyncio.TimerHandle | None = None
        self.idle: OrderedDict[web.RequestHandler, float] = OrderedDict()

    async def start(self, sock: socket.socket, tls: ssl.SSLContext | None) -> None:
        await self._runner.setup()
        self._server = await self._loop.create_server(
            self._accept,
            sock=sock,
            backlog=socket.SOMAXCONN,
            ssl=tls,
            ssl_handshake_timeout=_HANDSHAKE_SECONDS if tls else None,
        )

    async def close(self) -> None:
        self._server.close()
        if self._clock:
            self._clock.cancel()
        await self._runner.cleanup()

    def _accept(self) -> web.RequestHandler:
        assert self._runner.server  # noqa: S101
        handler = _Handler(
            self._runner.server,
            loop=self._loop,
            access_log=None,  # type: ignore[arg-type]
            max_line_size=_MAX_LINE_BYTES,
            max_field_size=_MAX_LINE_BYTES,
            max_headers=_MAX_HEADERS,
        )
        handler.listener = self
        return handler

    def note_idle(self, handler: web.RequestHandler) -> None:
        if handler.transport is None:  # the caller has left
            return
        self.idle[handler] = now = time.monotonic()
        if len(self.idle) > self._capacity:  # a flood gets no grace
            oldest = next(iter(self.idle))
            self.idle.move_to_end(oldest)  # in case it has to stay
            self._dismiss(oldest, now)
        self._clock = self._clock or self._loop.call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        """The newest get a second's grace, so that a burst of honest callers is not cut."""
        self._clock = self._loop.call_later(_SWEEP_SECONDS, self._sweep) if self.idle else None
        now = time.monotonic()
        for handler, since in list(self.idle.items()):
            crowded = len(self.idle) > self._max_idle
            if now - since < (1 if crowded else _IDLE_SECONDS):
                break
            self._dismiss(handler, now)

    def _dismiss(self, handler: web.RequestHandler, now: float) -> None:
        transport, waited = handler.transport, now - self.idle[handler]
        sending = transport and transport.get_write_buffer_size() and waited < _IDLE_SECONDS
        if not sending:
            del self.idle[handler]
            if transport:
                transport.abort()


_LISTENER = web.AppKey("listener", Listener)


class KeptOpen:
    """Within it, the request's connection is not idle."""

    def __init__(self, request: web.Request) -> None:
        self._listener, self._handler = request.app[_LISTENER], request.protocol

    def __enter__(self) -> None:
        self._listener.idle.pop(self._handler, None)

    def __exit__(self, *_: object) -> None:
        self._listener.note_idle(self._handler)
