"""Exa, as one provider among others. Forwarding a request to it unchanged is another matter."""

import math
from collections.abc import Sequence

import orjson

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Answerer, Extractor, Reply, Searcher
from gateway.providers.services.asking import all_or_none, applied, given
from gateway.providers.services.reading import Item, answer_from, at, joined, pages_in, results_in
from gateway.providers.shapes import Answer, Depth, Extracted, Found, Hit, Query, Question
from gateway.times import stamp

_CATEGORIES = ("company", "people", "publication", "news", "personal site", "financial report")
_UNDATED_CATEGORIES = ("company", "people")
_REQUEST_TAGS = ("CONTENT_FILTER_ERROR", "FEATURE_DISABLED", "PROHIBITED_CONTENT")
_MODELS: dict[Depth, str] = {
    "fast": "exa-fast",
    "default": "exa",
    "pro": "exa-pro",
    "research": "exa-research",
}
_MAX_HOSTS = 1200
_MAX_URL_CHARACTERS = 2048
_MAX_AGE_HOURS = 720


class Exa(Searcher, Extractor, Answerer):
    endpoint = "https://api.exa.ai"
    key_variable = "EXA_API_KEY"
    auth_header = "x-api-key"
    batch_size = 100

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status == 403 and at(reply.json, "tag") in _REQUEST_TAGS:
            return ProviderError(Fault.REJECTED, "status 403")
        return super().failure(reply)

    async def search(self, link: Link, query: Query, page: int) -> Found:
        # Exa rejects these filters beside these categories.
        if query.category in _UNDATED_CATEGORIES:
            query = query._replace(after=None, before=None)
        if query.category == "people":
            query = query._replace(exclude_hosts=())
        body = given(
            query=query.text,
            type="fast" if query.quick else "auto",
            numResults=min(query.wanted, 100),
            includeDomains=all_or_none(query.include_hosts, _MAX_HOSTS),
            excludeDomains=list(query.exclude_hosts[:_MAX_HOSTS]),
            startPublishedDate=query.after and stamp(query.after),
            endPublishedDate=query.before and stamp(query.before),
            userLocation=query.country,
            category=query.category,
            moderation=query.safe or None,
            objective=query.objective and query.objective[:4096],
            contents={"highlights": {"maxCharacters": 1000}, "filterEmptyResults": False},
        )
        reply = await link.post("/search", body)
        return Found(
            [_hit(item) for item in results_in(reply["results"])],
            applied=applied(
                after=query.after,
                before=query.before,
                country=query.country,
                category=query.category in _CATEGORIES,
                safe=query.safe,
                objective=query.objective,
            ),
        )

    async def contents(
        self, link: Link, urls: Sequence[str], max_age_seconds: float
    ) -> list[Extracted]:
        # One that is too long would have the whole batch rejected.
        if not (urls := [url for url in urls if len(url) <= _MAX_URL_CHARACTERS]):
            return []
        body = given(urls=urls, text=True)
        if math.isfinite(max_age_seconds):
            body["maxAgeHours"] = min(int(max_age_seconds // 3600), _MAX_AGE_HOURS)
        reply = await link.post("/contents", body)
        return [
            Extracted(
                url,
                item["text"],
                item.get("title", ""),
                item["url"],
                item.get("publishedDate"),
                item.get("author"),
            )
            for url, item in pages_in(reply["results"], urls, "id")
            if item.get("text")
        ]

    async def answer(self, link: Link, question: Question) -> Answer:
        body = given(
            query=question.text,
            model=_MODELS[question.depth],
            systemPrompt=question.system_prompt,
            outputSchema=question.schema,
            userLocation=question.country,
        )
        reply = await link.post("/answer", body)
        text = reply["answer"]
        if question.schema is not None and not isinstance(text, str):
            text = orjson.dumps(text).decode()
        return answer_from(text, map(_hit, results_in(reply.get("citations") or [])))


def _hit(item: Item) -> Hit:
    return Hit(
        item["url"],
        item.get("title", ""),
        joined(item.get("highlights")),
        item.get("publishedDate"),
        item.get("author"),
        item.get("image"),
    )
