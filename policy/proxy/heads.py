"""Reading HTTP/1 request and response heads, strictly, through llhttp. No I/O."""

import re
from functools import lru_cache

import httptools

from policy import Reason

MAX_HEAD_BYTES = 65_536
_BLANK_LINE = b"\r\n\r\n"
_Parser = httptools.HttpRequestParser | httptools.HttpResponseParser

# RFC 9110 section 7.6.1, and the fields that we rebuild ourselves.
NOT_FORWARDED = frozenset(
    {
        b"connection",
        b"content-length",
        b"host",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authentication-info",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"transfer-encoding",
        b"upgrade",
        b"x-egressgate-reason",  # so that no origin can pass its reply off as our refusal
    }
)


class Malformed(Exception):
    def __init__(self, problem: str, reason: Reason = Reason.BAD_REQUEST) -> None:
        super().__init__(problem)
        self.reason = reason


class Delimited:
    """Feeds llhttp up to the end of a head or chunked body, and no further.

    Both end with a blank line, so the parser is stopped at each and asked if it is done. It never
    sees the next message, which lets that wait for its own decision.
    """

    __slots__ = ("_last_bytes", "_parser", "done", "size")

    _PARSER: type[_Parser] = httptools.HttpRequestParser
    _RESUMES = re.compile(rb"[^\r\n]")

    def __init__(self) -> None:
        self._parser = self._PARSER(self)
        self.done = False
        self.size = 0
        """Bytes fed that count against `MAX_HEAD_BYTES`."""
        self._last_bytes = b""

    def feed(self, data: bytes) -> bytes:
        """Returns what follows the end, once `done`."""
        start = 0
        while start < len(data) and not self.done:
            end = self._next_stop(data, start)
            self.size += end - start
            try:
                self._parser.feed_data(data[start:end])
            except httptools.HttpParserUpgrade:
                pass
            except httptools.HttpParserError as error:
                raise Malformed(str(error)) from None
            if self.size > MAX_HEAD_BYTES:
                raise Malformed(f"a head may have {MAX_HEAD_BYTES} bytes", Reason.HEAD_TOO_LARGE)
            start = end
        if self.done:
            self._finish()
            del self._parser  # it refers back to us
            return data[start:]
        self._last_bytes = (self._last_bytes + data[-3:])[-3:]
        return b""

    def _next_stop(self, data: bytes, start: int) -> int:
        if self._last_bytes and start < 3:
            return start + 1  # a blank line may have begun in the previous read
        if start and data.endswith(_BLANK_LINE, 0, start):
            # That one was not the end, so pass over those that cannot be either.
            resumption = self._RESUMES.search(data, start - 1)
            start = resumption.start() + 3 if resumption else len(data) + 3
        found = data.find(_BLANK_LINE, start - 3 if start > 3 else 0)
        return len(data) if found < 0 else found + 4

    def _finish(self) -> None:
        pass


class Head(Delimited):
    __slots__ = (
        "_lines",
        "_text",
        "chunked",
        "content_length",
        "keep_alive",
        "options",
        "own",
        "version",
    )

    def __init__(self) -> None:
        super().__init__()
        self._text = b""
        """The first line's target, or its phrase."""
        self._lines: list[bytes] = []
        self.own: dict[bytes, bytes] = {}
        """The fields in `NOT_FORWARDED`, by lower-case name, with repeats joined by commas."""

    def on_header(self, name: bytes, value: bytes) -> None:
        lowered = name.lower()
        if lowered not in NOT_FORWARDED:
            self._lines.append(b"".join((name, b": ", value.rstrip(), b"\r\n")))
        elif lowered in self.own:
            self.own[lowered] += b"," + value.strip()
        else:
            self.own[lowered] = value.strip()

    def on_headers_complete(self) -> None:
        self.done = True

    def _finish(self) -> None:
        own, version = self.own, self._parser.get_http_version()
        if version not in ("1.1", "1.0"):
            raise Malformed("only HTTP/1.1 and HTTP/1.0 are spoken here")
        coding = own.get(b"transfer-encoding")
        if coding is not None and (coding.lower() != b"chunked" or version != "1.1"):
            raise Malformed("the only transfer coding is chunked, in HTTP/1.1")
        self.version, self.chunked = version, coding is not None
        # llhttp has refused a second length, a malformed one, and one beside a coding.
        digits = own.get(b"content-length")
        self.content_length = None if digits is None else int(digits.lstrip(b"0") or b"0")
        named = own.get(b"connection")
        options = self.options = named.lower().replace(b",", b" ").split() if named else []
        self.keep_alive = b"close" not in options if version == "1.1" else b"keep-alive" in options

    @property
    def upgrades_to_websocket(self) -> bool:
        return b"upgrade" in self.options and self.own.get(b"upgrade", b"").lower() == b"websocket"

    def forwarded_fields(self) -> bytes:
        if NOT_FORWARDED.issuperset(self.options):
            return b"".join(self._lines)
        hop_by_hop = frozenset(self.options)
        return b"".join(
            [line for line in self._lines if line.partition(b":")[0].lower() not in hop_by_hop]
        )


class RequestHead(Head):
    __slots__ = ("method", "target")

    _parser: httptools.HttpRequestParser

    def on_url(self, part: bytes) -> None:
        self._text += part

    def _finish(self) -> None:
        Head._finish(self)
        self.method, self.target = self._parser.get_method(), self._text

    @property
    def has_body(self) -> bool:
        return self.chunked or bool(self.content_length)


@lru_cache(maxsize=4096)
def whole_connect(text: str) -> RequestHead | None:
    """The head, if this read is just that. A client sends the same for each tunnel to a host.

    It takes a copy, as Latin-1: a kept read would split the heap's room for the next buffer.
    """
    head = RequestHead()
    return head if not head.feed(text.encode("latin-1")) and head.done else None


class ResponseHead(Head):
    __slots__ = ("phrase", "status")

    _parser: httptools.HttpResponseParser

    _PARSER = httptools.HttpResponseParser

    def on_status(self, part: bytes) -> None:
        self._text += part

    def _finish(self) -> None:
        Head._finish(self)
        self.status = self._parser.get_status_code()
        if self.status < 100:
            raise Malformed("the status is below 100")
        self.phrase = self._text.translate(None, _CONTROL_BYTES)


_CONTROL_BYTES = bytes([*range(32), 127])
