"""Holds a tunnel's first bytes to the host that was judged. No I/O.

Without this, a tunnel to an allowed host could ask a shared front end for any other site.
"""

import re

from policy import Destination, InvalidDestination, Reason, Url
from policy.proxy.client_hello import HANDSHAKE, HelloReader, NotClientHello
from policy.proxy.heads import MAX_HEAD_BYTES, Malformed, RequestHead

_TLS_STARTS = (b"\x16\x03", b"\x15\x03")  # some servers skip an alert that comes before the hello
_TLS_FIRST_BYTES = (bytes([HANDSHAKE]), b"\x15")
# As loose as the most lenient server; what matches must then parse strictly.
_METHOD = rb"[\w!#$%&'*+.^`|~-]++"
_UNFINISHED_LINE = re.compile(rb"\s*+(?:%b(?:[^\S\n][^\n]*+)?)?" % _METHOD)
_REQUEST_LINE = re.compile(rb"\s*+%b[^\S\n](?=[^\n]*+\n)[^\n]*[^\S\n][Hh][Tt][Tt][Pp]/" % _METHOD)
# HTTP/0.9 has no version and no fields, but its target can still name another site.
_BARE_REQUEST_LINE = re.compile(rb"\s*+GET[^\S\n]++https?://", re.IGNORECASE)
_REQUEST_START = re.compile(rb"\s*+(?:\Z|%b\s++(?:/|https?:|\Z))" % _METHOD, re.IGNORECASE)
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"


class BadOpening(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Opening:
    __slots__ = ("_destination", "_released", "_seen", "passed", "reader")

    def __init__(self, destination: Destination, *, requires_tls: bool) -> None:
        self._destination = destination
        self._seen = bytearray()
        self._released = 0
        self.reader: HelloReader | RequestHead | None = HelloReader() if requires_tls else None
        self.passed = False

    @property
    def holding(self) -> bool:
        return self.reader is not None or len(self._seen) > self._released

    @property
    def is_tls(self) -> bool:
        return self._seen.startswith(_TLS_STARTS)

    def feed(self, data: bytes) -> bytes:
        """Returns the bytes that may now be sent on."""
        self._seen += data
        if self.reader is None:
            if self._seen in _TLS_FIRST_BYTES:
                return b""
            self._recognise(data)
            if self.reader is None:
                # An unfinished line goes on too: another protocol may be waiting for an answer to
                # it, and an HTTP server cannot act before the rest.
                return self._release()
            data = bytes(self._seen)
        self._read(self.reader, data)
        return self._release() if self.passed else b""

    def _release(self) -> bytes:
        start, self._released = self._released, len(self._seen)
        return bytes(self._seen[start:])

    def _recognise(self, data: bytes) -> None:
        seen = self._seen
        if seen.startswith(_TLS_STARTS):
            self.reader = HelloReader()
        elif len(seen) > 1024 and len(seen) <= MAX_HEAD_BYTES and b"\n" not in data:
            pass  # nothing can have changed, and rereading each time would be quadratic
        elif _REQUEST_LINE.match(seen) and not seen.startswith(_HTTP2_PREFACE):
            self.reader = RequestHead()
        elif _UNFINISHED_LINE.fullmatch(seen):
            if len(seen) > MAX_HEAD_BYTES:
                if _REQUEST_START.match(seen):
                    raise BadOpening(Reason.HEAD_TOO_LARGE)
                self.passed = True
        elif _BARE_REQUEST_LINE.match(seen):
            raise BadOpening(Reason.BAD_REQUEST)
        else:
            self.passed = True

    def _read(self, reader: HelloReader | RequestHead, data: bytes) -> None:
        try:
            reader.feed(data)
        except NotClientHello:
            raise BadOpening(Reason.TLS_REQUIRED) from None
        except Malformed as problem:
            raise BadOpening(problem.reason) from None
        if reader.done:
            if not self._names_the_host(reader):
                raise BadOpening(Reason.NAME_MISMATCH)
            self.passed = True

    def _names_the_host(self, reader: HelloReader | RequestHead) -> bool:
        host = self._destination.host
        try:
            if isinstance(reader, RequestHead):
                name = reader.own.get(b"host")
                if not (reader.target.startswith((b"/", b"*")) or _is_aimed_at(host, reader)):
                    return False
            else:
                name = reader.server_name
            if name is None:
                return self._destination.address is not None
            return name == host.encode() or Destination.parse(name.decode("ascii"), 1).host == host
        except InvalidDestination, UnicodeDecodeError:
            return False


def _is_aimed_at(host: str, request: RequestHead) -> bool:
    target = request.target.decode("ascii")
    url = Url.parse(f"http://{target}" if request.method == b"CONNECT" else target)
    return url.destination.host == host and not (url.userinfo or "\\" in target)
