"""The proxy's listeners, its clock, and the room that it makes for new connections."""

import asyncio
import errno
import math
import socket
import ssl
import time
from functools import partial

from policy.net.guard import Guard
from policy.net.limits import Timeouts
from policy.net.pacing import stop_pacing_on_loopback
from policy.net.reactor import READ, BareSocket, wrapped
from policy.proxy.connection import Connection
from policy.proxy.descriptors import connection_capacity
from policy.proxy.shared import Authenticate, Shared

_TICK_SECONDS = 0.5
_REST_SECONDS = 0.1
_ACCEPTS_EACH_TURN = 64
_MAX_WAITING = 16_384
_MIN_WAITING = 64
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Proxy:
    def __init__(
        self,
        guard: Guard,
        authenticate: Authenticate,
        timeouts: Timeouts = Timeouts(),  # noqa: B008
        *,
        via: str = "proxy",
        expects_challenges: bool = False,
    ) -> None:
        """With `expects_challenges`, a request with no credentials is routine and not recorded."""
        self._shared = Shared(guard, authenticate, timeouts, via, expects_challenges)
        self._capacity = connection_capacity()
        self._listeners: list[socket.socket] = []
        self._loop = asyncio.get_running_loop()
        self._clock: asyncio.TimerHandle | None = None

    def listen(self, listener: socket.socket, tls: ssl.SSLContext | None = None) -> None:
        """Serve a listening socket, which the proxy then owns."""
        listener.setblocking(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted ones inherit it
        stop_pacing_on_loopback(listener)
        if hasattr(socket, "TCP_DEFER_ACCEPT"):  # the client speaks first, so wake once for both
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        self._listeners.append(listener)
        self._watch(listener, tls)

    def reconfigure(self, timeouts: Timeouts) -> None:
        self._shared.timeouts = timeouts
        self._shared.pool.expire(math.inf)

    async def close(self, drain_seconds: float = 0) -> None:
        """Accept no more, give what is under way some time to end, then cut it."""
        shared = self._shared
        shared.draining = True
        while self._listeners:
            listener = self._listeners.pop()
            shared.reactor.forget(listener.fileno())
            listener.close()
        for connection in list(shared.waiting):
            if isinstance(connection, Connection):
                connection.close_if_idle()
        ends = time.monotonic() + drain_seconds
        try:
            while (shared.busy or shared.waiting) and time.monotonic() < ends:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        finally:
            if self._clock:
                self._clock.cancel()
            for open_one in [*shared.busy, *shared.waiting]:
                open_one.close()
            shared.pool.expire(math.inf)
            shared.pipes.close()

    def _watch(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        if listener in self._listeners:
            accept = partial(self._accept, listener, int(listener.family), tls)
            self._shared.reactor.watch(listener.fileno(), READ, accept)

    def _accept(
        self, listener: socket.socket, family: int, tls: ssl.SSLContext | None, events: int
    ) -> None:
        shared = self._shared
        self._clock = self._clock or self._loop.call_later(_TICK_SECONDS, self._tick)
        for accepted in range(_ACCEPTS_EACH_TURN):
            try:
                fd, address = listener._accept()  # type: ignore[attr-defined]
                sock = BareSocket(family, socket.SOCK_STREAM, 0, fd)
                sock.setblocking(False)
                if tls:
                    sock = tls.wrap_socket(
                        wrapped(sock), server_side=True, do_handshake_on_connect=False
                    )
                Connection(shared, sock, address[0])
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno in _OUT_OF_RESOURCES:
                    # After the first, this error does not show that anyone is waiting.
                    return None if accepted else self._rest(listener, tls)
                continue
            if len(shared.waiting) > _MIN_WAITING:
                self._make_room()
        return None

    def _make_room(self) -> None:
        """Those who have shown no key give way, oldest first, so they cannot lock others out."""
        shared = self._shared
        room = 2 * (self._capacity - shared.guard.overall.open)
        if len(shared.waiting) > min(_MAX_WAITING, room):
            next(iter(shared.waiting)).close()

    def _rest(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        """With no descriptor to accept into, the listener would be ready for ever."""
        if self._shared.waiting:
            next(iter(self._shared.waiting)).close()
        else:
            self._shared.reactor.watch(listener.fileno(), 0, lambda _: None)
            self._loop.call_later(_REST_SECONDS, self._wake, listener, tls)

    def _wake(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        try:
            self._watch(listener, tls)
        except OSError:  # watching takes the kernel's memory too
            self._loop.call_later(_REST_SECONDS, self._wake, listener, tls)

    def _tick(self) -> None:
        """One sweep stands in for a timer on every connection."""
        shared, now = self._shared, time.monotonic()
        any_open = shared.waiting or shared.busy or not shared.pool.is_empty
        self._clock = self._loop.call_later(_TICK_SECONDS, self._tick) if any_open else None
        shared.pool.expire(now)
        for open_one in [*shared.waiting, *shared.busy]:
            open_one.tick(now)
