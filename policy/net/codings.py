"""Content codings, undone with a bound on the output. A cut stream is an error, not a page."""

import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Protocol

import brotli

ACCEPT_ENCODING = "gzip, br, zstd"
_MAX_LAYERS = 3
_MAX_MEMBERS = 100


class TooLarge(Exception):
    pass


class Undecodable(Exception):
    pass


class _Inflater(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


def _inflate_members(new: Callable[[], _Inflater], data: bytes, limit: int) -> bytes:
    """gzip and zstd streams may be several members, one after another."""
    output = b""
    for _ in range(_MAX_MEMBERS):
        inflater = new()
        output += inflater.decompress(data, limit + 1 - len(output))
        if len(output) > limit:
            raise TooLarge
        if not inflater.eof:
            raise Undecodable("the compressed body is cut short")
        data = inflater.unused_data.strip(b"\0\r\n") and inflater.unused_data
        if not data:
            return output
    raise Undecodable("the compressed body has too many parts")


def _inflate_brotli(data: bytes, limit: int) -> bytes:
    inflater = brotli.Decompressor()
    output: bytes = inflater.process(data, output_buffer_limit=limit + 1)
    if len(output) > limit:
        raise TooLarge
    if not inflater.is_finished():
        raise Undecodable("the compressed body is cut short")
    return output


_inflate_zlib = partial(_inflate_members, partial(zlib.decompressobj, zlib.MAX_WBITS | 32))
_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _inflate_zlib,
    "x-gzip": _inflate_zlib,
    "deflate": _inflate_zlib,
    "br": _inflate_brotli,
    "zstd": partial(_inflate_members, zstd.ZstdDecompressor),
}


def codings_in(header: str) -> list[str]:
    """Like browsers, ignore labels that are no coding: servers send "none" and "utf-8"."""
    return [name for part in header.lower().split(",") if (name := part.strip()) in _DECODERS]


def decode(body: bytes, codings: list[str], limit: int) -> bytes:
    if len(codings) > _MAX_LAYERS:
        raise Undecodable("the body is compressed too many times")
    for coding in reversed(codings):
        try:
            body = _DECODERS[coding](body, limit)
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise Undecodable(f"the body is not valid {coding}") from error
    return body
