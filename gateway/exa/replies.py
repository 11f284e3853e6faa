"""The parts that replies are made of."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from functools import lru_cache

from gateway.accounts.money import as_dollars
from gateway.cache.editions import shortened
from gateway.exa.requests import ContentOptions, ExtrasOptions, Json
from gateway.extract.document import Document
from gateway.pages.errors import PageError
from gateway.pages.wire import describe
from gateway.search.contents import Reading
from gateway.search.inquiry import Inquiry
from gateway.search.results import Result
from gateway.search.routing import listed_reasons
from gateway.times import stamp

DONE = "[DONE]"

Send = Callable[[Json | str], Awaitable[None]]
"""Sends one event of a stream. The first begins the reply, so no HTTP error can follow it."""


def page_fields(reading: Reading, asked: ContentOptions) -> Json:
    page = reading.page
    document = shortened(page.document, asked.text.max_characters if asked.text else None)
    fields = {"id": page.id, "url": page.url, **describe(document)}
    if page.provider:
        fields["provider"] = page.provider
        del fields["hiddenCharacters"]
    else:
        fields |= {
            "crawlDate": _crawl_date(page.fetched),
            "cached": page.cached,
        }
    if page.stale:
        fields["stale"] = True
    if not asked.text:
        del fields["text"]
        fields.pop("truncated", None)
    if reading.highlights is not None:
        fields["highlights"] = [passage.text for passage in reading.highlights]
        fields["highlightScores"] = [round(passage.score, 4) for passage in reading.highlights]
    if reading.summary is not None:
        fields["summary"] = reading.summary
    if asked.subpages:
        options = asked.model_copy(update={"subpages": None})
        fields["subpages"] = [page_fields(each, options) for each in reading.subpages]
    if asked.extras:
        fields["extras"] = _extras(document, asked.extras)
    return fields


@lru_cache(maxsize=4096)
def _crawl_date(fetched: float) -> str:
    return stamp(datetime.fromtimestamp(fetched, UTC))


def hit_fields(result: Result) -> Json:
    """What a search knows of a page. The page itself fills in only what the engine left out."""
    hit, document = result.hit, result.page and result.page.document
    known = {
        "publishedDate": result.published,
        "image": hit.image or (document and document.image),
        "snippet": hit.snippet,
    }
    return {
        "id": hit.url,
        "url": hit.url,
        "title": hit.title,
        "author": hit.author or (document and document.author),
        **{name: value for name, value in known.items() if value},
    }


def error_fields(error: PageError) -> Json:
    return {
        "tag": error.tag,
        "httpStatusCode": error.status,
        "message": str(error),
        "reason": error.reason,
    }


def context_of(results: Iterable[Json], max_characters: int | None) -> str:
    """All the results as one text. They share its length evenly."""
    blocks = []
    for each in results:
        heading = f"Title: {each.get('title')}\nURL: {each.get('url')}"
        parts = heading, each.get("summary"), *each.get("highlights", ()), each.get("text")
        blocks.append("\n".join(filter(None, parts)))
    each_length = max_characters and max(max_characters // max(len(blocks), 1) - 2, 1)
    return "\n\n".join(block[:each_length] for block in blocks)[:max_characters]


def closing_fields(inquiry: Inquiry) -> Json:
    """The cost, who served the request's own role, and any warnings."""
    cost, role = inquiry.cost, inquiry.role
    dollars: Json = {"total": as_dollars(cost.total)}
    if cost.search:
        dollars["search"] = {"neural": as_dollars(cost.search)}
    parts = {"text": cost.text, "highlights": cost.highlights, "summary": cost.summary}
    if contents := {name: as_dollars(amount) for name, amount in parts.items() if amount}:
        dollars["contents"] = contents
    fields: Json = {"requestId": inquiry.caller.request_id, "costDollars": dollars}
    if role and (served := inquiry.served.get(role)):
        fields |= {"provider": served[0], "via": f"via {' and '.join(served)}"}
        if skipped := inquiry.skipped_in(role):
            fields["via"] += f", after {listed_reasons(skipped)}"
            fields["skipped"] = [{"provider": name, "reason": why} for name, why in skipped.items()]
            inquiry.warn("PROVIDER_FALLBACK", "", f"Served {fields['via']}.")
    if inquiry.warnings:
        fields["warnings"] = [notice._asdict() for notice in inquiry.warnings]
    return fields


def delta(text: str) -> Json:
    """Clients read a stream's text from here and nowhere else."""
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": None}
    return {"choices": [choice]}


def _extras(document: Document, wanted: ExtrasOptions) -> Json:
    found: Json = {
        "links": [url for url, _ in document.links],
        "richLinks": [{"url": url, "anchor": text} for url, text in document.links],
        "imageLinks": [url for url, _ in document.images],
        "richImageLinks": [{"url": url, "alt": text} for url, text in document.images],
        "codeBlocks": [{"text": code, "source": name} for code, name in document.code_blocks],
    }
    counts = wanted.model_dump(by_alias=True)
    return {name: items[: counts[name]] for name, items in found.items() if counts[name]}
