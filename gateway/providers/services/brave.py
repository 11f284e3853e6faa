"""Brave Search: the web, news and images."""

from typing import Any

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply, Searcher
from gateway.providers.services.asking import (
    applied,
    category_terms,
    closed_range,
    site_terms,
    with_terms,
)
from gateway.providers.services.reading import at, results_in, seconds_in
from gateway.providers.shapes import Found, Hit, Query

# A full page costs no more than a short one.
_PAGE_SIZES = {"web": 20, "news": 50, "images": 200}
_LAST_PAGE = 9
_COUNTRIES = {
    "AR", "AT", "AU", "BE", "BR", "CA", "CH", "CL", "CN", "DE", "DK", "ES", "FI", "FR", "GB", "HK",
    "ID", "IN", "IT", "JP", "KR", "MX", "MY", "NL", "NO", "NZ", "PH", "PL", "PT", "RU", "SA", "SE",
    "TR", "TW", "US", "ZA",
}  # fmt: skip


class Brave(Searcher):
    endpoint = "https://api.search.brave.com"
    key_variable = "BRAVE_API_KEY"
    auth_header = "X-Subscription-Token"

    def failure(self, reply: Reply) -> ProviderError | None:
        match at(reply.json, "error", "code"):
            case "SUBSCRIPTION_TOKEN_INVALID":
                return ProviderError(Fault.BAD_KEY)
            case "QUOTA_LIMITED":
                return ProviderError(Fault.QUOTA)
            case "RATE_LIMITED":
                # The first of two waits is for the limit by the second.
                wait = seconds_in(reply.headers.get("X-RateLimit-Reset"))
                return ProviderError(Fault.RATE_LIMITED, retry_after=wait)
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        index = query.category if query.category in ("news", "images") else "web"
        country = query.country if query.country in _COUNTRIES else None
        hint = category_terms(query) if index == "web" else ""
        parameters = {
            "q": with_terms(
                query.text, f"{hint} {site_terms(query.include_hosts)}", characters=400, words=50
            ),
            "count": _PAGE_SIZES[index],
            "country": country,
            "safesearch": "strict" if query.safe else None,
        }
        if index == "images":
            query = query._replace(after=None, before=None)
        else:
            parameters |= {"offset": page, "freshness": closed_range(query)}
        if index == "web":
            parameters |= {"text_decorations": "false", "result_filter": "web"}
        reply = await link.get(f"/res/v1/{index}/search", parameters)
        hits = [
            Hit(
                item["url"],
                item.get("title", ""),
                item.get("description", ""),
                item.get("page_age") or item.get("age"),
                image=at(item, "properties", "url"),
            )
            for item in results_in(_web_results(reply) if index == "web" else reply["results"])
        ]
        is_last = page >= _LAST_PAGE or at(reply, "query", "more_results_available") is False
        return Found(
            hits,
            more=index != "images" and bool(hits) and not is_last,
            applied=applied(
                after=query.after,
                before=query.before,
                country=country,
                category=index != "web",
                safe=query.safe,
            ),
        )


def _web_results(reply: Any) -> Any:
    found_nothing = reply["type"] == "search" and reply.get("web") is None
    return [] if found_nothing else reply["web"]["results"]
