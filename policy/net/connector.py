"""Plugs the dialler into aiohttp, which then resolves nothing and dials nothing by itself."""

import asyncio
import math
from contextvars import ContextVar
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey

from policy import Decision, Reason
from policy.net.errors import EgressError, Unreachable
from policy.net.guard import Guard
from policy.net.passage import Passage
from policy.net.sockets import describe_tls_error

_HEAD_ALLOWANCE_BYTES = 256 * 1024


class Hop:
    """One request of a fetch. Holds its passage, and counts what crosses the wire."""

    def __init__(
        self, guard: Guard, passage: Passage, deadline: asyncio.Timeout, max_bytes: int
    ) -> None:
        self.guard, self.passage = guard, passage
        self.connected = False
        self.bytes_in = 0
        self.error: EgressError | None = None
        self.cleared = asyncio.Event()
        self._deadline, self._max_bytes = deadline, max_bytes

    def admitted(self) -> None:
        self.cleared.set()

    def stopped(self, error: EgressError) -> None:
        """Ends the fetch wherever it waits, by bringing its deadline forward."""
        if self.error is None and not self._deadline.expired():
            self.error = error
            self._deadline.reschedule(-math.inf)

    def count(self, size: int) -> float:
        """Returns the seconds to hold off reading."""
        self.bytes_in += size
        # Bodies are measured by their reader; this catches endless heads and chunk framing.
        if self.bytes_in > self._max_bytes + self._max_bytes // 4 + _HEAD_ALLOWANCE_BYTES:
            self.stopped(too_large(self.passage, self._max_bytes))
        meter = self.passage.meter
        wait = meter.charge(size) if meter.counts_bytes else 0.0
        if wait == math.inf and self.error is None:
            self.guard.stop(self.passage, Decision.refusal(Reason.BYTE_QUOTA))
        return wait


def too_large(passage: Passage, max_bytes: int) -> Unreachable:
    return Unreachable(Reason.TOO_LARGE, passage.destination, f"the limit is {max_bytes} bytes")


current_hop: ContextVar[Hop] = ContextVar("current_hop")


class PinnedRequest(aiohttp.ClientRequest):
    @property
    def connection_key(self) -> ConnectionKey:
        """aiohttp's own key knows neither who asked nor which addresses were judged."""
        pool = repr(current_hop.get().passage.pool_key)
        return super().connection_key._replace(server_hostname=pool)


class _CountingHandler(ResponseHandler):
    hop: Hop | None = None

    def data_received(self, data: bytes) -> None:
        if self.hop is None or self.hop.passage.holder is None:
            # Nobody asked for these bytes, so the connection is no longer in step.
            return self.close() if data else None
        wait = self.hop.count(len(data))
        if self.hop.error:
            return self.close()
        super().data_received(data)
        if wait and self.transport:
            self.transport.pause_reading()
            self._loop.call_later(wait, self._resume)
        return None

    def connection_lost(self, exc: BaseException | None) -> None:
        # aiohttp takes a reset for the end of a body that runs until the close.
        if exc and self._payload and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError("the connection was reset"))
        super().connection_lost(exc)

    def _resume(self) -> None:
        if self.transport and not self.transport.is_closing():
            self.transport.resume_reading()


class PinnedConnector(aiohttp.BaseConnector):
    def __init__(self) -> None:
        super().__init__(limit=0)

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        if isinstance(connection.protocol, _CountingHandler):
            connection.protocol.hop = hop = current_hop.get()
            hop.connected = True
        return connection

    def drain(self) -> None:
        for idle in self._conns.values():
            for handler, _ in idle:
                handler.close()
        self._conns.clear()

    async def _create_connection(
        self, req: aiohttp.ClientRequest, *_: object, **__: object
    ) -> ResponseHandler:
        hop = current_hop.get()
        dialler, destination = hop.guard.dialler, hop.passage.destination
        handler = _CountingHandler(self._loop)
        handler.hop = hop
        sock = await dialler.open(hop.passage)
        try:
            await self._loop.create_connection(
                lambda: handler,
                sock=sock,
                ssl=dialler.tls_context if req.is_ssl() else None,
                server_hostname=destination.host if req.is_ssl() else None,
            )
        except OSError as error:
            raise Unreachable(Reason.TLS_FAILURE, destination, describe_tls_error(error)) from error
        return handler
