"""Tavily, with a key or in its keyless mode."""

from collections.abc import Sequence

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Extractor, Reply, Searcher
from gateway.providers.services.asking import all_or_none, applied, day_of, given, shortened
from gateway.providers.services.countries import COUNTRY_NAMES
from gateway.providers.services.reading import at, hits_in, pages_in, seconds_in
from gateway.providers.shapes import Extracted, Found, Query

_SPENT_STATUSES = (432, 433)
_LONGEST_RATE_WINDOW_SECONDS = 3600


class Tavily(Searcher, Extractor):
    endpoint = "https://api.tavily.com"
    key_variable = "TAVILY_API_KEY"
    batch_size = 20

    @property
    def needs_key(self) -> bool:
        return not self.settings.keyless

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status in _SPENT_STATUSES:
            return ProviderError(Fault.QUOTA, f"status {reply.status}")
        if wait := seconds_in(at(reply.json, "error", "retry_after_seconds")):
            fault = Fault.QUOTA if wait > _LONGEST_RATE_WINDOW_SECONDS else Fault.RATE_LIMITED
            return ProviderError(fault, "the limit of keyless use", retry_after=wait)
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        # It takes a country neither for news nor for a fast search.
        is_news = query.category == "news"
        country = None if is_news else COUNTRY_NAMES.get(query.country or "")
        body = given(
            query=shortened(query.text, 400),
            max_results=min(query.wanted, 20),
            search_depth="fast" if query.quick and not country else "basic",
            topic="news" if is_news else "general",
            include_domains=all_or_none(query.include_hosts, 300),
            exclude_domains=list(query.exclude_hosts[:150]),
            # Its range leaves out the two days that it names.
            start_date=day_of(query.after, -1),
            end_date=day_of(query.before, +1),
            country=country,
            include_published_date=True,
        )
        reply = await link.post("/search", body, headers=self._access_mode)
        return Found(
            hits_in(reply["results"], snippet="content", published="published_date"),
            applied=applied(
                after=query.after, before=query.before, country=country, category=is_news
            ),
        )

    async def contents(
        self, link: Link, urls: Sequence[str], max_age_seconds: float
    ) -> list[Extracted]:
        body = {"urls": list(urls), "format": "markdown"}
        reply = await link.post("/extract", body, headers=self._access_mode)
        return [
            Extracted(url, item["raw_content"], item.get("title", ""), item["url"])
            for url, item in pages_in(reply["results"], urls)
            if item.get("raw_content")
        ]

    @property
    def _access_mode(self) -> dict[str, str]:
        return {"X-Tavily-Access-Mode": "keyless"} if self.settings.keyless else {}
