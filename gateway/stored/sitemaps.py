"""The pages that a site lists in its sitemaps. They are hints, so a bad one is passed by."""

import html
import re
from collections.abc import AsyncGenerator
from itertools import islice

from gateway.pages.errors import PageError
from gateway.stored.report import Limit, Report
from gateway.stored.robots import Robots
from gateway.stored.scope import Scope
from gateway.stored.visitor import Moved, Visitor, urls_among
from policy import Url
from policy.net import codings

_MAX_SITEMAPS = 50
_MAX_BYTES, _MAX_URLS = 50 * 1024 * 1024, 50_000  # the protocol's own bounds
_TOO_LARGE = "CONTENT_TOO_LARGE"
_GZIP = b"\x1f\x8b"
# Patterns, and no XML parser: they expand no entity, and read a file that is not well formed.
_INDEX = re.compile(r"<(?:\w{1,20}:)?sitemapindex[\s>]")
_LOCATION = re.compile(r"<(?:\w{1,20}:)?loc>\s*+(?:<!\[CDATA\[\s*+([^\s<\]]++)|([^\s<]++))")


class Sitemaps:
    def __init__(self, visitor: Visitor, scope: Scope, robots: Robots, report: Report) -> None:
        self._visitor, self._scope, self._robots = visitor, scope, robots
        self._report = report

    async def pages(self) -> AsyncGenerator[Url]:
        folder = self._scope.folder
        named = ["sitemap.xml", *self._robots.sitemaps, "/sitemap.xml"]
        due = list(dict.fromkeys(urls_among(named, folder)))
        for count, sitemap in enumerate(due):  # it grows as indexes are read
            if count == _MAX_SITEMAPS:
                self._report.cut_short.add(Limit.SITEMAPS)
                return
            text = await self._text(sitemap)
            listed = urls_among(_locations(text), sitemap)
            if _INDEX.search(text):
                seen = {*due}
                due += islice((u for u in dict.fromkeys(listed) if u not in seen), _MAX_SITEMAPS)
            else:
                for url in listed:
                    yield url

    async def _text(self, url: Url) -> str:
        if self._is_disallowed(url):
            return ""
        try:
            response = await self._visitor.download(url, self._fence, _MAX_BYTES)
            body = response.body if response.status == 200 else b""
            if body.startswith(_GZIP):
                body = codings.decode(body, ["gzip"], _MAX_BYTES)
        except (PageError, codings.TooLarge, codings.Undecodable) as error:
            if isinstance(error, codings.TooLarge) or getattr(error, "tag", None) == _TOO_LARGE:
                self._report.fail(str(url), _TOO_LARGE, f"A sitemap may have {_MAX_BYTES} bytes.")
            return ""
        return body.decode("utf-8-sig", "replace")

    def _is_disallowed(self, url: Url) -> bool:
        return url.origin == self._scope.folder.origin and not self._robots.allows(url)

    def _fence(self, hop: Url) -> None:
        if self._is_disallowed(hop):
            raise Moved(hop)


def _locations(text: str) -> list[str]:
    if text.startswith(("http://", "https://")):
        return text.split(maxsplit=_MAX_URLS)[:_MAX_URLS]
    found = islice(_LOCATION.finditer(text), _MAX_URLS)
    return [each[1] or html.unescape(each[2]) for each in found]
