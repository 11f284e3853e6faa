"""Messages to and from a worker: two lengths, some JSON, and raw bytes. Nothing is unpickled."""

import struct

import orjson

LENGTHS = struct.Struct("!II")


def frame(facts: object, body: bytes = b"") -> bytes:
    head = orjson.dumps(facts)
    return LENGTHS.pack(len(head), len(body)) + head + body
