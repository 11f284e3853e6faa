"""One caller's wish for one page, and the page."""

import asyncio
import re
import string
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from gateway.cache.copies import Copy, is_public
from gateway.cache.freshness import Freshness
from gateway.cache.pages import Place
from gateway.extract.document import Document, Options
from policy import Url
from policy.net.identity import Caller
from policy.net.passage import Trace

_TICK_SECONDS = 0.01
# People and Exa's own examples leave the scheme off.
_BARE_HOST = re.compile(r"\s*(?:[\w-]+\.)+[^\W\d_][\w-]+(?::\d+)?(?:[/?#]|\s*$)")


Fence = Callable[[Url], None]
"""Called before each hop of a fetch. It raises `PageError` to go no further."""


def with_scheme(text: str) -> str:
    return f"https://{text.strip()}" if _BARE_HOST.match(text) else text


class Job:
    def __init__(
        self,
        text: str,
        url: Url,
        caller: Caller,
        options: Options,
        freshness: Freshness,
        fence: Fence | None,
    ) -> None:
        self.text, self.url, self.caller = text, url, caller
        self.options, self.freshness, self.fence = options, freshness, fence
        fragment, whole = text.strip().partition("#")[2], str(url)
        self.fragment = fragment and quote(fragment, string.punctuation, errors="replace")
        self.place = Place(whole, f"{whole}#{self.fragment}" if fragment else whole)

    @cached_property
    def ends(self) -> float | None:
        """The caller's own deadline, which covers the wait for a turn but not the cache."""
        hurry = self.freshness.timeout_seconds
        return asyncio.get_running_loop().time() + hurry if hurry else None

    @property
    def is_out_of_time(self) -> bool:
        return (
            self.ends is not None and asyncio.get_running_loop().time() > self.ends - _TICK_SECONDS
        )


class Page(NamedTuple):
    id: str
    url: str
    """Where the redirects ended."""
    document: Document
    fetched: float
    traces: tuple[Trace, ...]
    cached: bool = False
    stale: bool = False
    """It stands in for a fetch that failed."""
    provider: str | None = None
    """The hosted extractor that read it, if we did not."""

    @staticmethod
    def of(copy: Copy, document: Document, *, cached: bool) -> Page:
        return Page(copy.url, copy.final_url, document, copy.fetched, copy.traces, cached)

    @property
    def private(self) -> bool:
        return not is_public(self.traces)
