"""A search result, before and after its page is read."""

import asyncio
from dataclasses import dataclass

from gateway.pages.job import Page
from gateway.providers.shapes import Hit
from gateway.search.filters import Filters
from gateway.search.inquiry import Inquiry
from gateway.search.pages import Outcome, PageWish, read_pages


@dataclass(eq=False)
class Result:
    hit: Hit
    in_date_range: bool = False
    """The provider applied the range, so it holds even if no date is known."""
    crawled: bool = False
    """It is from the built-in index."""
    outcome: Outcome | None = None
    """None until the page is read."""

    @property
    def page(self) -> Page | None:
        return self.outcome if isinstance(self.outcome, Page) else None

    @property
    def published(self) -> str | None:
        return self.hit.published or (self.page.document.published if self.page else None)

    @property
    def text(self) -> str:
        return self.page.document.text if self.page else self.hit.snippet

    @property
    def private(self) -> bool:
        return self.hit.private or bool(self.page and self.page.private)


async def open_results(inquiry: Inquiry, results: list[Result], wish: PageWish) -> None:
    unread = [result for result in results if result.outcome is None]
    if wish.freshness.max_age_seconds is None and any(result.crawled for result in unread):
        wish = wish._replace(freshness=wish.freshness._replace(stale_on_failure=True))
    outcomes = await read_pages(inquiry, [result.hit.url for result in unread], wish)
    for result, outcome in zip(unread, outcomes, strict=True):
        result.outcome = outcome


def needs_its_page(result: Result, filters: Filters) -> bool:
    return filters.by_text or _lacks_date(result, filters)


async def passing(inquiry: Inquiry, filters: Filters, results: list[Result]) -> list[Result]:
    """Those that pass the filters which need the page, once it has been opened."""
    if filters.by_text:
        if not all(result.page for result in results):
            path = "/includeText" if filters.include_text else "/excludeText"
            inquiry.warn("APPROXIMATED_FIELD", path, "Unread pages were judged by their snippets.")
        results = await asyncio.to_thread(_with_the_words, filters, results)
    kept = [result for result in results if filters.admit_date(result.published)]
    if any(_lacks_date(result, filters) for result in kept):
        path = "/startPublishedDate" if filters.after else "/endPublishedDate"
        inquiry.warn("APPROXIMATED_FIELD", path, "Results with no known date were kept.")
    return kept


def _lacks_date(result: Result, filters: Filters) -> bool:
    return filters.by_date and not (result.published or result.in_date_range)


def _with_the_words(filters: Filters, results: list[Result]) -> list[Result]:
    return [each for each in results if filters.admit_text(f"{each.hit.title}\n{each.text}")]
