"""What is made of a page once it is read: highlights, a summary and subpages."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

import orjson

from gateway.accounts.money import Cost, Prices
from gateway.pages.job import Page
from gateway.ranking.passages import Passage, excerpt
from gateway.ranking.words import words_in
from gateway.search import prompts
from gateway.search.errors import Unserved
from gateway.search.highlights import HighlightWish, highlights_of
from gateway.search.inquiry import Inquiry
from gateway.search.models import (
    KEPT_PRIVATE,
    Task,
    llm_takes_private_pages,
    write,
    write_structured,
)
from gateway.search.pages import PageWish, read_pages
from gateway.search.routing import deadline
from gateway.search.schemas import Schema
from gateway.tasks import side_by_side
from policy import InvalidDestination, Url

_NOT_PAGES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".svg",
    ".webp",
    ".zip",
    ".gz",
    ".mp3",
    ".mp4",
    ".exe",
)


class SummaryWish(NamedTuple):
    query: str | None
    schema: Schema | None


class ContentWish(NamedTuple):
    page: PageWish
    text: bool = False
    highlights: HighlightWish | None = None
    summary: SummaryWish | None = None
    subpages: int = 0
    subpage_targets: tuple[str, ...] = ()
    path: str = ""
    """Where the options are in the request."""

    @property
    def needs_pages(self) -> bool:
        return bool(
            self.text
            or self.highlights
            or self.summary
            or self.subpages
            or self.page.options.extras
        )

    @property
    def reading(self) -> PageWish:
        """Highlights and summaries come from the whole text, however little of it is wanted."""
        if not (self.highlights or self.summary or self.subpages):
            return self.page
        options = self.page.options
        length = None if self.highlights or self.summary else options.max_characters
        extras = options.extras or bool(self.subpages)
        return self.page._replace(options=options._replace(max_characters=length, extras=extras))

    @property
    def priced_as_text(self) -> bool:
        """A page that is read is never free."""
        return self.text or not (self.highlights or self.summary)

    def at_most(self, prices: Prices, pages: int) -> tuple[Cost, Cost]:
        """The cost of the text, which a provider may give, and of the rest."""
        pages *= 1 + self.subpages
        rest = prices.contents(0, pages * bool(self.highlights), pages * bool(self.summary))
        return prices.contents(pages * self.priced_as_text), rest


@dataclass
class Reading:
    page: Page
    highlights: list[Passage] | None = None
    summary: str | None = None
    subpages: list[Reading] = field(default_factory=list)


async def make_readings(inquiry: Inquiry, pages: list[Page], wish: ContentWish) -> list[Reading]:
    """Adds what they cost to the inquiry. Raises `Unserved` if no summary at all can be had."""
    readings = [*map(Reading, pages)]
    if wish.subpages:
        await side_by_side(_add_subpages(inquiry, reading, wish) for reading in readings)
    every = [each for reading in readings for each in (reading, *reading.subpages)]
    if wish.highlights:
        await side_by_side(_highlight(inquiry, each, wish) for each in every)
    if wish.summary:
        ends = deadline(inquiry.settings.search.answer_timeout_seconds)
        failures = await side_by_side(_summarise(inquiry, each, wish, ends) for each in every)
        if failures and all(failures) and failures[0]:
            raise failures[0]
    cost = inquiry.desk.till.prices.contents(
        sum(each.page.provider not in inquiry.on_own_key for each in every) * wish.priced_as_text,
        sum(bool(each.highlights) for each in every),
        sum(each.summary is not None for each in every),
    )
    inquiry.cost = inquiry.cost.plus(cost)
    return readings


async def _highlight(inquiry: Inquiry, reading: Reading, wish: ContentWish) -> None:
    if wish.highlights:
        is_html = wish.page.options.html_tags
        reading.highlights = await highlights_of(
            inquiry, reading.page, wish.highlights, is_html=is_html
        )


async def _summarise(
    inquiry: Inquiry, reading: Reading, wish: ContentWish, ends: float
) -> Unserved | None:
    page, path = reading.page, f"{wish.path}/summary"
    query, schema = wish.summary or (None, None)
    if page.private and not await llm_takes_private_pages(inquiry):
        inquiry.warn("PARTIAL_RESULTS", path, f"Some pages have no summary: {KEPT_PRIVATE}.")
        return None
    room, text = inquiry.settings.llm.context_characters, page.document.text
    text = await asyncio.to_thread(excerpt, text, query or "", room)
    task = Task(
        "fast", prompts.SUMMARISE, prompts.with_page(page.document.title, text, query), page.private
    )
    try:
        async with asyncio.timeout_at(ends):
            if schema:
                reading.summary = orjson.dumps(
                    await write_structured(inquiry, task, schema)
                ).decode()
            else:
                written = await write(inquiry, task)
                reading.summary = written.text.strip()
                if written.cut:
                    inquiry.warn("PARTIAL_RESULTS", path, "A summary was cut at llm.max_tokens.")
    except (Unserved, TimeoutError) as error:
        failure = error if isinstance(error, Unserved) else Unserved("The model was too slow.")
        inquiry.warn("PARTIAL_RESULTS", path, f"Some pages have no summary. {failure}")
        return failure
    return None


async def _add_subpages(inquiry: Inquiry, reading: Reading, wish: ContentWish) -> None:
    urls = _links_to_follow(reading.page, wish.subpage_targets)[: wish.subpages]
    outcomes = await read_pages(inquiry, urls, wish._replace(subpages=0).reading)
    reading.subpages = [Reading(each) for each in outcomes if isinstance(each, Page)]
    if len(reading.subpages) < len(urls):
        inquiry.warn("PARTIAL_RESULTS", f"{wish.path}/subpages", "Some subpages could not be read.")


def _links_to_follow(page: Page, targets: tuple[str, ...]) -> list[str]:
    """On the page's own site. With targets, those whose text or path names most of them."""
    site = Url.parse(page.url).destination.host.removeprefix("www.")
    wanted = [" ".join(words_in(target)) for target in targets]
    matches: dict[str, int] = {}
    for link, anchor in page.document.links:
        try:
            url = Url.parse(link)
        except InvalidDestination:
            continue
        if f".{url.destination.host}".endswith(f".{site}") and not link.lower().endswith(
            _NOT_PAGES
        ):
            subdomain = url.destination.host.removesuffix(site)
            words = (
                " ".join(words_in(f"{anchor} {subdomain} {unquote(url.target)}")) if wanted else ""
            )
            count = sum(f" {target}" in f" {words}" for target in wanted)
            if (count or not wanted) and str(url) not in (page.url, page.id):
                matches[str(url)] = max(count, matches.get(str(url), 0))
    return sorted(matches, key=lambda url: -matches[url])
