"""TinyFish, which searches at one host and fetches at another."""

import math
from collections.abc import Sequence

from gateway.providers.link import Link
from gateway.providers.service import Extractor, Searcher
from gateway.providers.services.asking import all_or_none, applied, day_of, given, shortened
from gateway.providers.services.reading import hits_in, pages_in
from gateway.providers.shapes import Extracted, Found, Query

_PAPERS = "research_paper"
_DOMAIN_TYPES = {"news": "news", "publication": _PAPERS, "research paper": _PAPERS}
_LAST_PAGE = 10
_MAX_HOSTS = 20
_MAX_PAGE_MILLISECONDS = 110_000


class TinyFish(Searcher, Extractor):
    endpoint = "https://api.search.tinyfish.ai"
    key_variable = "TINYFISH_API_KEY"
    auth_header = "X-API-Key"
    batch_size = 10

    def base_url(self, role: str) -> str:
        """Any other endpoint serves both, at the paths that TinyFish's SDK would use."""
        product = "fetch" if role == "contents" else "search"
        if self.settings.endpoint in (None, self.endpoint):
            return f"https://api.{product}.tinyfish.ai"
        return f"{self.settings.endpoint}/v1/{product}"

    async def search(self, link: Link, query: Query, page: int) -> Found:
        domain_type = _DOMAIN_TYPES.get(query.category or "")
        if domain_type == _PAPERS:
            query = query._replace(after=None, before=None)  # papers are dated by the year
        purpose = shortened(query.objective or "", 2000)
        parameters = given(
            query=shortened(query.text, 2000),
            page=page,
            purpose=purpose,
            include_domains=",".join(all_or_none(query.include_hosts, _MAX_HOSTS)),
            exclude_domains=",".join(query.exclude_hosts[:_MAX_HOSTS]),
            after_date=day_of(query.after),
            before_date=day_of(query.before),
            location=query.country,
            domain_type=domain_type,
        )
        hits = hits_in((await link.get("", parameters))["results"], published="date")
        return Found(
            hits,
            more=bool(hits) and page < _LAST_PAGE,
            applied=applied(
                after=query.after,
                before=query.before,
                country=query.country,
                category=domain_type,
                objective=purpose,
            ),
        )

    async def contents(
        self, link: Link, urls: Sequence[str], max_age_seconds: float
    ) -> list[Extracted]:
        # It must give up on a slow page before we give up on the whole batch.
        milliseconds = math.ceil(self.settings.timeout_seconds * 1000 * 0.8)
        body = given(
            urls=list(urls),
            format="markdown",
            ttl=int(max_age_seconds) if math.isfinite(max_age_seconds) else None,
            per_url_timeout_ms=min(milliseconds, _MAX_PAGE_MILLISECONDS),
        )
        reply = await link.post("", body)
        return [
            Extracted(
                url,
                item["text"],
                item.get("title", ""),
                item.get("final_url") or item["url"],
                item.get("published_date"),
                item.get("author"),
            )
            for url, item in pages_in(reply["results"], urls)
            if item.get("text")
        ]
