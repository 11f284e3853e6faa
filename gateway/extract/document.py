"""What goes into extraction, and what comes out."""

from typing import NamedTuple


class Source(NamedTuple):
    body: bytes
    url: str
    content_type: str = ""


class Document(NamedTuple):
    title: str
    text: str


class Unreadable(Exception):
    """The bytes give no document. The message says why."""
