"""proxy.py reads requests loosely, so what it has read is read again, strictly. No I/O."""

from proxy.http.parser import HttpParser

from policy import Destination, InvalidDestination, Reason, Url
from policy.proxy.heads import Malformed, RequestHead

_FRAMING = (b"content-length", b"transfer-encoding")


def destination_of(request: HttpParser) -> Destination:
    # proxy.py would send such a request to port 80, in the clear.
    if request._url and request._url.scheme == b"https" and not request.is_https_tunnel:
        raise InvalidDestination("send CONNECT for an https URL", Reason.BAD_REQUEST)
    return Destination.parse(f"{(request.host or b'').decode('latin-1')}:{request.port}")


def destination_of_head(head: RequestHead) -> Destination:
    target = head.target.decode("latin-1")
    return Destination.parse(target) if head.method == b"CONNECT" else Url.parse(target).destination


def strict_head(request: HttpParser) -> RequestHead:
    """Without its framing, which proxy.py has already undone. Raises `Malformed`."""
    target = b"/" if request.is_https_tunnel else request.path or b"/"
    lines = [b"%b %b %b" % (request.method or b"", target, request.version or b"")]
    lines += [
        b"%b: %b" % field for name, field in (request.headers or {}).items() if name not in _FRAMING
    ]
    head = RequestHead()
    if head.feed(b"\r\n".join([*lines, b"", b""])) or not head.done:
        raise Malformed("a field holds a line break")
    return head


def rebuilt(request: HttpParser, destination: Destination) -> HttpParser:
    """For the judged host, with no hop-by-hop fields, and as the last on its connection."""
    head, body = strict_head(request), request.body or b""
    host = destination.authority("http").encode()
    framed = body or any(map(request.has_header, _FRAMING))
    return HttpParser.request(
        b"%b http://%b%b HTTP/%b\r\n" % (head.method, host, head.target, head.version.encode())
        + b"Host: %b\r\n%bConnection: close\r\n" % (host, head.forwarded_fields())
        + (b"Content-Length: %d\r\n" % len(body) if framed else b"")
        + b"\r\n"
        + body
    )
