"""Seltz, by its REST route. Its results have no titles."""

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply, Searcher
from gateway.providers.services.asking import all_or_none, applied, day_of, given
from gateway.providers.services.reading import at, joined, listed, results_in
from gateway.providers.shapes import Found, Hit, Query

_SCOPES = {
    "news": "news",
    "people": "people",
    "company": "companies",
    "financial report": "financial-reports",
}
_MAX_HOSTS = 100


class Seltz(Searcher):
    endpoint = "https://api.seltz.ai"
    key_variable = "SELTZ_API_KEY"
    auth_header = "x-api-key"

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status == 404:
            return ProviderError(Fault.REJECTED, "status 404; the key may not cover this category")
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        scope = _SCOPES.get(query.category or "")
        body = given(
            query=query.text,
            max_results=min(query.wanted, 20),
            include_domains=all_or_none(query.include_hosts, _MAX_HOSTS),
            exclude_domains=list(query.exclude_hosts[:_MAX_HOSTS]),
            from_date=day_of(query.after),
            to_date=day_of(query.before),
            scope=scope,
            tier="base" if query.quick else "pro",
            fields={"snippets": True},
        )
        reply = await link.post("/v1/search", body)
        # Its JSON leaves out whatever is empty.
        if reply != {} and not reply.keys() & {"documents", "request_id"}:
            raise ProviderError(Fault.MALFORMED)
        hits = [
            Hit(
                item["url"],
                snippet=joined([at(snippet, "text") for snippet in listed(item.get("snippets"))]),
                published=item.get("published_date"),
            )
            for item in results_in(reply.get("documents") or [])
        ]
        return Found(hits, applied=applied(after=query.after, before=query.before, category=scope))
