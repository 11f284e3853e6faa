"""What is asked of a provider, and what comes back, whichever one it is."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

Depth = Literal["fast", "default", "pro", "research"]

MAX_QUERY_CHARACTERS, MAX_RESULTS = 20_000, 100


class Query(NamedTuple):
    """A provider applies what it can. Domains and dates are checked again afterwards."""

    text: str
    wanted: int = 10
    include_hosts: Sequence[str] = ()
    exclude_hosts: Sequence[str] = ()
    """Bare names, each of which stands for its subdomains too."""
    after: datetime | None = None
    before: datetime | None = None
    country: str | None = None
    """ISO 3166-1, two capitals."""
    category: str | None = None
    """One of Exa's, such as `news`, or `images`, or any hint."""
    safe: bool = False
    objective: str | None = None
    quick: bool = False
    """Speed matters more than depth."""


class Hit(NamedTuple):
    url: str
    title: str = ""
    snippet: str = ""
    published: str | None = None
    author: str | None = None
    image: str | None = None
    private: bool = False
    """Its words came from a private address."""


class Found(NamedTuple):
    """One page of results."""

    hits: Sequence[Hit]
    more: bool = False
    """Whether the next page may be worth asking for."""
    failed_engines: Sequence[str] = ()
    silent_engines: Sequence[str] = ()
    """Those that neither failed nor gave a result."""
    applied: frozenset[str] = frozenset()
    """The fields of the query that the provider honoured, of those that we cannot check:
    `after`, `before`, `country`, `category`, `safe` and `objective`."""


class Extracted(NamedTuple):
    """A page that a hosted extractor read. One that it could not read is left out."""

    asked_for: str
    text: str
    title: str = ""
    final_url: str | None = None
    published: str | None = None
    author: str | None = None


class Question(NamedTuple):
    text: str
    depth: Depth = "default"
    system_prompt: str | None = None
    schema: dict[str, Any] | None = None
    country: str | None = None


class Answer(NamedTuple):
    text: str
    """JSON, perhaps in a code fence, if the question had a schema."""
    citations: Sequence[Hit]
    suggestions_html: str | None = None
    """Google's terms ask that this be shown beside a grounded answer."""
