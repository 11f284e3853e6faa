"""A client that speaks to the proxy byte by byte."""

import base64
import contextlib
import socket
import ssl
from dataclasses import dataclass

import h11

KEY = "test-key-0123456789abcdef"


def basic(name="agent", key=KEY):
    return f"Basic {base64.b64encode(f'{name}:{key}'.encode()).decode()}"


def head(method, target, *fields, login=basic(), version="1.1"):  # noqa: B008
    lines = [f"{method} {target} HTTP/{version}", *fields]
    if login:
        lines.append(f"Proxy-Authorization: {login}")
    return ("\r\n".join(lines) + "\r\n\r\n").encode("latin-1")


def client_hello(name, alpn=()):
    """What OpenSSL really sends."""
    context, outgoing = ssl.create_default_context(), ssl.MemoryBIO()
    context.check_hostname = False
    if alpn:
        context.set_alpn_protocols(alpn)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def outcome(self):
        return self.status, self.headers.get("x-egressgate-reason")


class Wire:
    def __init__(self, sock):
        self.sock, self.unread = sock, b""
        sock.settimeout(10)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data):
        self.sock.sendall(data)
        return self

    def request(self, method, target, *fields, body=b"", **options):
        return self.send(head(method, target, *fields, **options) + body).reply(method)

    def get(self, url, *fields, **options):
        return self.request("GET", url, *fields, **options)

    def connect(self, target, **options):
        return self.request("CONNECT", target, **options)

    def tunnel(self, target, **options):
        assert self.connect(target, **options).outcome == (200, None)
        return self

    def secure(self, context, name):
        self.sock = context.wrap_socket(self.sock, server_hostname=name)
        return self

    def reply(self, method="GET"):
        """The next reply, be it interim or final, as h11 reads it."""
        parser, body = h11.Connection(h11.CLIENT, 1 << 17), bytearray()
        parser.send(
            h11.Request(method=method, target="*", headers=[("Host", "x"), ("Upgrade", "x")])
        )
        parser.send(h11.EndOfMessage())
        if self.unread:
            parser.receive_data(self.unread)
        while True:
            event = parser.next_event()
            if event is h11.NEED_DATA:
                parser.receive_data(self.sock.recv(1 << 16))
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.Response | h11.InformationalResponse):
                start = event
            if event is h11.PAUSED or isinstance(
                event, h11.EndOfMessage | h11.InformationalResponse
            ):
                self.unread = parser.trailing_data[0]
                fields = {name.decode(): value.decode("latin-1") for name, value in start.headers}
                return Reply(start.status_code, fields, bytes(body))

    def read(self, size):
        data = bytearray(self.unread)
        while len(data) < size and (more := self.sock.recv(1 << 16)):
            data += more
        self.unread = bytes(data[size:])
        return bytes(data[:size])

    def read_until(self, marker):
        data = b""
        while not data.endswith(marker):
            byte = self.read(1)
            assert byte, f"closed after {data!r}"
            data += byte
        return data

    def rest(self):
        """Everything up to the close."""
        return self.read(1 << 40)

    def echoes(self, data=b"\x00ping"):
        return self.send(data).read(len(data)) == data

    def half_close(self):
        self.sock.shutdown(socket.SHUT_WR)
        return self

    def close(self):
        self.sock.close()
