"""Parallel: search, extract, and answers through its Responses API."""

import math
from collections.abc import Sequence

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Answerer, Extractor, Searcher
from gateway.providers.services.asking import (
    all_or_none,
    applied,
    day_of,
    given,
    instructions,
    shortened,
)
from gateway.providers.services.reading import (
    annotated_answer,
    joined,
    pages_in,
    results_in,
    unfinished,
)
from gateway.providers.shapes import Answer, Depth, Extracted, Found, Hit, Query, Question

_EFFORTS: dict[Depth, str] = {"fast": "low", "default": "medium", "pro": "high"}
_MAX_HOSTS = 200
_MIN_AGE_SECONDS = 600
_MAX_AGE_SECONDS = 2**31 - 1
_MAX_QUESTION_CHARACTERS = 20_000


class Parallel(Searcher, Extractor, Answerer):
    endpoint = "https://api.parallel.ai"
    key_variable = "PARALLEL_API_KEY"
    auth_header = "x-api-key"
    batch_size = 20

    async def search(self, link: Link, query: Query, page: int) -> Found:
        # Beside an include list it ignores an exclude list, yet counts it toward the limit.
        included = all_or_none(query.include_hosts, _MAX_HOSTS)
        sources = given(
            include_domains=included,
            exclude_domains=[] if included else list(query.exclude_hosts[:_MAX_HOSTS]),
            after_date=day_of(query.after),
        )
        body = {
            "search_queries": [shortened(query.text, 200)],
            "objective": shortened(f"{query.text} {query.objective or ''}", 5000),
            "mode": "fast" if query.quick else "advanced",
            "advanced_settings": given(
                max_results=min(query.wanted, 20),
                location=query.country and query.country.lower(),
                excerpt_settings={"max_chars_per_result": 1000},
                source_policy=sources,
            ),
        }
        reply = await link.post("/v1/search", body)
        hits = [
            Hit(
                item["url"],
                item.get("title", ""),
                joined(item.get("excerpts")),
                item.get("publish_date"),
            )
            for item in results_in(reply["results"])
        ]
        located = query.country and "location" not in str(reply.get("warnings")).lower()
        return Found(
            hits, applied=applied(after=query.after, country=located, objective=query.objective)
        )

    async def contents(
        self, link: Link, urls: Sequence[str], max_age_seconds: float
    ) -> list[Extracted]:
        settings: dict[str, object] = {"full_content": True}
        if math.isfinite(max_age_seconds):
            age = min(max(int(max_age_seconds), _MIN_AGE_SECONDS), _MAX_AGE_SECONDS)
            settings["fetch_policy"] = {"max_age_seconds": age, "disable_cache_fallback": True}
        reply = await link.post("/v1/extract", {"urls": list(urls), "advanced_settings": settings})
        return [
            Extracted(
                url,
                item["full_content"],
                item.get("title", ""),
                item["url"],
                item.get("publish_date"),
            )
            for url, item in pages_in(reply["results"], urls)
            if item.get("full_content")
        ]

    def can_answer(self, depth: Depth) -> bool:
        return depth in _EFFORTS

    async def answer(self, link: Link, question: Question) -> Answer:
        guidance = instructions(question, with_schema=False)
        if len(question.text) + len(guidance) > _MAX_QUESTION_CHARACTERS:
            raise ProviderError(Fault.REJECTED, "the question is too long")
        body = given(
            model="parallel",
            input=question.text,
            instructions=guidance,
            reasoning={"effort": _EFFORTS[question.depth]},
        )
        if question.schema is not None:
            body["text"] = {
                "format": {"type": "json_schema", "name": "answer", "schema": question.schema}
            }
        reply = await link.post("/v1/responses", body)
        if reply["status"] == "failed":
            raise ProviderError(Fault.UNAVAILABLE, "the answer failed")
        if reply["status"] != "completed":
            raise unfinished()
        messages = [item for item in reply["output"] if item["type"] == "message"]
        parts = [part for part in messages[-1]["content"] if part["type"] == "output_text"]
        return annotated_answer(parts)
