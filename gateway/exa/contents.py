"""`/contents`."""

from collections import Counter

from gateway.exa.replies import Send, closing_fields, context_of, error_fields, page_fields
from gateway.exa.requests import ContentsRequest, Json
from gateway.exa.wishes import contents_of
from gateway.pages.errors import PageError
from gateway.pages.job import Page
from gateway.search.allowance import Allowance
from gateway.search.billing import billed
from gateway.search.contents import make_readings
from gateway.search.inquiry import Inquiry
from gateway.search.pages import Outcome, read_pages


async def contents(inquiry: Inquiry, asked: ContentsRequest, send: Send | None) -> Json:
    urls = asked.urls or asked.ids or []
    if len(distinct := [*dict.fromkeys(urls)]) < len(urls):
        inquiry.allowance = Allowance(max(Counter(urls).values()))
    wish = contents_of(inquiry, asked, len(urls))
    text, rest = wish.at_most(inquiry.desk.till.prices, len(distinct))
    async with billed(inquiry, {"contents": text}, rest):
        outcomes = dict(
            zip(distinct, await read_pages(inquiry, distinct, wish.reading), strict=True)
        )
        pages = {url: page for url, page in outcomes.items() if isinstance(page, Page)}
        readings = dict(
            zip(pages, await make_readings(inquiry, [*pages.values()], wish), strict=True)
        )
    results = [page_fields(readings[url], asked) for url in urls if url in readings]
    inquiry.facts |= {
        "pages": len(results),
        "failed": len(urls) - len(results),
        "hidden_characters": sum(
            (each.document if isinstance(each, Page) else each).hidden_characters
            for each in outcomes.values()
        ),
    }
    reply = {"results": results, "statuses": [status_of(url, outcomes[url]) for url in urls]}
    context = (
        {"context": context_of(results, asked.context.max_characters)} if asked.context else {}
    )
    return reply | context | closing_fields(inquiry)


def status_of(asked_for: str, outcome: Outcome) -> Json:
    if isinstance(outcome, PageError):
        return {"id": asked_for, "status": "error", "error": error_fields(outcome)}
    source = "cached" if outcome.cached else "crawled"
    return {"id": asked_for, "status": "success", "source": source}
