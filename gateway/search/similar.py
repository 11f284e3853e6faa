"""Pages like a given one: a search for its key terms, or for a model's description of it."""

import asyncio

from gateway.extract.document import Options
from gateway.pages.errors import PageError
from gateway.pages.job import Page
from gateway.providers.shapes import MAX_RESULTS, Query
from gateway.ranking.words import key_terms
from gateway.search import prompts
from gateway.search.errors import FeatureDisabled, Unserved
from gateway.search.filters import Filters, Site
from gateway.search.finder import find
from gateway.search.inquiry import Inquiry
from gateway.search.models import (
    KEPT_PRIVATE,
    Task,
    has_ranker,
    llm_takes_private_pages,
    relevance,
    write,
)
from gateway.search.pages import PageWish, read_pages
from gateway.search.results import Result
from gateway.search.routing import usable_seats, why_no_llm
from policy import Url

_PAGE_CHARACTERS = 20_000
_LEAD_CHARACTERS = 1000
_DESCRIBED_CHARACTERS = 4000
_KEY_TERMS = 6
_SPARE_RESULTS = 10


async def find_similar(
    inquiry: Inquiry, url: str, query: Query, filters: Filters, wish: PageWish, *, other_sites: bool
) -> list[Result]:
    """Raises `PageError` if the page cannot be read."""
    seats = usable_seats(inquiry, "search")
    [page] = await read_pages(inquiry, [url], PageWish(Options(_PAGE_CHARACTERS), wish.freshness))
    if isinstance(page, PageError):
        raise page
    # Even a SearXNG on a private address passes a query on to public engines.
    if page.private and not inquiry.settings.llm.send_private_pages:
        if all(seat.profile for seat in seats):
            raise FeatureDisabled(
                f"The search would be made of the page's words, and {KEPT_PRIVATE}."
            )
        inquiry.pinned["search"] = next(seat.name for seat in seats if not seat.profile)
    filters = filters._replace(except_urls=(page.id, page.url))
    if other_sites:
        hosts = {
            Url.parse(each).destination.host.removeprefix("www.") for each in (page.id, page.url)
        }
        filters = filters._replace(exclude=filters.exclude.plus(Site(host, "") for host in hosts))
    wanted, words = query.wanted, await _words_for(inquiry, page)
    spare = _SPARE_RESULTS * has_ranker(inquiry)
    results = await find(
        inquiry, query._replace(text=words, wanted=min(wanted + spare, MAX_RESULTS)), filters, wish
    )
    lead = f"{page.document.title}\n{page.document.text[:_LEAD_CHARACTERS]}"
    texts = [f"{result.hit.title}\n{result.hit.snippet}" for result in results]
    private = page.private or any(result.hit.private for result in results)
    if scores := await relevance(inquiry, lead, texts, private=private, path="/url"):
        order = sorted(range(len(results)), key=lambda place: -scores[place])
        results = [results[place] for place in order]
    return results[:wanted]


async def _words_for(inquiry: Inquiry, page: Page) -> str:
    title, text = page.document.title, page.document.text
    if not why_no_llm(inquiry) and (not page.private or await llm_takes_private_pages(inquiry)):
        lead = text[: min(_DESCRIBED_CHARACTERS, inquiry.settings.llm.context_characters)]
        try:
            async with asyncio.timeout(inquiry.settings.search.timeout_seconds):
                task = Task("fast", prompts.DESCRIBE, prompts.with_page(title, lead), page.private)
                if words := prompts.as_search_words((await write(inquiry, task)).text):
                    return words
        except (Unserved, TimeoutError) as error:
            inquiry.warn(
                "APPROXIMATED_FIELD", "/url", f"The page's key terms were searched for. {error}"
            )
    if not (words := " ".join(key_terms(title, text, _KEY_TERMS))):
        raise PageError("CRAWL_EMPTY_CONTENT", "The page has no words to search for.")
    return words
