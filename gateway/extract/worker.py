"""The process that parses. Hostile bytes may hang, crash or take it over, and reach no more."""

import gc
import os
import resource
import signal
import sys

import orjson

from gateway.extract.confine import confine
from gateway.extract.document import Options, Source, Unreadable
from gateway.extract.frames import LENGTHS, frame

# Calls between Python functions use no C stack, so this is safe; a page's depth is bounded too.
_RECURSION_LIMIT = 25_000


def main(max_memory_bytes: int, max_seconds: int) -> None:
    os.setpgrp()  # so that Ctrl-C lets the pages under way finish
    os.nice(10)  # the proxy comes first
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    sys.setrecursionlimit(_RECURSION_LIMIT)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not write into the replies
    replies.write(frame({"unconfined": confine()}))

    from gateway.extract.convert import to_document  # after `confine`: it may start threads

    gc.freeze()
    gc.set_threshold(50_000)  # a page makes many objects and no cycles
    replies.flush()  # the parent waits for this, so that start-up counts against no page
    while lengths := requests.read(LENGTHS.size):
        head_size, body_size = LENGTHS.unpack(lengths)
        url, content_type, options = orjson.loads(requests.read(head_size))
        source = Source(requests.read(body_size), url, content_type)
        signal.alarm(max_seconds)  # the parent's own timer dies with the parent
        try:
            reply = frame(to_document(source, Options(*options))._asdict())
        except Unreadable as error:
            reply = frame({"error": str(error)})
        signal.alarm(0)
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
