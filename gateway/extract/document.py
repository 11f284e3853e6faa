"""What goes into extraction, and what comes out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Verbosity = Literal["compact", "standard", "full"]
Section = Literal["header", "navigation", "banner", "body", "sidebar", "footer", "metadata"]


class Source(NamedTuple):
    body: bytes
    url: str
    content_type: str = ""


class Options(NamedTuple):
    max_characters: int | None = None
    verbosity: Verbosity = "compact"
    include_sections: tuple[str, ...] = ()
    exclude_sections: tuple[str, ...] = ()
    html_tags: bool = False
    """Light HTML in place of Markdown."""
    extras: bool = False
    """Collect links, images and code blocks."""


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
    image: str | None = None
    favicon: str | None = None
    kind: Literal["page", "embedded", "rendered", "shell", "blocked"] = "page"
    """`embedded` text came from the page's data. A `shell` needs its scripts run to show any."""
    links: Sequence[tuple[str, str]] = ()
    images: Sequence[tuple[str, str]] = ()
    """Each is a URL and its text."""
    code_blocks: Sequence[tuple[str, str]] = ()
    """Each is the code and its language."""
    noindex: bool = False
    """It asks not to be in a search index."""


class Unreadable(Exception):
    """The bytes give no document. The message says why."""
