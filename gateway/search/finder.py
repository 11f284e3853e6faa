"""Finds results: pages through whichever provider serves until enough have passed the filters."""

from gateway.providers.faults import ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Searcher
from gateway.providers.shapes import MAX_RESULTS, Found, Query
from gateway.providers.tidy import tidy_hit
from gateway.search.errors import FeatureDisabled
from gateway.search.filters import Filters, identity_of
from gateway.search.inquiry import Inquiry
from gateway.search.pages import PageWish
from gateway.search.results import Result, needs_its_page, open_results, passing
from gateway.search.routing import Seat, calling, deadline, route
from gateway.settings.services import Role

_MAX_PAGES = 20
_READS_EACH_RESULT, _SPARE_READS, _MIN_BATCH = 3, 20, 5
_NOTHING_CRAWLED = (
    "nothing has been crawled. Add a site with `egressgate crawl URL`, or configure a provider "
    "under [providers] and list it in roles.search"
)
_UNCHECKED = {
    "category": "/category",
    "country": "/userLocation",
    "safe": "/moderation",
    "objective": "/objective",
}


async def find(
    inquiry: Inquiry,
    query: Query,
    filters: Filters,
    wish: PageWish | None,
    *,
    role: Role = "search",
    opening: bool = False,
) -> list[Result]:
    """`wish` says how to read a page, should a filter need it. With none, no page is read.

    `opening` says that the pages will be read anyway, and their own dates shown.
    """
    wanted = query.wanted
    asked = query._replace(
        wanted=min(2 * wanted, MAX_RESULTS) if filters.may_drop_any else wanted,
        include_hosts=filters.include.hosts,
        exclude_hosts=filters.exclude.whole_hosts,
        after=filters.after,
        before=filters.before,
    )
    pager = _Pager(inquiry, asked, filters)
    await route(inquiry, role, pager.start, pager.ends)
    if wish is None or not (filters.by_date or filters.by_text):
        return await pager.take(wanted)
    if filters.by_text:
        wish = wish._replace(options=wish.options._replace(max_characters=None))
    kept: list[Result] = []
    reads_left = _READS_EACH_RESULT * wanted + _SPARE_READS
    while len(kept) < wanted and (results := await pager.take(max(wanted - len(kept), _MIN_BATCH))):
        needy = [result for result in results if opening or needs_its_page(result, filters)]
        reads_left, seconds = reads_left - len(needy), pager.ends - deadline(0)
        if needy and (reads_left < 0 or seconds <= 0):
            inquiry.warn(
                "PARTIAL_RESULTS", "/numResults", "No more pages were read for the filters."
            )
            break
        within = min(wish.within_seconds or seconds, seconds)
        await open_results(inquiry, needy, wish._replace(within_seconds=within))
        kept += await passing(inquiry, filters, results)
    return kept[:wanted]


class _Pager:
    """The distinct hits that pass the filters as they stand, from one provider."""

    def __init__(self, inquiry: Inquiry, query: Query, filters: Filters) -> None:
        self._inquiry, self._query, self._filters = inquiry, query, filters
        self.ends = deadline(inquiry.settings.search.timeout_seconds)
        self._seen = {*map(identity_of, filters.except_urls)}
        self._waiting: list[Result] = []
        self._pages, self._more = 0, True

    async def start(self, seat: Seat, link: Link | None) -> None:
        self._seat, self._link = seat, link
        found = await self._ask()
        for field, path in _UNCHECKED.items():
            if getattr(self._query, field) and field not in found.applied:
                message = f"{seat.name} has no such filter, so this was at most a hint."
                self._inquiry.warn("APPROXIMATED_FIELD", path, message)

    async def take(self, count: int) -> list[Result]:
        while len(self._waiting) < count and self._more and self._pages < _MAX_PAGES:
            if deadline(0) >= self.ends:
                self._inquiry.warn("PARTIAL_RESULTS", "/numResults", "The search ran out of time.")
                break
            if self._link:
                self._link.patient = True
            try:
                async with calling(self._inquiry, self._seat, self.ends, hurried=True):
                    await self._ask()
            except ProviderError as error:
                self._more = False
                message = f"{self._seat.name} failed after its first results: {error}."
                self._inquiry.warn("PARTIAL_RESULTS", "/numResults", message)
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    async def _ask(self) -> Found:
        found = await self._search()
        self._pages += 1
        new, query = 0, self._query
        dated = all(name in found.applied for name in ("after", "before") if getattr(query, name))
        for hit in found.hits:
            if (identity := identity_of(hit.url)) not in self._seen:
                self._seen.add(identity)
                new += 1
                if self._filters.admit_url(hit.url) and self._filters.admit_date(hit.published):
                    self._waiting.append(Result(hit, dated, crawled=not self._seat.profile))
        self._more = found.more and new > 0
        if found.failed_engines:
            message = f"These engines failed: {', '.join(found.failed_engines)}."
            self._inquiry.warn("PARTIAL_RESULTS", "", message)
        return found

    async def _search(self) -> Found:
        desk, caller, profile = self._inquiry.desk, self._inquiry.caller, self._seat.profile
        if profile and self._link and isinstance(profile.service, Searcher):
            found = await profile.service.search(self._link, self._query, self._pages)
            return found._replace(hits=[*filter(None, map(tidy_hit, found.hits))])
        found = await desk.stored.search(desk.guard, caller, self._query, self._pages)
        if not (found.hits or await desk.stored.has_pages(caller.identity.org)):
            raise FeatureDisabled(_NOTHING_CRAWLED)
        return found
