"""One non-blocking socket of the proxy, with back-pressure.

A link stops reading while its peer has bytes unsent, so a connection never holds more than one
read in each direction.
"""

import asyncio
import contextlib
import math
import os
import socket
import ssl
import struct
from collections.abc import Callable
from typing import Protocol, cast

from policy.net.eyeballs import is_connected
from policy.net.limits import UNLIMITED, Meter
from policy.net.pacing import stop_pacing_on_loopback
from policy.net.reactor import READ, WRITE, Reactor
from policy.proxy.pipes import PIPE_BYTES, Pipe, Pipes

READ_BYTES = 65_536
_NO_LINGER = struct.pack("ii", 1, 0)
UNMETERED = Meter(UNLIMITED)
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Owner(Protocol):
    def link_ended(self, link: Link) -> None:
        """The other end will send no more. It may still be reading."""

    def link_broke(self, link: Link) -> None: ...

    def link_drained(self, link: Link) -> None:
        """Bytes that had to wait have all been sent."""

    def link_over_quota(self, link: Link) -> None: ...


class _Nobody:
    def _ignore(self, _: object) -> None:
        pass

    link_ended = link_broke = link_drained = link_over_quota = _ignore


_NOBODY = _Nobody()


def discard(data: bytes) -> None:
    pass


class Link:
    __slots__ = (
        "_bulk",
        "_encrypted",
        "_events",
        "_paused",
        "_pipe",
        "_piped",
        "_pipes",
        "_reactor",
        "_throttle",
        "_unsent",
        "blocked",
        "deaf",
        "ended",
        "fd",
        "meter",
        "on_data",
        "owner",
        "peer",
        "received",
        "sent",
        "sock",
    )

    def __init__(self, sock: socket.socket, reactor: Reactor) -> None:
        self.sock, self.fd, self._reactor = sock, sock.fileno(), reactor
        self._encrypted = isinstance(sock, ssl.SSLSocket)
        self.owner: Owner = _NOBODY
        self.on_data: Callable[[bytes], None] = discard
        self.peer: Link | None = None
        self.meter = UNMETERED
        self.received = self.sent = self._events = self._piped = 0
        self.ended = self.blocked = self._paused = self._bulk = False
        self.deaf = False
        """A write failed. What the other end sent before it left can still be read."""
        self._unsent = b""
        self._pipes: Pipes | None = None
        self._pipe: Pipe | None = None
        self._throttle: asyncio.TimerHandle | None = None

    def read_into(self, on_data: Callable[[bytes], None]) -> None:
        self.on_data = on_data
        if self._paused or self._events != READ or (self.peer and self.peer.blocked):
            self._paused = False
            self._rewatch()

    def relay_to(self, peer: Link, pipes: Pipes) -> None:
        """Pass every byte to the peer unseen, by splicing once the flow is heavy."""
        self._pipes = None if self._encrypted or peer._encrypted else pipes
        self.read_into(peer.write)

    def pause(self) -> None:
        self._paused = True
        self._rewatch()

    def write(self, data: bytes) -> None:
        if self.blocked:
            self._unsent += data
        elif data and not self.deaf:
            try:
                count = self.sock.send(data)
            except _NOT_NOW:
                count = 0
            except OSError:
                return self._go_deaf()
            self.sent += count
            if count < len(data):
                self._unsent = data[count:]
                self._set_blocked(True)
        return None

    def end_writing(self) -> None:
        """Half-close. Call it only when not `blocked`."""
        try:
            if self._encrypted:
                # Its own shutdown() would drop TLS for what is still to be read.
                socket.socket.shutdown(self.sock, socket.SHUT_WR)
            else:
                self.sock.shutdown(socket.SHUT_WR)
        except OSError:
            self.deaf = True

    def close(self, *, reset: bool = False) -> None:
        """With `reset`, the other end sees a failure where it would have seen the end."""
        if self.fd < 0:
            return
        self._reactor.forget(self.fd)
        if reset:
            with contextlib.suppress(OSError):
                self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        elif self._encrypted:
            with contextlib.suppress(OSError, ValueError):
                # It sends close_notify; the answer is not awaited.
                cast(ssl.SSLSocket, self.sock).unwrap()
        self.sock.close()
        if self._throttle:
            self._throttle.cancel()
        if self.blocked:
            self._drop_unsent()
        self.fd, self.deaf, self.ended, self.blocked = -1, True, True, False
        self.owner, self.on_data, self.peer = _NOBODY, discard, None

    def abandon(self) -> None:
        self.pause()
        self.owner.link_broke(self)

    def _ready(self, events: int) -> None:
        if self.blocked and events != READ:
            self._flush()
        if events == WRITE or not self._events & READ:
            return
        if self._bulk and self._splice():
            return
        try:
            data = self.sock.recv(READ_BYTES)
        except _NOT_NOW:
            return
        except OSError:
            return self.owner.link_broke(self)
        if not data:
            return self._end()
        self.received += len(data)
        if self._pipes:  # a plain relay is too little work to gain from waiting
            self._take(data)
        else:
            self._reactor.then(self, self._take, data)

    def _take(self, data: bytes) -> None:
        size = len(data)
        if self.meter.counts_bytes:
            if not self._charge(size):
                return
        elif size == READ_BYTES and self._pipes:
            if self.received < 2 * READ_BYTES and self.peer:  # once, as a flow starts out heavy
                stop_pacing_on_loopback(self.peer.sock)
            self._bulk = True
        self.on_data(data)

    def _splice(self) -> bool:
        """Move one read to the peer through a pipe. False leaves the read to be copied."""
        peer, pipes = self.peer, self._pipes
        self._bulk = False
        if not (peer and pipes) or peer.deaf or self.meter.counts_bytes:
            return False
        if not (pipe := pipes.borrow()):
            return False
        try:
            size = os.splice(self.fd, pipe.inlet, PIPE_BYTES, flags=os.SPLICE_F_NONBLOCK)
        except OSError as error:
            pipes.give_back(pipe)
            if not isinstance(error, BlockingIOError):
                self.owner.link_broke(self)
            return True
        if not size:
            pipes.give_back(pipe)
            return False
        self.received += size
        self._bulk = size >= READ_BYTES // 4
        peer._pipes, peer._pipe, peer._piped = pipes, pipe, size
        peer._flush()
        return True

    def _flush(self) -> None:
        try:
            if self._pipe and self._pipes:
                count = os.splice(
                    self._pipe.outlet, self.fd, self._piped, flags=os.SPLICE_F_NONBLOCK
                )
                self._piped -= count
                if not self._piped:
                    self._pipes.give_back(self._pipe)
                    self._pipe = None
            else:
                count = self.sock.send(self._unsent)
                self._unsent = self._unsent[count:]
            self.sent += count
        except _NOT_NOW:
            pass
        except OSError:
            return self._go_deaf()
        blocked = bool(self._piped or self._unsent)
        if blocked != self.blocked:
            self._set_blocked(blocked)
            if not blocked:
                self.owner.link_drained(self)
        return None

    def _charge(self, size: int) -> bool:
        wait = self.meter.charge(size)
        if wait == math.inf:
            self.owner.link_over_quota(self)
            return False
        if wait:
            self._throttle = asyncio.get_running_loop().call_later(wait, self._unthrottle)
            self._rewatch()
        return True

    def _unthrottle(self) -> None:
        self._throttle = None
        self._rewatch()

    def _end(self) -> None:
        # Python's TLS layer reports a reset as an ordinary end. The socket still knows.
        if self._encrypted and not ((self.peer and self.peer.ended) or is_connected(self.sock)):
            return self.owner.link_broke(self)
        self.ended = True
        self.owner.link_ended(self)
        if self.deaf:
            self.owner.link_broke(self)
        if self.fd >= 0:
            self._rewatch()

    def _go_deaf(self) -> None:
        self.deaf = True
        self._drop_unsent()
        self._set_blocked(False)
        if self.ended or self._paused:
            self.owner.link_broke(self)

    def _drop_unsent(self) -> None:
        if self._pipe and self._pipes:
            self._pipes.destroy(self._pipe)
        self._pipe, self._piped, self._unsent = None, 0, b""

    def _set_blocked(self, blocked: bool) -> None:
        self.blocked = blocked
        self._rewatch()
        if self.peer:
            self.peer._rewatch()

    def _rewatch(self) -> None:
        peer = self.peer
        waits = self.ended or self._paused or self._throttle or (peer and peer.blocked)
        events = (0 if waits else READ) | (WRITE if self.blocked else 0)
        if events != self._events and self.fd >= 0:
            self._events = events
            self._reactor.watch(self.fd, events, self._ready)
