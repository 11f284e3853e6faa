"""Querit. The status that counts may be in the body."""

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply, Searcher
from gateway.providers.services.asking import all_or_none, applied, closed_range, given, shortened
from gateway.providers.services.countries import COUNTRY_NAMES
from gateway.providers.services.reading import at, results_in
from gateway.providers.shapes import Found, Hit, Query

_COUNTRIES = {
    "AR", "AU", "BR", "CA", "CO", "DE", "ES", "FR", "GB", "ID", "IN", "JP", "KR", "MX", "NG", "PH",
    "US",
}  # fmt: skip
_MAX_HOSTS = 20


class Querit(Searcher):
    endpoint = "https://api.querit.ai"
    key_variable = "QUERIT_API_KEY"

    def failure(self, reply: Reply) -> ProviderError | None:
        code = at(reply.json, "error_code")
        if reply.status == 200 and code is not None:
            reply = reply._replace(status=int(code))
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        country = COUNTRY_NAMES[query.country] if query.country in _COUNTRIES else None
        filters = given(
            sites=given(
                include=all_or_none(query.include_hosts, _MAX_HOSTS),
                exclude=list(query.exclude_hosts[:_MAX_HOSTS]),
            ),
            timeRange=given(date=closed_range(query)),
            geo=country and {"countries": {"include": [country]}},
        )
        body = given(
            query=shortened(query.text, 1000), count=min(query.wanted, 20), filters=filters
        )
        reply = await link.post("/v1/search", body)
        if "error_code" not in reply and "results" not in reply:
            raise ProviderError(Fault.MALFORMED)
        hits = [
            Hit(
                item["url"],
                item.get("title", ""),
                item.get("snippet", ""),
                item.get("page_time") or item.get("page_age"),
            )
            for item in results_in((reply.get("results") or {}).get("result") or [])
        ]
        return Found(hits, applied=applied(after=query.after, before=query.before, country=country))
