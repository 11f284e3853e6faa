"""What goes into extraction, and what comes out."""

from typing import NamedTuple


class Source(NamedTuple):
    body: bytes
    url: str
    content_type: str = ""


class Document(NamedTuple):
    title: str
    text: str
    author: str | None = None
    published: str | None = None
    """ISO 8601 in UTC, such as `2023-11-16T01:36:32.000Z`."""
    language: str | None = None
    truncated: bool = False
    """Conversion stopped before the end."""
    hidden_characters: int = 0
    """How much text was left out because a reader could not see it."""


class Unreadable(Exception):
    """The bytes give no document. The message says why."""
