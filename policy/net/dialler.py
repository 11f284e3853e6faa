"""Turns a cleared passage into a connected socket. It takes addresses, never a name."""

import asyncio
import socket
import ssl
from functools import cached_property
from pathlib import Path
from typing import Protocol

from policy import Address, Destination, Reason
from policy.net import sockets
from policy.net.errors import Unreachable
from policy.net.eyeballs import Connect, Race, start_connecting
from policy.net.passage import Passage
from policy.net.reactor import Reactor
from policy.net.upstream import TargetRejected, Upstream, UpstreamFailed

_MAX_UPSTREAM_TARGETS = 4


class Waiter(Protocol):
    def connected(self, sock: socket.socket) -> None: ...

    def stopped(self, error: Unreachable) -> None: ...


class Dial(Protocol):
    """A connection in the making. Its outcome may be reported before `start` returns."""

    def start(self) -> None: ...

    def cancel(self) -> None: ...


class Dialler:
    def __init__(
        self,
        reactor: Reactor,
        *,
        connect: Connect = start_connecting,
        upstream: Upstream | None = None,
        ca_file: Path | None = None,
    ) -> None:
        self.reactor = reactor
        self._connect, self._upstream, self._ca_file = connect, upstream, ca_file

    @cached_property
    def tls_context(self) -> ssl.SSLContext:
        return sockets.client_tls_context(self._ca_file)

    def hands_over(self, passage: Passage) -> bool:
        """Whether the upstream proxy, and not we, will resolve this name."""
        upstream = self._upstream and self._upstream_for(passage)
        return bool(upstream and upstream.resolves_names)

    async def open(self, passage: Passage, *, tls: bool = False) -> socket.socket:
        """Connect, or raise `Unreachable`. The caller bounds the time."""
        destination, addresses = passage.destination, _cleared_addresses(passage)
        if upstream := self._upstream_for(passage):
            sock = await self._through_upstream(upstream, destination, addresses)
        else:
            try:
                sock = await sockets.race(self.reactor, self._connect, addresses, destination.port)
            except ConnectionError as error:
                raise Unreachable(Reason.CONNECT_FAILED, destination, str(error)) from error
        if not tls:
            return sock
        try:
            return await sockets.start_tls(self.reactor, sock, self.tls_context, destination.host)
        except OSError as error:
            detail = sockets.describe_tls_error(error)
            raise Unreachable(Reason.TLS_FAILURE, destination, detail) from error

    def dial(self, passage: Passage, waiter: Waiter, *, tls: bool = False) -> Dial:
        """As `open`, by callback. The usual case needs no task."""
        if tls or self._upstream:
            return _DialInTask(self, passage, waiter, tls)
        destination = passage.destination
        return Race(
            self.reactor,
            self._connect,
            _cleared_addresses(passage),
            destination.port,
            waiter.connected,
            lambda why: waiter.stopped(Unreachable(Reason.CONNECT_FAILED, destination, why)),
        )

    def _upstream_for(self, passage: Passage) -> Upstream | None:
        if self._upstream is None or passage.inward or passage.caller.identity.policy.stays_near:
            return None
        return self._upstream if self._upstream.carries(passage.destination) else None

    async def _through_upstream(
        self, upstream: Upstream, destination: Destination, addresses: tuple[Address, ...]
    ) -> socket.socket:
        # IPv4 first: few corporate proxies have a route for IPv6.
        ordered = sorted(addresses, key=lambda address: not address.is_ipv4)
        targets = [Destination(address.text, destination.port, address) for address in ordered]
        *earlier, last = targets[:_MAX_UPSTREAM_TARGETS] or [destination]
        try:
            for target in earlier:
                try:
                    return await upstream.tunnel(self.reactor, self._connect, target)
                except TargetRejected:
                    continue
            return await upstream.tunnel(self.reactor, self._connect, last)
        except UpstreamFailed as error:
            raise Unreachable(Reason.UPSTREAM_PROXY, destination, str(error)) from error


def _cleared_addresses(passage: Passage) -> tuple[Address, ...]:
    if not passage.cleared:
        raise RuntimeError("only a passage that the guard has cleared can be dialled")
    return passage.decision.addresses


class _DialInTask:
    def __init__(self, dialler: Dialler, passage: Passage, waiter: Waiter, tls: bool) -> None:
        self._dialler, self._passage, self._waiter, self._tls = dialler, passage, waiter, tls

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    def cancel(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        try:
            sock = await self._dialler.open(self._passage, tls=self._tls)
        except Unreachable as error:
            self._waiter.stopped(error)
        else:
            self._waiter.connected(sock)
