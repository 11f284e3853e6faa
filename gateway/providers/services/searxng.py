"""SearXNG. It takes orders from the text of a query, and reports most failures as successes."""

from typing import Any

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply, Searcher
from gateway.providers.services.asking import (
    applied,
    category_terms,
    ending_in,
    site_terms,
    with_terms,
)
from gateway.providers.services.countries import LOCALES
from gateway.providers.services.reading import at, listed, results_in
from gateway.providers.shapes import Found, Hit, Query

# These would pick an engine, redirect to another site, set the language or set the timeout.
_ORDER_MARKS = ("!", ":", "<")
_ANSWERER_WORDS = frozenset({"avg", "max", "min", "prod", "random", "range", "sum"})
_STRICT = 2

_JSON_IS_OFF = "status 403; add json to search.formats in SearXNG's settings.yml"
_LIMITER_IS_ON = "status 429; set server.limiter to false in SearXNG's settings.yml"


class Searxng(Searcher):
    endpoint = "http://searxng:8080"
    key_variable = "SEARXNG_API_KEY"
    auth_header = "X-Searxng-Key"

    @property
    def needs_key(self) -> bool:
        return False

    def base_url(self, role: str) -> str:
        return ending_in(super().base_url(role), "/search")

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status == 403 and reply.json is None:
            return ProviderError(Fault.UNAVAILABLE, _JSON_IS_OFF)
        if reply.status == 429:
            return ProviderError(Fault.RATE_LIMITED, _LIMITER_IS_ON)
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        engines = self.settings.engines
        sites = site_terms(query.include_hosts, "|" if set(engines) == {"yandex"} else "OR")
        terms = f"{category_terms(query)} {sites}"
        # No `categories`, which adds engines, and no `time_range`, which silently drops some.
        parameters = {
            "q": _disarmed(with_terms(query.text, terms, characters=400, words=40)),
            "format": "json",
            "engines": ",".join(engines),
            "language": LOCALES.get(query.country or ""),
            "pageno": page + 1,
            "safesearch": _STRICT if query.safe else None,
        }
        found = self._found_in(await link.get("", parameters))
        return found._replace(applied=applied(safe=query.safe and "yandex" not in engines))

    def _found_in(self, reply: Any) -> Found:
        engines, results = self.settings.engines, results_in(reply["results"])
        unresponsive = [entry[0] for entry in listed(reply.get("unresponsive_engines"))]
        failed = [engine for engine in engines if engine in unresponsive]
        hits = [
            Hit(
                item["url"],
                item.get("title", ""),
                item.get("content", ""),
                item.get("publishedDate"),
            )
            for item in results
            if any(engine in engines for engine in listed(item.get("engines")))
        ]
        if hits:
            heard = {
                *failed,
                *(str(each) for item in results for each in listed(item.get("engines"))),
            }
            silent = [engine for engine in engines if engine not in heard]
            return Found(hits, more=True, failed_engines=failed, silent_engines=silent)
        if set(failed) == set(engines):
            raise ProviderError(Fault.UNAVAILABLE, f"every engine failed: {', '.join(failed)}")
        # When it knows none of the names, it asks its default engines and says nothing of it.
        if (results or unresponsive) and not failed:
            remedy = f"check that it has {', '.join(engines)}, and does not lock categories"
            raise ProviderError(Fault.UNAVAILABLE, f"it asked other engines; {remedy}")
        answerers = [str(at(answer, "engine")) for answer in listed(reply.get("answers"))]
        if any(name.startswith("answerer") for name in answerers):
            raise ProviderError(Fault.REJECTED, "it answered by itself, and asked no engine")
        return Found([], failed_engines=failed, silent_engines=sorted({*engines} - {*failed}))


def _disarmed(text: str) -> str:
    words = [f'"{word}"' if word.startswith(_ORDER_MARKS) else word for word in text.split()]
    if words and words[0] in _ANSWERER_WORDS:
        words[0] = words[0].capitalize()  # answerers mind the case, and engines do not
    return " ".join(words)
