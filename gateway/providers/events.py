"""Reads server-sent events, as the HTML standard defines them, from bytes cut anywhere."""

import codecs
import re

_LINE_END = re.compile(rb"\r\n|\r|\n")


class EventReader:
    def __init__(self) -> None:
        self._unended = bytearray()
        self._data: list[bytes] = []
        self._after_return = False
        self._on_first_line = True

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        *ended, rest = _LINE_END.split(chunk)
        events = []
        for end in ended:
            line, self._unended = bytes(self._unended) + end, bytearray()
            if self._on_first_line:
                line, self._on_first_line = line.removeprefix(codecs.BOM_UTF8), False
            name, _, value = line.partition(b":")
            if name == b"data":
                self._data.append(value.removeprefix(b" "))
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data = []
        self._unended += rest
        return events
