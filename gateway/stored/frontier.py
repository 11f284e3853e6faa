"""The URLs that a crawl has yet to visit, the nearest to its start first."""

import heapq
import itertools
from typing import NamedTuple

from gateway.stored.report import Limit, Report, Skip
from gateway.stored.robots import Robots
from gateway.stored.scope import Scope, is_no_page, is_trap
from policy import Url

# Redirects, duplicates and errors add no page, so a site could serve them for ever.
_REQUESTS_EACH_PAGE, _SPARE_REQUESTS = 4, 50
_MAX_SKIPS_COUNTED = 100_000


class Bounds(NamedTuple):
    max_pages: int
    max_depth: int | None = None

    @property
    def max_requests(self) -> int:
        return _REQUESTS_EACH_PAGE * self.max_pages + _SPARE_REQUESTS


class Frontier:
    def __init__(self, scope: Scope, robots: Robots, bounds: Bounds, report: Report) -> None:
        self._scope, self._robots, self._bounds, self._report = scope, robots, bounds, report
        self._order = itertools.count(1)
        self._heap: list[tuple[int, int, Url]] = []
        self._waiting: dict[Url, int] = {}
        self._taken: set[Url] = set()
        self._skipped: set[Url] = set()
        self._too_deep: set[Url] = set()

    def __len__(self) -> int:
        """How many more can be taken."""
        return min(len(self._waiting), self._bounds.max_requests - len(self._taken))

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= self._bounds.max_requests

    def objection(self, url: Url) -> Skip | None:
        if not self._scope.holds(url):
            return Skip.OUTSIDE
        if not self._robots.allows(url):
            return Skip.ROBOTS
        if is_no_page(url):
            return Skip.NO_PAGE
        return Skip.TRAP if is_trap(url) else None

    def offer(self, url: Url, depth: int, *, first: bool = False) -> None:
        """`first` puts it before the others of its depth."""
        is_as_near = self._waiting.get(url, depth + 1) <= depth
        if url in self._taken or url in self._skipped or (is_as_near and not first):
            return
        if skip := self.objection(url):
            if _remember(self._skipped, url):
                self._report.skipped[skip] += 1
        elif self._bounds.max_depth is not None and depth > self._bounds.max_depth:
            _remember(self._too_deep, url)
        elif first or not self.is_full:
            self._waiting[url] = depth
            heapq.heappush(self._heap, (depth, 0 if first else next(self._order), url))

    def take(self) -> tuple[Url, int]:
        """Only when there are some."""
        while True:
            depth, _, url = heapq.heappop(self._heap)
            if self._waiting.pop(url, None) is not None:  # else a shorter way to it came first
                self._taken.add(url)
                return url, depth

    def limits_met(self) -> set[Limit]:
        """For when the crawl has ended."""
        met = {
            Limit.PAGES: bool(self),
            Limit.REQUESTS: bool(self._waiting) and not self,
            Limit.DEPTH: bool(self._too_deep - self._taken - self._waiting.keys()),
        }
        return {limit for limit, was_met in met.items() if was_met}


def _remember(urls: set[Url], url: Url) -> bool:
    if has_room := len(urls) < _MAX_SKIPS_COUNTED:
        urls.add(url)
    return has_room
