"""Happy Eyeballs (RFC 8305) among a fixed set of addresses."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, zip_longest

from policy import Address, Scope, classify
from policy.net.reactor import WRITE, BareSocket, Reactor

ATTEMPT_DELAY_SECONDS = 0.25
_MAX_ATTEMPTS_AT_ONCE = 4
_NEVER_DIALLED = (Scope.METADATA, Scope.LINK_LOCAL)
_STREAM = socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0)
_BORN_BLOCKING = _STREAM == socket.SOCK_STREAM

Connect = Callable[[Address, int], socket.socket]
"""Makes a non-blocking socket and starts to connect it."""


def start_connecting(address: Address, port: int) -> socket.socket:
    """The one place where an outbound socket is made. It is a `BareSocket`."""
    sock = BareSocket(_family_to_dial(address), _STREAM)
    try:
        if _BORN_BLOCKING:
            sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        code = sock.connect_ex((address.text, port))
        if code and code != errno.EINPROGRESS:
            raise OSError(code, os.strerror(code))
    except OSError:
        sock.close()
        raise
    return sock


@lru_cache(maxsize=4096, typed=True)
def _family_to_dial(address: Address) -> int:
    if classify(address) in _NEVER_DIALLED:
        raise PermissionError(errno.EACCES, "this address is never dialled")
    return socket.AF_INET if address.is_ipv4 else socket.AF_INET6


def _interleave(addresses: Sequence[Address]) -> list[Address]:
    families = ([a for a in addresses if not a.is_ipv4], [a for a in addresses if a.is_ipv4])
    return [address for address in chain(*zip_longest(*families)) if address]


class Race:
    """Starts one attempt after another, and keeps the first that connects."""

    __slots__ = (
        "_attempts",
        "_connect",
        "_lost",
        "_port",
        "_reactor",
        "_timer",
        "_untried",
        "_won",
    )

    def __init__(
        self,
        reactor: Reactor,
        connect: Connect,
        addresses: Sequence[Address],
        port: int,
        won: Callable[[socket.socket], None],
        lost: Callable[[str], None],
    ) -> None:
        self._reactor, self._connect, self._port = reactor, connect, port
        self._won, self._lost = won, lost
        self._untried = _interleave(addresses)[::-1] if len(addresses) > 1 else [*addresses]
        self._attempts: list[socket.socket] = []
        self._timer: asyncio.TimerHandle | None = None

    def start(self, problem: str = "no address") -> None:
        if self._timer:
            self._timer.cancel()
        while self._untried:
            if len(self._attempts) >= _MAX_ATTEMPTS_AT_ONCE:
                self._drop(self._attempts[0])
            try:
                sock = self._connect(self._untried.pop(), self._port)
            except OSError as error:
                problem = error.strerror or str(error)
                continue
            # A near neighbour has often answered before connect() returns.
            if is_connected(sock):
                return self._finish(sock)
            self._attempts.append(sock)
            self._reactor.watch(sock.fileno(), WRITE, self._check)
            if self._untried:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(ATTEMPT_DELAY_SECONDS, self.start)
            return None
        if not self._attempts:
            self._lost(problem)
        return None

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        for sock in list(self._attempts):
            self._drop(sock)

    def _check(self, events: int) -> None:
        for sock in self._attempts:
            if is_connected(sock):
                self._reactor.watch(sock.fileno(), 0, self._check)
                self._attempts.remove(sock)
                return self._finish(sock)
            if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self._drop(sock)
                return self.start(os.strerror(code))
        return None

    def _finish(self, sock: socket.socket) -> None:
        if self._timer or self._attempts:
            self.cancel()
        self._won(sock)

    def _drop(self, sock: socket.socket) -> None:
        self._attempts.remove(sock)
        self._reactor.forget(sock.fileno())
        sock.close()


def is_connected(sock: socket.socket) -> bool:
    try:
        sock.getpeername()
    except OSError:
        return False
    return True
