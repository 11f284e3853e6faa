"""Message bodies in transit: finding where each ends, and framing it afresh. No I/O."""

import re
from typing import Protocol

from policy.proxy.heads import NOT_FORWARDED, Delimited

CHUNKED_FIELD = b"Transfer-Encoding: chunked\r\n"
_CHUNKED_REQUEST = b"POST / HTTP/1.1\r\n" + CHUNKED_FIELD + b"\r\n"
_LAST_CHUNK = b"0\r\n"


class Body(Protocol):
    done: bool

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        """Returns the bytes to send on, and any that follow the body's end."""

    def at_eof(self) -> bytes | None:
        """The last bytes to send, or None if the body is cut short."""


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


class Sized:
    __slots__ = ("_left", "done")

    def __init__(self, length: int) -> None:
        self._left = length
        self.done = not length

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        left = self._left
        if len(data) < left:
            self._left -= len(data)
            return data, b""
        self._left, self.done = 0, True
        return data[:left], data[left:]

    def at_eof(self) -> None:
        return None


class Chunked(Delimited):
    """Chunk sizes and extensions are never passed on as they came."""

    __slots__ = ("_pieces", "_rechunk", "_trailers")

    _RESUMES = re.compile(rb"\n0")  # the last chunk

    def __init__(self, *, rechunk: bool) -> None:
        super().__init__()
        self._rechunk = rechunk
        self._pieces: list[bytes] = []
        self._trailers = b""
        # llhttp has no way in but through a head.
        self._parser.feed_data(_CHUNKED_REQUEST)

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self.size = 0

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() not in NOT_FORWARDED:
            self._trailers += b"%b: %b\r\n" % (name, value.rstrip(b" \t"))

    def on_message_complete(self) -> None:
        self.done = True

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        rest = self.feed(data)
        content = b"".join(self._pieces)
        self._pieces.clear()
        if not self._rechunk:
            return content, rest
        ending = _LAST_CHUNK + self._trailers + b"\r\n" if self.done else b""
        return _chunk(content) + ending, rest

    def at_eof(self) -> None:
        return None


class UntilClose:
    """Sent on in chunks where possible, so that the client can tell an end from a failure."""

    __slots__ = ("_rechunk", "done")

    def __init__(self, *, rechunk: bool) -> None:
        self._rechunk = rechunk
        self.done = False

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        return _chunk(data) if self._rechunk else data, b""

    def at_eof(self) -> bytes:
        self.done = True
        return _LAST_CHUNK + b"\r\n" if self._rechunk else b""
