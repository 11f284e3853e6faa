"""Google's results through SerpAPI, which takes its key in the URL."""

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply, Searcher
from gateway.providers.services.asking import (
    applied,
    category_terms,
    closed_range,
    ending_in,
    minus_site_terms,
    site_terms,
    with_terms,
)
from gateway.providers.services.countries import COUNTRY_NAMES
from gateway.providers.services.reading import at, hits_in
from gateway.providers.shapes import Found, Query

_PAGE_SIZE = 10
_DATE_RANGE = "cdr:1,cd_min:{0.month}/{0.day}/{0.year},cd_max:{1.month}/{1.day}/{1.year}"


class SerpApi(Searcher):
    endpoint = "https://serpapi.com"
    key_variable = "SERPAPI_API_KEY"
    key_parameter = "api_key"

    def base_url(self, role: str) -> str:
        return ending_in(super().base_url(role), "/search", "/search.json")

    def failure(self, reply: Reply) -> ProviderError | None:
        # An `error` says nothing by itself: a search that finds nothing has one.
        if reply.status == 429 and "run out of searches" in str(at(reply.json, "error")):
            return ProviderError(Fault.QUOTA)
        if at(reply.json, "search_metadata", "status") == "Error":
            return super().failure(reply) or ProviderError(Fault.UNAVAILABLE, "the search failed")
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        sites = site_terms(query.include_hosts) or minus_site_terms(query.exclude_hosts)
        # A code that Google does not know, such as EU, would have the search rejected.
        country = query.country if query.country in COUNTRY_NAMES else None
        parameters = {
            "engine": "google",
            "q": with_terms(
                query.text, f"{category_terms(query)} {sites}", characters=2000, words=32
            ),
            "start": page * _PAGE_SIZE,
            "gl": country and country.lower(),
            "tbs": closed_range(query, _DATE_RANGE),
            "safe": "active" if query.safe else None,
        }
        reply = await link.get("", parameters)
        if reply["search_metadata"]["status"] != "Success":
            raise ProviderError(Fault.MALFORMED)
        return Found(
            hits_in(reply.get("organic_results", []), url="link", published="date"),
            more=bool(at(reply, "serpapi_pagination", "next")),
            applied=applied(
                after=query.after, before=query.before, country=country, safe=query.safe
            ),
        )
