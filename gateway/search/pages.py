"""Reads pages by the `contents` role. What one provider cannot read goes to the next."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gateway.cache.editions import shortened
from gateway.cache.freshness import USUAL, Freshness
from gateway.extract.document import Document, Options
from gateway.pages.errors import PageError
from gateway.pages.job import Page, with_scheme
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.service import Extractor
from gateway.providers.shapes import Extracted
from gateway.providers.tidy import tidy_page
from gateway.search.handover import clear_for_handover
from gateway.search.inquiry import Inquiry
from gateway.search.routing import Seat, calling, deadline, in_turn, note_served, seats_of, share_of
from gateway.store.database import DatabaseError
from gateway.tasks import side_by_side

Outcome = Page | PageError

_GRACE_SECONDS = 0.05
_ALL_BARRED = "Every contents provider has asked us to wait."
_TOO_MUCH = "The pages are too large together, so some were cut. Ask for fewer, or for less text."


class PageWish(NamedTuple):
    options: Options = Options()
    freshness: Freshness = USUAL
    within_seconds: float | None = None
    """For all of the reading, parsing included."""


async def read_pages(inquiry: Inquiry, urls: Sequence[str], wish: PageWish) -> list[Outcome]:
    outcomes: dict[str, Outcome] = {}
    left = list(dict.fromkeys(urls))
    seconds = wish.within_seconds
    if any(seat.profile for seat in seats_of(inquiry, "contents")):
        seconds = (
            seconds or wish.freshness.timeout_seconds or inquiry.settings.search.timeout_seconds
        )
    ends = deadline(seconds) if seconds else None
    for seat, last in in_turn(inquiry, "contents") if left else ():
        if seat.profile and ends:
            read = await _read_hosted(inquiry, seat, left, wish, share_of(ends, last=last))
        else:
            share = ends and share_of(ends, last=last)
            read = await side_by_side(_read_native(inquiry, url, wish, share) for url in left)
        for url, outcome in zip(left, read, strict=True):
            # The site's own answer says more than a later provider's failure.
            if isinstance(outcome, Page) or outcome.refused or not _has_status(outcomes.get(url)):
                outcomes[url] = outcome
        left = [url for url, each in zip(left, read, strict=True) if _may_go_on(each)]
        if left and not last:
            why = f"could not read {len(left)} of {len(read)}"
            inquiry.skipped.setdefault(("contents", seat.name), why)
        if any(isinstance(each, Page) for each in read):
            note_served(inquiry, "contents", seat)
        if not left:
            break
    return [outcomes.get(url) or PageError("UPSTREAM_ERROR", _ALL_BARRED) for url in urls]


def _may_go_on(outcome: Outcome) -> bool:
    return isinstance(outcome, PageError) and not outcome.refused


def _has_status(outcome: Outcome | None) -> bool:
    return isinstance(outcome, PageError) and outcome.status is not None


async def _read_native(inquiry: Inquiry, url: str, wish: PageWish, ends: float | None) -> Outcome:
    caller, reader = replace(inquiry.caller, via="fetch"), inquiry.desk.reader
    try:
        if ends is None:
            return _kept(inquiry, await reader.read(url, caller, wish.options, wish.freshness))
        # The fetch ends first, by itself, which leaves a moment for a stale copy to stand in.
        left = min(max(ends - deadline(0), 0.001), wish.freshness.timeout_seconds or math.inf)
        hurried = wish.freshness._replace(timeout_seconds=left)
        async with asyncio.timeout_at(ends + _GRACE_SECONDS):
            return _kept(inquiry, await reader.read(url, caller, wish.options, hurried))
    except PageError as error:
        return error
    except TimeoutError:
        return PageError("CRAWL_LIVECRAWL_TIMEOUT", "The page was not read in time.")
    except DatabaseError:
        if ends is None:
            raise
        return PageError("SERVICE_OVERLOADED", "The page cache cannot be read.")


async def _read_hosted(
    inquiry: Inquiry, seat: Seat, urls: list[str], wish: PageWish, ends: float
) -> list[Outcome]:
    service = seat.profile and seat.profile.service
    assert isinstance(service, Extractor)  # noqa: S101
    if not wish.freshness.may_fetch:
        return [PageError("SOURCE_NOT_AVAILABLE", f"{seat.name} keeps no copies for us.")] * len(
            urls
        )
    cleared = await side_by_side(clear_for_handover(inquiry, with_scheme(url)) for url in urls)
    handed = list(
        dict.fromkeys(str(each.url) for each in cleared if not isinstance(each, PageError))
    )
    age = wish.freshness.max_age_seconds
    age = inquiry.settings.cache.fresh_hours * 3600 if age is None else age

    async def read_batch(batch: list[str]) -> dict[str, Outcome]:
        try:
            async with calling(inquiry, seat, ends, hurried=True):
                link = seat.link(inquiry, "contents")
                pages = [*map(tidy_page, await service.contents(link, batch, age))]
        except ProviderError as error:
            inquiry.skipped["contents", seat.name] = str(error)
            tag = "CRAWL_TIMEOUT" if error.fault is Fault.TIMEOUT else "UPSTREAM_ERROR"
            return dict.fromkeys(batch, PageError(tag, f"{seat.name}: {error}."))
        read = [page for page in pages if page.text]
        judged = await side_by_side(_as_page(inquiry, seat, page, wish.options) for page in read)
        return {page.asked_for: outcome for page, outcome in zip(read, judged, strict=True)}

    size = service.batch_size
    batches = (handed[number * size :][:size] for number in range(math.ceil(len(handed) / size)))
    found = {
        url: each
        for read in await side_by_side(map(read_batch, batches))
        for url, each in read.items()
    }
    unread = PageError("SOURCE_NOT_AVAILABLE", f"{seat.name} could not read the page.")
    return [
        each if isinstance(each, PageError) else found.get(str(each.url), unread)
        for each in cleared
    ]


async def _as_page(inquiry: Inquiry, seat: Seat, read: Extracted, options: Options) -> Outcome:
    final_url = read.final_url or read.asked_for
    if final_url != read.asked_for:
        arrival = await clear_for_handover(inquiry, final_url)
        if isinstance(arrival, PageError):
            return arrival
    document = Document(read.title, read.text, read.author, read.published)
    if options._replace(max_characters=None) != Options():
        message = f"{seat.name} gives the main text as Markdown, with no other options or extras."
        inquiry.warn("APPROXIMATED_FIELD", "", message)
    document = shortened(document, options.max_characters)
    page = Page(read.asked_for, final_url, document, time.time(), traces=(), provider=seat.name)
    return _kept(inquiry, page)


def _kept(inquiry: Inquiry, page: Page) -> Page:
    if (document := inquiry.allowance.keep(page.document)) is page.document:
        return page
    inquiry.warn("PARTIAL_RESULTS", "", _TOO_MUCH)
    return page._replace(document=document)
