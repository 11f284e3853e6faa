"""The guarded client's connections: dialled by our dialler, written and parsed by aiohttp.

aiohttp's session is left out. It would resolve, dial, pool and redirect by rules of its own, and
switching all that off still costs as much as the guard does.
"""

import asyncio
import math
from collections.abc import Hashable

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import RawResponseMessage, StreamWriter
from aiohttp.http_exceptions import HttpProcessingError, LineTooLong
from multidict import CIMultiDict

from policy import Decision, Reason
from policy.net.errors import EgressError, Unreachable
from policy.net.guard import Guard
from policy.net.passage import Passage
from policy.net.sockets import describe_tls_error

_HEAD_ALLOWANCE_BYTES = 256 * 1024
_MAX_FIELD_BYTES = 65_536
_MAX_FIELDS = 1024
_IDLE_SECONDS = 15
_MAX_IDLE_ORIGINS = 128
_SWITCHING_PROTOCOLS = 101


class Hop:
    """One request of a fetch. Holds its passage, and counts what crosses the wire."""

    def __init__(
        self, guard: Guard, passage: Passage, deadline: asyncio.Timeout, max_bytes: int
    ) -> None:
        self.guard, self.passage = guard, passage
        self.bytes_out = self.bytes_in = 0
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


def _shutting_down(hop: Hop) -> Unreachable:
    return Unreachable(Reason.CONNECT_FAILED, hop.passage.destination, "shutting down")


class Connection(ResponseHandler):
    """Carries one hop at a time, and counts its bytes."""

    hop: Hop | None = None
    pool_key: Hashable = None
    idle_since = 0.0

    async def ask(
        self, hop: Hop, line: str, headers: CIMultiDict[str], body: bytes | None
    ) -> tuple[RawResponseMessage, aiohttp.StreamReader]:
        """The final reply's head, and its body to come. A line break in a header is an error."""
        self.set_response_params(
            read_until_eof=True,
            auto_decompress=False,
            max_line_size=_MAX_FIELD_BYTES,
            max_field_size=_MAX_FIELD_BYTES,
            max_headers=_MAX_FIELDS,
        )
        writer = StreamWriter(self, self._loop)
        await writer.write_headers(line, headers)
        if body:
            await writer.write(body, drain=False)  # a server may answer before it has read all
        writer.set_eof()
        hop.bytes_out += writer.output_size
        while True:
            try:
                head, content = await self.read()
            except HttpProcessingError as error:
                if isinstance(error.__cause__, LineTooLong) or "Too many headers" in error.message:
                    limit = f"the limit is {_MAX_FIELDS} headers, of {_MAX_FIELD_BYTES} bytes each"
                    raise Unreachable(Reason.BAD_RESPONSE, hop.passage.destination, limit) from None
                raise
            if not 100 <= head.code < 200 or head.code == _SWITCHING_PROTOCOLS:
                return head, content

    @property
    def is_in_step(self) -> bool:
        """Whether the last exchange is over in both directions, and another may follow."""
        transport = self.transport
        return not (
            transport is None
            or self.should_close
            or transport.is_closing()
            or transport.get_write_buffer_size()
        )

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


class Connector:
    """Lends connections. One is shared only by hops that agree on who asked and what was judged."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._idle: dict[Hashable, list[Connection]] = {}
        self._lent: set[Connection] = set()
        self._sweep: asyncio.TimerHandle | None = None
        self._closed = False

    def take_idle(self, hop: Hop, *, tls: bool) -> Connection | None:
        key = tls, hop.passage.pool_key
        idle = self._idle.get(key)
        while idle:
            if self._is_usable(connection := idle.pop()):
                return self._lend(connection, hop, key)
            connection.abort()
        return None

    async def dial(self, hop: Hop, *, tls: bool) -> Connection:
        """Raises `Unreachable`."""
        dialler, destination = hop.guard.dialler, hop.passage.destination
        sock = await dialler.open(hop.passage)
        if self._closed:
            sock.close()
            raise _shutting_down(hop)
        connection = self._lend(Connection(self._loop), hop, (tls, hop.passage.pool_key))
        try:
            await self._loop.create_connection(
                lambda: connection,
                sock=sock,
                ssl=dialler.tls_context if tls else None,
                server_hostname=destination.host if tls else None,
            )
        except BaseException as error:
            self.give_back(connection, finished=False)
            if not isinstance(error, OSError):
                raise
            raise Unreachable(Reason.TLS_FAILURE, destination, describe_tls_error(error)) from error
        return connection

    def give_back(self, connection: Connection, *, finished: bool) -> None:
        self._lent.discard(connection)
        connection.hop = None
        if self._closed or not (finished and connection.is_in_step):
            return connection.abort()
        connection.idle_since = self._loop.time()
        self._idle[connection.pool_key] = [*self._idle.pop(connection.pool_key, ()), connection]
        if len(self._idle) > _MAX_IDLE_ORIGINS:
            for oldest in self._idle.pop(next(iter(self._idle))):
                oldest.abort()
        self._sweep = self._sweep or self._loop.call_later(_IDLE_SECONDS, self._close_the_stale)
        return None

    def drain(self) -> None:
        for idle in self._idle.values():
            for connection in idle:
                connection.abort()
        self._idle.clear()

    async def aclose(self) -> None:
        self._closed = True
        if self._sweep:
            self._sweep.cancel()
        self.drain()
        for connection in self._lent:
            if hop := connection.hop:  # or a body that runs until the close would pass for whole
                hop.stopped(_shutting_down(hop))
            connection.abort()
        await asyncio.sleep(0)  # transports let go of their sockets on the next turn

    def _lend(self, connection: Connection, hop: Hop, key: Hashable) -> Connection:
        connection.hop, connection.pool_key = hop, key
        self._lent.add(connection)
        return connection

    def _is_usable(self, connection: Connection) -> bool:
        idle_seconds = self._loop.time() - connection.idle_since
        return idle_seconds < _IDLE_SECONDS and connection.is_in_step

    def _close_the_stale(self) -> None:
        before, self._idle = self._idle, {}
        for key, idle in before.items():
            for connection in idle:
                if self._is_usable(connection):
                    self._idle.setdefault(key, []).append(connection)
                else:
                    connection.abort()
        self._sweep = None
        if self._idle:
            self._sweep = self._loop.call_later(_IDLE_SECONDS, self._close_the_stale)
