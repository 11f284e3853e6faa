"""`/search`, of every type, with or without an `outputSchema`; and `/findSimilar`."""

import asyncio

import orjson

from gateway.exa.listing import Lister
from gateway.exa.replies import DONE, Send, closing_fields, delta
from gateway.exa.requests import Json, SearchRequest, SimilarRequest
from gateway.exa.wishes import filters_of, query_of, schema_of
from gateway.providers.shapes import Question
from gateway.search.answers import write_from
from gateway.search.citations import Ground, ground
from gateway.search.errors import BadRequest, NoSources, Unserved
from gateway.search.finder import find
from gateway.search.inquiry import Inquiry
from gateway.search.models import require_llm
from gateway.search.pages import PageWish
from gateway.search.research import Research
from gateway.search.results import Result, open_results
from gateway.search.schemas import Schema
from gateway.search.similar import find_similar
from gateway.settings.services import Role

_KINDS = {"lite": "lite", "deep-lite": "deep", "deep": "deep", "deep-reasoning": "deep"}
_QUICK_TYPES = ("lite", "instant", "fast")
_NOT_FOR_LITE = {
    "additional_queries": True,
    "output_schema": True,
    "system_prompt": True,
    "include_text": True,
    "exclude_text": True,
    "context": True,
    "contents": {"summary", "context", "extras", "subpages", "max_age_hours", "livecrawl"},
}
_MAX_OUTPUT_SOURCES = 10


def price_kind(asked: SearchRequest) -> str:
    return _KINDS.get(asked.type or "", "auto")


def search_role(asked: SearchRequest) -> Role:
    return "research" if price_kind(asked) == "deep" else "search"


async def search(inquiry: Inquiry, asked: SearchRequest, send: Send | None) -> Json:
    role, filters = search_role(asked), filters_of(asked)
    _check(inquiry, asked)
    schema = schema_of(asked.output_schema, "outputSchema")
    query = query_of(asked, asked.query)._replace(
        objective=asked.objective, quick=asked.type in _QUICK_TYPES
    )
    lister = Lister(inquiry, asked, price_kind(asked), role, asked.query)
    send = send if asked.stream and asked.output_schema is not None else None
    async with lister.billed():
        if role == "research":
            research = Research(inquiry, query, filters, lister.page_wish)
            sources = await research.run(
                asked.additional_queries or (), one_round=asked.type == "deep-lite"
            )
        else:
            sources = await find(
                inquiry, query, filters, lister.page_wish, opening=lister.opens_pages
            )
        reply = await lister.listed(sources[: query.wanted])
        if asked.output_schema is not None:
            sources = sources if role == "research" else sources[:_MAX_OUTPUT_SOURCES]
            reply |= await _output(inquiry, asked, sources, schema, send)
    reply |= {"resolvedSearchType": asked.type or "auto", **closing_fields(inquiry)}
    if send:
        await _end_stream(inquiry, reply, send)
    return reply


async def similar(inquiry: Inquiry, asked: SimilarRequest, send: Send | None) -> Json:
    lister, filters = Lister(inquiry, asked, "similar", "search"), filters_of(asked)
    async with lister.billed():
        results = await find_similar(
            inquiry,
            asked.url,
            query_of(asked, ""),
            filters,
            lister.page_wish,
            other_sites=bool(asked.exclude_source_domain),
        )
        reply = await lister.listed(results)
    return reply | closing_fields(inquiry)


def _check(inquiry: Inquiry, asked: SearchRequest) -> None:
    if asked.type == "lite":
        given = asked.model_dump(include=_NOT_FOR_LITE, exclude_none=True, by_alias=True)  # type: ignore[arg-type]
        if names := [*(f"contents.{name}" for name in given.pop("contents", ())), *given]:
            problem = f'type "lite" does not take {", ".join(names)}. Use "auto".'
            raise BadRequest(problem, "INVALID_REQUEST_BODY")
    if search_role(asked) == "research":
        require_llm(inquiry, f'type "{asked.type}"')
        if (asked.num_results or 0) > (most := inquiry.settings.research.max_sources):
            inquiry.warn("PARTIAL_RESULTS", "/numResults", f"research.max_sources is {most}.")
    elif asked.additional_queries:
        inquiry.warn("IGNORED_FIELD", "/additionalQueries", "Only the deep types use this field.")
    if asked.output_schema is not None:
        require_llm(inquiry, "outputSchema")
    elif asked.system_prompt:
        inquiry.warn("IGNORED_FIELD", "/systemPrompt", "It is used only with outputSchema.")


async def _output(
    inquiry: Inquiry,
    asked: SearchRequest,
    sources: list[Result],
    schema: Schema | None,
    send: Send | None,
) -> Json:
    limits = inquiry.settings.search

    async def send_text(text: str) -> None:
        if send:
            await send({"type": "text-delta", "delta": text, **delta(text)})

    await open_results(inquiry, sources, PageWish(within_seconds=limits.page_timeout_seconds))
    described = None if schema else str((asked.output_schema or {}).get("description") or "")
    question = Question(
        asked.query, system_prompt="\n\n".join(filter(None, (asked.system_prompt, described)))
    )
    try:
        async with asyncio.timeout(limits.answer_timeout_seconds):
            written = await write_from(inquiry, question, sources, schema, send and send_text)
    except NoSources as error:
        inquiry.warn("PARTIAL_RESULTS", "/outputSchema", f"There is no output. {error}")
        return {}
    except TimeoutError:
        raise Unserved("The model passed search.answer_timeout_seconds.") from None
    if schema:
        await send_text(orjson.dumps(written.content).decode())
    if written.cited:
        grounds = [
            Ground("content", [written.sources[number - 1] for number in written.cited], "medium")
        ]
    else:
        grounds = await asyncio.to_thread(ground, written.content, written.sources)
    grounding = [
        {"field": field, "citations": [*map(_citation, holding)], "confidence": confidence}
        for field, holding, confidence in grounds
    ]
    numbered = [*map(_citation, written.sources)]
    return {"output": {"content": written.content, "grounding": grounding, "sources": numbered}}


def _citation(source: Result) -> Json:
    return {"url": source.hit.url, "title": source.hit.title}


async def _end_stream(inquiry: Inquiry, reply: Json, send: Send) -> None:
    output = reply.get("output") or {"grounding": [], "sources": []}
    citations = [{"id": each["url"], **each} for each in output["sources"]]
    await send({"type": "grounding", "grounding": output["grounding"], "citations": citations})
    listing: Json = {name: reply[name] for name in ("results", "warnings") if name in reply}
    await send({"type": "results", **listing})
    rest = {name: value for name, value in reply.items() if name not in listing}
    await send({"type": "done", **rest, "searchTime": inquiry.milliseconds})
    await send(DONE)
