"""Copies this process's chain to stdout, for a log shipper.

It follows the journal's files from a thread, so a slow reader neither holds up a request nor loses
a record.
"""

import os
import select
import threading
from pathlib import Path

import structlog

from gateway.audit.segments import MAX_LINE_BYTES, Segment
from gateway.files import exists

log = structlog.get_logger()

_STDOUT = 1
_POLL_SECONDS = 0.1
_LAST_SECONDS = 5


class Shipper:
    def __init__(self, folder: Path, chain: str) -> None:
        self._segment = Segment.at(folder, chain, 1)
        self._position, self._next_seq = 0, 1
        self._failing = False
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run, name="audit-stdout", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        self._thread.join(_LAST_SECONDS)

    def _run(self) -> None:
        while not self._ending.wait(_POLL_SECONDS):
            self._try()
        self._try()

    def _try(self) -> None:
        try:
            self._catch_up()
        except OSError as error:
            if not self._failing:
                log.error("audit records cannot go to stdout; they wait", problem=error.strerror)
            self._failing = True
        else:
            self._failing = False

    def _catch_up(self) -> None:
        while True:
            with self._segment.path.open("rb") as file:
                file.seek(self._position)
                data = file.read(MAX_LINE_BYTES)
            following = Segment.at(self._segment.path.parent, self._segment.chain, self._next_seq)
            if lines := data[: data.rfind(b"\n") + 1]:
                self._write(lines)
            elif following != self._segment and exists(following.path):
                self._segment, self._position = following, 0
            else:
                return

    def _write(self, lines: bytes) -> None:
        """In whole lines, and no more than a pipe takes at once, so workers' lines never mix."""
        start = 0
        while start < len(lines):
            fitting = lines.rfind(b"\n", start, start + select.PIPE_BUF) + 1
            select.select([], [_STDOUT], [])
            size = os.write(_STDOUT, lines[start : fitting or lines.index(b"\n", start) + 1])
            self._position += size
            self._next_seq += lines.count(b"\n", start, start + size)
            start += size
