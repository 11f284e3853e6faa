"""A tunnel's first bytes pass only if OpenSSL or h11 finds no other host in them, in any split."""

import contextlib
import ssl

import h11

from fuzz.splits import splits
from policy import Destination
from policy.proxy.opening import BadOpening, Opening


def sized(width, data):
    return len(data).to_bytes(width) + data


def server_name(*names):
    return b"\0\0" + sized(2, sized(2, b"".join(b"\0" + sized(2, name) for name in names)))


def hello(*extensions, record_bytes=16_384):
    body = b"\3\3" + bytes(32) + b"\0" + sized(2, b"\x13\1") + sized(1, b"\0")
    message = b"\1" + sized(3, body + sized(2, b"".join(extensions)))
    pieces = [message[at : at + record_bytes] for at in range(0, len(message), record_bytes)]
    return b"".join(b"\x16\3\1" + sized(2, piece) for piece in pieces)


OURS, THEIRS = server_name(b"site.test"), server_name(b"other.test")
SEEDS = [
    hello(OURS),
    hello(THEIRS),
    hello(OURS, THEIRS),
    hello(server_name(b"site.test", b"other.test")),
    hello(b"\0\x15" + sized(2, bytes(20)), server_name(b"SITE.test."), record_bytes=7),
    b"\x15\3\1\0\2\1\x5a" + hello(THEIRS),
    b"POST / HTTP/1.1\r\nHost: Site.Test:7\r\n\r\nbody",
    b"\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
    b"GET http://other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n",
    b"get\t/  http/1.1\nHost: other.test\n\n",
    b"GET http://other.test/ \r\nHTTP/1.1\r\nHost: site.test\r\n\r\n",
    b"SSH-2.0-OpenSSH_9.2 Debian\r\n",
]
WORDS = [OURS, THEIRS, b"\x16\3\1", b"\r\n", b" HTTP/1.1", b"Host: ", b"PRI * HTTP/2.0\r\n"]
SERVER = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def check(data):
    for target in ("site.test:443", "site.test:7"):
        whole = outcome(target, [data])
        for pieces in splits(data):
            split = outcome(target, pieces)
            # While a head is unfinished, a split may have let the start of its first line through.
            assert whole == split or (whole == b"" and b"\n" not in split.lstrip())
        if isinstance(whole, bytes) and whole:
            assert whole == data
            for name in (*names_by_openssl(data), *names_by_h11(data)):
                assert Destination.parse(name, 1).host == "site.test"


def outcome(target, pieces):
    destination = Destination.parse(target)
    opening, sent = Opening(destination, requires_tls=destination.port == 443), b""
    try:
        for piece in pieces:
            sent += piece if opening.passed else opening.feed(piece)
    except BadOpening as problem:
        assert b"\n" not in sent.lstrip()
        return problem.reason
    return sent


def names_by_openssl(data):
    names, incoming = [], ssl.MemoryBIO()
    SERVER.sni_callback = lambda _, name, __: names.append(name)
    incoming.write(data)
    with contextlib.suppress(ssl.SSLError):
        SERVER.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return filter(None, names)


def names_by_h11(data):
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(data)
    with contextlib.suppress(h11.RemoteProtocolError):
        request = parser.next_event()
        if isinstance(request, h11.Request) and request.http_version.startswith(b"1."):
            return [value.decode("latin-1") for name, value in request.headers if name == b"host"]
    return []
