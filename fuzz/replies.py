"""Whatever an origin sends, the client gets one reply: the origin's, a cut one, or our error.

The first byte picks the request. The rest is what the origin sends before it closes.
"""

import contextlib
import socket

import h11

from fuzz.forwarding import GET, World, proxy_in, received, runner, settle
from fuzz.splits import splits

METHODS = (b"GET", b"HEAD")
OK = b"HTTP/1.1 200 OK\r\n"
SEEDS = [
    b"\0" + OK + b"Content-Length: 5\r\nConnection: x\r\nX: y\r\n\r\nhello" + OK + b"\r\n",
    b"\0" + OK + b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\n\r\n\r\n0\r\nT: v\r\n\r\n",
    b"\0HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.0 404\r\n\r\nuntil it closes",
    b"\0HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\nX-Egressgate-Reason: x\r\n\r\n",
    b"\1" + OK + b"Content-Length: 5\r\n\r\nhello",
]
WORDS = [
    b"\r\n", b"\n", b"\r\n ", b"0\r\n\r\n", b"Content-Length: 1\r\n", b" 100 ", b" 101 ", b" 204 ",
    b"Transfer-Encoding: chunked\r\n", b"Connection: close\r\n", b"Upgrade: websocket\r\n", OK,
]  # fmt: skip


def check(data):
    if not data:
        return
    method, sent = METHODS[data[0] % len(METHODS)], data[1:]
    delivered = outcome(method, [sent])
    with contextlib.suppress(h11.ProtocolError):
        if delivered and (meant := reply_in(method, sent)[0]):
            assert delivered == (meant[0].status_code, meant[1])
    for pieces in splits(sent):
        assert outcome(method, pieces) == delivered


def outcome(method, pieces):
    """The status and the body, if the origin's reply arrives whole."""
    reply, surplus = reply_in(method, runner().run(pass_on(method, pieces)))
    if not reply:
        return None
    assert not surplus, "it could be taken for the next reply"
    if b"x-egressgate-reason" in dict(reply[0].headers):
        assert reply[0].reason.endswith(b"(egressgate: bad_response)")
        return None
    return reply[0].status_code, reply[1]


def reply_in(method, data):
    """None if it is cut short. Raises if h11 finds it malformed."""
    parser, head, body = h11.Connection(h11.CLIENT, 1 << 20), None, b""
    parser.send(h11.Request(method=method, target="/", headers=[("Host", "site.test")]))
    parser.send(h11.EndOfMessage())
    parser.receive_data(data)
    while (event := parser.next_event()) is not h11.NEED_DATA:
        if isinstance(event, h11.Response):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
        elif isinstance(event, h11.EndOfMessage):
            return (head, body), parser.trailing_data[0]
    return None, b""


async def pass_on(method, pieces):
    delivered = []

    def collect():
        delivered.append(received(client))
        return delivered[-1]

    with proxy_in(world := World()) as client:
        client.sendall(GET.replace(b"GET", method))
        await settle(collect)
        [(origin, *_)] = world.origins
        received(origin)
        with contextlib.suppress(OSError):
            for piece in pieces:
                origin.sendall(piece)
                await settle(collect)
            origin.shutdown(socket.SHUT_WR)
        await settle(collect)
    return b"".join(delivered)
