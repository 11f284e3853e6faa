"""What the proxy forwards is, to h11, the request that was judged, however the bytes are split.

The client and the origins are ends of socket pairs, served between turns of the proxy's own loop.
"""

import asyncio
import atexit
import contextlib
import functools
import socket
from dataclasses import dataclass

import h11

from fuzz.splits import splits
from policy import Policy
from policy.net.dialler import Dialler
from policy.net.guard import Guard
from policy.net.identity import Identity
from policy.net.reactor import new_reactor
from policy.proxy import Timeouts, by_key
from policy.proxy.connection import Connection
from policy.proxy.shared import Shared
from tests.rig.fakes import FakeRecorder, FakeResolver

LOGIN = b" HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Bearer k\r\n"
GET = b"GET http://site.test/a?b" + LOGIN + b"Accept: */*\r\n\r\n"
POST = b"POST http://u@Site.Test.:81" + LOGIN
SEEDS = [
    GET + GET.replace(b"site.test", b"11.0.0.2"),
    POST + b"Content-Length: 5\r\nConnection: x\r\nX: y\r\n\r\nhello" + GET,
    POST + b"Transfer-Encoding: chunked\r\n\r\n4;a=b\r\n\r\n\r\n\r\n0\r\nT: v\r\n\r\n" + GET,
    GET.replace(b"Accept: */*", b"Connection: upgrade\r\nUpgrade: websocket") + GET,
    GET.replace(b"site.test", b"10.0.0.1") + b"CONNECT site.test:443" + LOGIN + b"\r\n" + GET,
    GET.replace(b"1.1\r\n", b"1.0\r\nConnection: keep-alive\r\n") + GET,
]
WORDS = [
    b"\r\n", b"\n", b"\r\n ", b"0\r\n\r\n", b"Content-Length: 1\r\n", b"Host: x\r\n", b"HEAD", b"#",
    b"Transfer-Encoding: chunked\r\n", b"Expect: 100-continue\r\n", b"Connection: close\r\n", GET,
]  # fmt: skip
POLICY = Policy(allow=["*"], ports="any")
_QUIET_TURNS = 8


def check(data):
    forwarded = runner().run(converse([data]))
    # The proxy may refuse what h11 takes, but where both take a request they must agree on it.
    if len(forwarded) == 1 == data.count(b"HTTP/") and (request := next(requests_in(data), None)):
        assert (forwarded[0].head.method, forwarded[0].body) == (request.head.method, request.body)
    for pieces in splits(data):
        split = runner().run(converse(pieces))
        # Bytes that come early behind a failed CONNECT close the connection; later ones are read.
        assert (split[: len(forwarded)] if b"CONNECT" in data else split) == forwarded


@functools.cache
def runner():
    """With a factory, the loop is not made the thread's own, which tests would inherit."""
    made = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    atexit.register(made.close)
    return made


@dataclass
class Request:
    head: h11.Request
    body: bytes = b""
    trailers: tuple = ()


class Reader:
    """h11 as a server that answers each request once it has all of it."""

    def __init__(self):
        self.parser, self.request = h11.Connection(h11.SERVER, 1 << 20), None

    def feed(self, data, on_head=lambda head: None):
        self.parser.receive_data(data)
        while (event := self.parser.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
            if isinstance(event, h11.Request):
                on_head(event)
                self.request = Request(event)
            elif isinstance(event, h11.Data):
                self.request.body += event.data
            elif isinstance(event, h11.EndOfMessage):
                self.request.trailers = tuple(event.headers)
                yield self.request
                self.parser.send(h11.Response(status_code=204, headers=[]))
                self.parser.send(h11.EndOfMessage())
                self.parser.start_next_cycle()
            else:
                return


def requests_in(data):
    with contextlib.suppress(h11.ProtocolError):
        yield from Reader().feed(data)


class Everywhere(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return [f"11.0.1.{sum(name.encode()) % 256}"]


class World(FakeRecorder):
    """Hears what was judged, stands in for every origin, and holds the one to the other."""

    def __init__(self):
        super().__init__()
        self.judged, self.origins, self.forwarded = None, [], []

    def allowed(self, passage, written):
        self.judged = passage
        super().allowed(passage, written)

    def connect(self, address, port):
        if not (self.judged.url or "").startswith("http://"):
            raise ConnectionRefusedError  # a tunnel, or TLS
        ours, theirs = socket_pair()
        self.origins.append((ours, Reader(), functools.partial(self.check_head, address, port)))
        return theirs

    def check_head(self, address, port, head):
        judged, self.judged, fields = self.judged, None, dict(head.headers)
        assert judged, "a request went out that was not judged"
        assert (b"http://" + fields[b"host"] + head.target).decode() == judged.url
        assert address in judged.decision.addresses
        assert port == judged.destination.port
        assert b"proxy-authorization" not in fields

    def serve(self):
        moved = False
        for sock, reader, on_head in self.origins:
            if data := received(sock):
                moved = True
                for request in reader.feed(data, on_head):
                    self.forwarded.append(request)
                    with contextlib.suppress(ConnectionError):
                        sock.send(b"HTTP/1.1 204 No Content\r\n\r\n")
        return moved


class PairedSocket(socket.socket):
    def setsockopt(self, *arguments):
        """TCP's options mean nothing to a pair."""


def socket_pair():
    pair = [PairedSocket(fileno=end.detach()) for end in socket.socketpair()]
    for end in pair:
        end.setblocking(False)
    return pair


def received(sock):
    try:
        return sock.recv(1 << 20)
    except BlockingIOError, ConnectionError:
        return b""


@functools.cache
def shared_parts():
    """The dialler is made once, since it loads the root certificates."""
    current = []
    return Dialler(new_reactor(), connect=lambda *to: current[0].connect(*to)), current


@contextlib.contextmanager
def proxy_in(world):
    """A client's end of a connection to the proxy, which must leave no fault and nothing open."""
    faults, resolver = [], FakeResolver()
    asyncio.get_running_loop().set_exception_handler(lambda _, context: faults.append(context))
    dialler, current = shared_parts()
    current[:], resolver.zone = [world], Everywhere()
    guard, keys = Guard(resolver, dialler, world), {b"k": Identity("agent", POLICY)}
    shared = Shared(guard, by_key(keys.get), Timeouts(), "proxy", False)
    client, served = socket_pair()
    Connection(shared, served, "127.0.0.1")
    try:
        yield client
    finally:
        for open_one in [*shared.busy, *shared.waiting]:
            open_one.close()
        shared.pool.expire(float("inf"))
        shared.pipes.close()
        for sock in [client, *(origin[0] for origin in world.origins)]:
            sock.close()
    assert faults == []
    assert guard.overall.open == 0


async def settle(moves):
    quiet = 0
    while quiet < _QUIET_TURNS:
        await asyncio.sleep(0)
        quiet = 0 if moves() else quiet + 1


async def converse(pieces):
    """The whole requests that reach an origin."""
    with proxy_in(world := World()) as client:
        for piece in pieces:
            with contextlib.suppress(ConnectionError):
                client.sendall(piece)
            await settle(lambda: world.serve() or received(client))
    return world.forwarded
