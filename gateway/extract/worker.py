"""The process that parses. Hostile bytes can hang or crash it, and nothing else.

Each message is two lengths, a JSON object, and raw bytes. Replies are never unpickled.
"""

import os
import resource
import signal
import struct
import sys

import orjson

from gateway.extract.document import Source, Unreadable

LENGTHS = struct.Struct("!II")


def frame(facts: object, body: bytes = b"") -> bytes:
    head = orjson.dumps(facts)
    return LENGTHS.pack(len(head), len(body)) + head + body


def main(max_memory_bytes: int, max_seconds: int) -> None:
    from gateway.extract.convert import to_document  # the parent imports this module for `frame`

    os.nice(10)  # the proxy comes first
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while lengths := requests.read(LENGTHS.size):
        head_size, body_size = LENGTHS.unpack(lengths)
        facts = orjson.loads(requests.read(head_size))
        source = Source(requests.read(body_size), **facts)
        signal.alarm(max_seconds)  # the parent's own timer dies with the parent
        try:
            reply = frame(to_document(source)._asdict())
        except Unreadable as error:
            reply = frame({"error": str(error)})
        signal.alarm(0)
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
