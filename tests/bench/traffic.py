"""What users do through a proxy. Each kind is one client's endless work, and yields its amounts."""

import asyncio
import contextlib
import itertools

from tests.bench.peers import DOMAIN, LARGE_BYTES, SMALL_BYTES
from tests.rig.wire import head

MIB = 1 << 20
USUAL_NAMES = [f"www{number}.{DOMAIN}" for number in range(200)]
_UPLOAD = bytes(MIB)
_USUAL_FIELDS = ("User-Agent: bench/1.0", "Accept: */*", "Accept-Encoding: gzip, deflate")


class Connection(asyncio.Protocol):
    """Counts a reply's body and keeps none of it, so that the load costs little."""

    def connection_made(self, transport):
        self.transport, self._reply = transport, None

    def ask(self, request, body_bytes):
        self._head, self._left = b"", body_bytes
        self._reply = asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._reply

    def data_received(self, data):
        if self._head is not None:
            self._head += data
            fields, ended, data = self._head.partition(b"\r\n\r\n")
            if not ended:
                return
            if fields[9:12] != b"200":
                return self._reply.set_exception(AssertionError(fields))
            self._head = None
        self._left -= len(data)
        if not self._left:
            self._reply.set_result(None)

    def connection_lost(self, error):
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError("closed before the reply's end"))


class Client:
    _names = itertools.cycle(USUAL_NAMES)
    _numbers = itertools.count()

    def __init__(self, port, login, tls):
        self._port, self._login, self._tls = port, login, tls

    @contextlib.asynccontextmanager
    async def _connection(self):
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(Connection, "127.0.0.1", self._port)
        try:
            yield connection
        finally:
            connection.transport.close()

    @contextlib.asynccontextmanager
    async def _tunnel(self, name):
        async with self._connection() as tunnel:
            await tunnel.ask(head("CONNECT", f"{name}:443", f"Host: {name}", login=self._login), 0)
            tunnel.transport = await asyncio.get_running_loop().start_tls(
                tunnel.transport, tunnel, self._tls, server_hostname=name
            )
            yield tunnel

    def _plain(self, method, name, path, *fields):
        url = f"http://{name}{path}"
        return head(method, url, f"Host: {name}", *_USUAL_FIELDS, *fields, login=self._login)

    async def _new_connections(self, names):
        for name in names:
            async with self._connection() as connection:
                await connection.ask(self._plain("GET", name, "/small"), SMALL_BYTES)
            yield 1

    async def _in_one_tunnel(self, request, reply_bytes, amount):
        async with self._tunnel(next(self._names)) as tunnel:
            while True:
                await tunnel.ask(request, reply_bytes)
                yield amount

    async def _on_one_connection(self, request, amount):
        async with self._connection() as connection:
            while True:
                await connection.ask(request, SMALL_BYTES)
                yield amount

    async def tls_tunnels(self):
        for name in self._names:
            async with self._tunnel(name) as tunnel:
                await tunnel.ask(_inner("GET", "/small"), SMALL_BYTES)
            yield 1

    def tls_round_trips(self):
        return self._in_one_tunnel(_inner("GET", "/small"), SMALL_BYTES, 1)

    def tls_downloads(self):
        return self._in_one_tunnel(_inner("GET", "/large"), LARGE_BYTES, LARGE_BYTES / MIB)

    def tls_uploads(self):
        request = _inner("POST", "/upload", f"Content-Length: {MIB}") + _UPLOAD
        return self._in_one_tunnel(request, SMALL_BYTES, 1)

    def plain_requests(self):
        return self._new_connections(self._names)

    def new_names(self):
        return self._new_connections(f"new{number}.{DOMAIN}" for number in self._numbers)

    def kept_alive(self):
        return self._on_one_connection(self._plain("GET", next(self._names), "/small"), 1)

    def small_posts(self):
        return self._on_one_connection(self._post(bytes(SMALL_BYTES)), 1)

    def plain_uploads(self):
        return self._on_one_connection(self._post(_UPLOAD), 1)

    def _post(self, body):
        length = f"Content-Length: {len(body)}"
        return self._plain("POST", next(self._names), "/upload", length) + body


def _inner(method, path, *fields):
    return head(method, path, f"Host: www.{DOMAIN}", *fields, login=None)


class Crowd:
    """Clients that do one kind of work, and keep their connections between spells of it."""

    def __init__(self, kind, clients):
        self._amounts = [kind(client) for client in clients]

    async def work(self, seconds):
        """Each works at least once and finishes what it starts. Returns the amount done."""
        clock = asyncio.get_running_loop().time
        ends = clock() + seconds

        async def share(amounts):
            total = await anext(amounts)
            while clock() < ends:
                total += await anext(amounts)
            return total

        async with asyncio.timeout(seconds + 60):
            return sum(await asyncio.gather(*map(share, self._amounts)))

    async def aclose(self):
        for amounts in self._amounts:
            await amounts.aclose()
