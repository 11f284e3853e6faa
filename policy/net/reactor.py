"""Readiness callbacks for non-blocking sockets, inside an asyncio loop."""

import asyncio
import contextlib
import select
import socket
import time
from collections.abc import Callable
from typing import Any, Protocol, cast

READ, WRITE = 0x1, 0x4  # epoll's own values
Handler = Callable[[int], None]
"""Takes the events that are ready. It may be called for nothing, and must not mind."""

BareSocket = cast("type[socket.socket]", socket.SocketType)
"""The C type alone: making and closing Python's wrapper costs as much as the system calls."""

_EVENTS_EACH_TURN = 256
_POLLS_EACH_TURN = 8
_CROWD = 16
_CROWD_LASTS_SECONDS = 0.05
_GATHERING_SECONDS = 150e-6


def wrapped(bare: socket.socket) -> socket.socket:
    """The same connection, as asyncio and the TLS layer expect it."""
    sock = socket.socket(bare.family, socket.SOCK_STREAM, 0, bare.detach())
    sock.setblocking(False)
    return sock


class Party(Protocol):
    def abandon(self) -> None:
        """A step taken for it has raised, so nothing more may pass."""


class Reactor(Protocol):
    def watch(self, fd: int, events: int, handler: Handler) -> None:
        """Call the handler on these events, in place of any before. With none, stop."""

    def forget(self, fd: int) -> None:
        """Stop watching a socket that is about to be closed."""

    def then[T](self, party: Party, step: Callable[[T], None], argument: T) -> None:
        """Take this step after those already due. Other sockets may be handled first.

        From a handler or a step, it comes before any socket is polled again. System calls chill the
        CPU's caches, so it pays to take one kind of step for all connections before the next kind.
        """

    def close(self) -> None: ...


class LoopReactor:
    """Works wherever asyncio does."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def watch(self, fd: int, events: int, handler: Handler) -> None:
        self.forget(fd)
        if events & READ:
            self._loop.add_reader(fd, handler, READ)
        if events & WRITE:
            self._loop.add_writer(fd, handler, WRITE)

    def forget(self, fd: int) -> None:
        self._loop.remove_reader(fd)
        self._loop.remove_writer(fd)

    def then[T](self, party: Party, step: Callable[[T], None], argument: T) -> None:
        step(argument)

    def close(self) -> None:
        pass


class EpollReactor:
    """One private epoll set: far less time and memory for each socket than the loop's handles."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._epoll = select.epoll()
        self._handlers: dict[int, Handler] = {}
        self._steps: list[tuple[Party, Callable[[Any], None], object]] = []
        self._handling = self._gathers = False
        self._crowded_until = 0.0
        self._loop.add_reader(self._epoll.fileno(), self._dispatch)

    def watch(self, fd: int, events: int, handler: Handler) -> None:
        if not events:
            if self._handlers.pop(fd, None):
                self._epoll.unregister(fd)
            return
        if fd in self._handlers:
            self._epoll.modify(fd, events)
        else:
            self._epoll.register(fd, events)
        self._handlers[fd] = handler

    def forget(self, fd: int) -> None:
        # Closing the socket takes it out of the set, which saves a system call.
        self._handlers.pop(fd, None)

    def then[T](self, party: Party, step: Callable[[T], None], argument: T) -> None:
        if not (self._handling or self._steps):
            self._loop.call_soon(self._take_steps)
        self._steps.append((party, step, argument))

    def close(self) -> None:
        self._loop.remove_reader(self._epoll.fileno())
        self._epoll.close()

    def _dispatch(self) -> None:
        if self._gathers:
            time.sleep(_GATHERING_SECONDS)
        left, light = _EVENTS_EACH_TURN, True
        # Asking again costs far less than a turn of the loop.
        while left > 0 and (ready := self._epoll.poll(0, left)):
            left -= max(len(ready), _EVENTS_EACH_TURN // _POLLS_EACH_TURN)
            if len(ready) >= _CROWD:
                self._crowded_until = time.monotonic() + _CROWD_LASTS_SECONDS
            self._handle(ready)
            if self._steps:
                light = False
                self._take_steps()
        # Waking costs as much as relaying a packet, so when many flows need no more than that, and
        # there is no backlog, their packets are left to gather.
        self._gathers = light and left > 0 and time.monotonic() < self._crowded_until

    def _handle(self, ready: list[tuple[int, int]]) -> None:
        handlers, self._handling = self._handlers, True
        for fd, events in ready:
            if handler := handlers.get(fd):
                try:
                    handler(events)
                except Exception as error:
                    # Left watched, the socket would raise again on every turn.
                    self.watch(fd, 0, handler)
                    self._report(error)
        self._handling = False

    def _take_steps(self) -> None:
        for party, step, argument in self._steps:  # it grows as steps add further ones
            try:
                step(argument)
            except Exception as error:
                self._report(error)
                with contextlib.suppress(Exception):  # the others' steps are still due
                    party.abandon()
        self._steps.clear()

    def _report(self, error: Exception) -> None:
        self._loop.call_exception_handler({"message": "socket handler failed", "exception": error})


def new_reactor() -> Reactor:
    return EpollReactor() if hasattr(select, "epoll") else LoopReactor()
