"""The far side of the network: real servers, in threads, on sockets that a test gives them."""

import base64
import contextlib
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass

import h11
import trustme
from dnslib import AAAA, CNAME, QTYPE, RCODE, RR, A, DNSRecord

PAGE = b"<html><title>A page</title><h1>Hello</h1><p>Some <b>bold</b> text.</p></html>"


class Authority:
    """A private CA."""

    def __init__(self, folder):
        self.ca, self.folder = trustme.CA(), folder
        self.path = folder / "ca.pem"
        self.ca.cert_pem.write_to_path(self.path)

    def server_context(self, *names):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.ca.issue_cert(*names).configure_cert(context)
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.path)


class Server:
    """Calls `handler(socket)` for each connection, and counts them."""

    def __init__(self, listener, handler=None, tls=None):
        self.listener, self.handler, self.tls = listener, handler, tls
        self.host, self.port = listener.getsockname()[:2]
        self.connections = self.finished = 0
        self._open = set()
        listener.listen(4096)
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def authority(self):
        return f"{self.host}:{self.port}"

    def close(self):
        for sock in [self.listener, *self._open]:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self.listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=[sock], daemon=True).start()

    def _serve(self, sock):
        with contextlib.suppress(OSError, h11.ProtocolError):
            try:
                if self.tls:
                    sock = self.tls.wrap_socket(sock, server_side=True)
                self._open.add(sock)
                if self.handler:
                    self.handler(sock)
            finally:
                self._open.discard(sock)
                sock.close()
                self.finished += 1


class Echo(Server):
    def __init__(self, listener, tls=None):
        self.received = bytearray()
        super().__init__(listener, self._echo, tls)

    def _echo(self, sock):
        while data := sock.recv(1 << 16):
            self.received += data
            sock.sendall(data)


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    trailers: dict


def reply(body=b"", status=200, **headers):
    headers = {"Content_Type": "text/html", "Content_Length": len(body)} | headers
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    return f"HTTP/1.1 {status} Whatever\r\n{''.join(lines)}\r\n".encode() + body


def redirect(to, status=302, **headers):
    return reply(status=status, Location=to, **headers)


def reset_after(raw):
    """A page that sends this much, and then resets the connection."""

    def page(request, sock):
        sock.sendall(raw)
        time.sleep(0.1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    return page


def _text_fields(fields):
    return {name.decode(): value.decode("latin-1") for name, value in fields}


class Site(Server):
    """An HTTP server that parses with h11, which shares no code with what is under test.

    A page is the raw reply, or a function of the request and the socket that returns one. When
    it returns nothing, the connection is closed.
    """

    def __init__(self, listener, tls=None):
        self.pages = {"/": reply(PAGE)}
        self.requests = []
        super().__init__(listener, self._converse, tls)

    def _converse(self, sock):
        unread = b""
        while True:
            request, unread = self._read(sock, unread)
            if not request:
                return
            self.requests.append(request)
            missing = self.pages.get("*", reply(b"no such page", 404))
            page = self.pages.get(request.target.partition("?")[0], missing)
            if not (answer := page(request, sock) if callable(page) else page):
                return
            sock.sendall(answer)

    @staticmethod
    def _read(sock, unread):
        parser, head, body = h11.Connection(h11.SERVER, 1 << 17), None, bytearray()
        if unread:
            parser.receive_data(unread)
        while True:
            match parser.next_event():
                case h11.NEED_DATA:
                    if parser.they_are_waiting_for_100_continue:
                        go_on = h11.InformationalResponse(status_code=100, headers=[])
                        sock.sendall(parser.send(go_on))
                    parser.receive_data(sock.recv(1 << 16))
                case h11.Request() as event:
                    head = event
                case h11.Data(data=data):
                    body += data
                case h11.EndOfMessage(headers=trailers):
                    line = head.method.decode(), head.target.decode()
                    fields = _text_fields(head.headers), bytes(body), _text_fields(trailers)
                    return Request(*line, *fields), parser.trailing_data[0]
                case _:
                    return None, b""


class CorporateProxy(Server):
    """Takes CONNECT with a password, and connects by `routes`: target to a connected socket."""

    def __init__(self, listener, login="user:p@ss w0rd"):
        self.targets, self.routes = [], {}
        self._login = f"Basic {base64.b64encode(login.encode()).decode()}"
        super().__init__(listener, self._tunnel)

    def _tunnel(self, sock):
        request, _ = Site._read(sock, b"")
        if request.headers.get("proxy-authorization") != self._login:
            return sock.sendall(reply(status=407))
        self.targets.append(request.target)
        if request.target not in self.routes:
            return sock.sendall(reply(status=503))
        with self.routes[request.target]() as far:
            sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_copy, args=[sock, far], daemon=True).start()
            _copy(far, sock)


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Dns:
    """Answers from `zone`: a name to its addresses, or to the name that it is an alias of."""

    def __init__(self, sock):
        self.sock = sock
        self.zone, self.ttls, self.queries = {}, {}, []
        self.silent = False
        self.authority = "{}:{}".format(*sock.getsockname())
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def names_asked(self):
        return {name for name, _ in self.queries}

    def close(self):
        with contextlib.suppress(OSError):
            self.sock.shutdown(socket.SHUT_RDWR)
        self.sock.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while (received := self.sock.recvfrom(4096))[0]:
                question = DNSRecord.parse(received[0])
                name = str(question.q.qname).rstrip(".").lower()
                self.queries.append((name, QTYPE[question.q.qtype]))
                if not self.silent:
                    self.sock.sendto(self._answer(question, name).pack(), received[1])

    def _answer(self, question, name):
        answer, kind = question.reply(), question.q.qtype
        while isinstance(alias := self.zone.get(name), str):
            answer.add_answer(
                RR(name, QTYPE.CNAME, ttl=self.ttls.get(name, 60), rdata=CNAME(alias))
            )
            name = alias
        if name not in self.zone:
            answer.header.rcode = RCODE.NXDOMAIN
        for address in self.zone.get(name, ()):
            if (":" in address) == (kind == QTYPE.AAAA):
                data = AAAA(address) if ":" in address else A(address)
                answer.add_answer(RR(name, kind, ttl=self.ttls.get(name, 60), rdata=data))
        return answer


class Hosts:
    """Starts servers and stops them. On loopback, unless a namespace makes the sockets."""

    def __init__(self, new_socket=socket.socket):
        self._new_socket = new_socket
        self._started = []

    def bound(self, address="127.0.0.1", port=0, kind=socket.SOCK_STREAM):
        sock = self._new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        if kind == socket.SOCK_STREAM:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((address, port))
        return self._keep(sock)

    def site(self, *place, tls=None):
        return self._keep(Site(self.bound(*place), tls))

    def echo(self, *place, tls=None):
        return self._keep(Echo(self.bound(*place), tls))

    def server(self, handler, *place):
        return self._keep(Server(self.bound(*place), handler))

    def canary(self, *place):
        """A server that must never be reached: check that its `connections` are 0."""
        return self.site(*place)

    def corporate_proxy(self, *place):
        return self._keep(CorporateProxy(self.bound(*place)))

    def dns(self, address="127.0.0.1", port=0):
        return self._keep(Dns(self.bound(address, port, socket.SOCK_DGRAM)))

    def close(self):
        while self._started:
            self._started.pop().close()

    def _keep(self, thing):
        self._started.append(thing)
        return thing
