"""The filters that we enforce ourselves, whatever a provider made of them."""

import itertools
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from gateway.ranking.words import is_unspaced, without_links, words_in
from policy import Url

_SCHEME = re.compile(r"^https?://", re.IGNORECASE)
_TRACKING = re.compile(r"(?:utm_\w+|gclid|fbclid|msclkid|yclid)=")


class Site(NamedTuple):
    host: str
    path: str
    """With no final slash."""
    subdomains_only: bool = False

    @staticmethod
    def parse(text: str) -> Site:
        """`example.com`, `*.example.com` or `example.com/docs`, with or without a scheme."""
        text = _SCHEME.sub("", text.strip())
        url = Url.parse(f"https://{text.removeprefix('*').removeprefix('.')}")
        path = url.target.partition("?")[0].removesuffix("*").rstrip("/")
        return Site(url.destination.host, path, text.startswith("*."))


class Sites:
    def __init__(self, sites: Iterable[Site] = ()) -> None:
        self._by_host: dict[str, list[Site]] = {}
        for site in sites:
            self._by_host.setdefault(site.host, []).append(site)

    @property
    def hosts(self) -> list[str]:
        return list(self._by_host)

    @property
    def whole_hosts(self) -> list[str]:
        """Those of which every page, on every subdomain, matches."""
        return [host for host, sites in self._by_host.items() if Site(host, "") in sites]

    def plus(self, more: Iterable[Site]) -> Sites:
        return Sites(itertools.chain(*self._by_host.values(), more))

    def __bool__(self) -> bool:
        return bool(self._by_host)

    def __contains__(self, url: Url) -> bool:
        labels, path = url.destination.host.split("."), f"{url.target.partition('?')[0]}/"
        return any(
            path.startswith(f"{site.path}/") and (start > 0 or not site.subdomains_only)
            for start in range(len(labels))
            for site in self._by_host.get(".".join(labels[start:]), ())
        )


class Filters(NamedTuple):
    include: Sites = Sites()
    exclude: Sites = Sites()
    after: datetime | None = None
    before: datetime | None = None
    include_text: Sequence[str] = ()
    exclude_text: Sequence[str] = ()
    except_urls: Sequence[str] = ()

    @property
    def by_date(self) -> bool:
        return bool(self.after or self.before)

    @property
    def by_text(self) -> bool:
        return bool(self.include_text or self.exclude_text)

    @property
    def may_drop_any(self) -> bool:
        return any(self)

    def admit_url(self, text: str) -> bool:
        if not (self.include or self.exclude):
            return True
        url = Url.parse(text)
        return (not self.include or url in self.include) and url not in self.exclude

    def admit_date(self, published: str | None) -> bool:
        if not published:
            return True
        moment = datetime.fromisoformat(published)
        return (self.after or moment) <= moment <= (self.before or moment)

    def admit_text(self, text: str) -> bool:
        """A string is in a page if each of its words is, or that word's plural, in any order."""
        text = without_links(text).casefold()
        present = {*words_in(text)}

        def holds(phrase: str) -> bool:
            return all(
                word in text if is_unspaced(word) else present & {word, f"{word}s", f"{word}es"}
                for word in words_in(phrase)
            )

        unwanted = (phrase for phrase in self.exclude_text if words_in(phrase))
        return all(map(holds, self.include_text)) and not any(map(holds, unwanted))


def identity_of(url: str) -> str:
    """The same for URLs that engines list apart but that are nearly always one page."""
    place, _, query = _SCHEME.sub("", url).removeprefix("www.").partition("?")
    kept = [pair for pair in query.split("&") if not _TRACKING.match(pair)]
    return f"{place.rstrip('/')}?{'&'.join(kept)}"
