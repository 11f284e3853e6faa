"""Leaving through a corporate proxy, which is sent the judged address."""

import base64
import re
import socket
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from policy import Destination, Rule, Url
from policy.net import sockets
from policy.net.eyeballs import Connect
from policy.net.own import OwnEndpoints
from policy.net.reactor import READ, Reactor
from policy.net.resolver import LookupFailed, Resolver
from policy.rules import RuleSet

_MAX_REPLY_BYTES = 65_536
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")


class UpstreamFailed(Exception):
    pass


class TargetRejected(UpstreamFailed):
    """The proxy works, but not for this address. Another may do."""


def basic_credentials(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


class Upstream:
    def __init__(
        self,
        url: Url,
        resolver: Resolver,
        own: OwnEndpoints,
        *,
        resolves_names: bool = False,
        bypass: Iterable[Rule | str] = (),
    ) -> None:
        self.endpoint = url.destination
        self.resolves_names = resolves_names
        self._resolver, self._own = resolver, own
        self._bypass = RuleSet(bypass)
        self._login = (
            f"Proxy-Authorization: {basic_credentials(url.userinfo)}\r\n" if url.userinfo else ""
        )
        own.add(self.endpoint)

    def carries(self, destination: Destination) -> bool:
        return not self._bypass.match(destination)

    async def tunnel(
        self, reactor: Reactor, connect: Connect, target: Destination
    ) -> socket.socket:
        try:
            addresses = await self._own.resolve(self.endpoint, self._resolver)
            sock = await sockets.race(reactor, connect, addresses, self.endpoint.port)
        except (LookupFailed, OSError) as error:
            raise UpstreamFailed(f"it cannot be reached: {error}") from error
        try:
            sock.sendall(
                f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{self._login}\r\n".encode()
            )
            _check_reply(await _read_head(reactor, sock))
        except BaseException as error:
            sock.close()
            if isinstance(error, OSError):
                raise UpstreamFailed(error.strerror) from error
            raise
        return sock


async def _read_head(reactor: Reactor, sock: socket.socket) -> bytes:
    """Take the reply and no more: a server that speaks first may follow it at once."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        await sockets.ready(reactor, sock, READ)
        try:
            waiting = sock.recv(4096, socket.MSG_PEEK)
        except BlockingIOError:
            continue
        if not waiting or len(head) > _MAX_REPLY_BYTES:
            raise UpstreamFailed("its reply is not HTTP")
        end = (head + waiting).find(b"\r\n\r\n")
        head += sock.recv(len(waiting) if end < 0 else end + 4 - len(head))
    return head


def _check_reply(head: bytes) -> None:
    line = _STATUS_LINE.match(head)
    if not line:
        raise UpstreamFailed("its reply is not HTTP")
    status = int(line[1])
    if status == 407:
        raise UpstreamFailed("it answered 407; check the password in network.upstream_proxy")
    if not 200 <= status < 300:
        raise TargetRejected(f"it answered {status}")
