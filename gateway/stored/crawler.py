"""Crawls one site into the index.

Pages are read side by side but taken in strictly in order, so the same site always gives the same
index, whichever of its pages answer first.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable

from gateway.errors import Failure
from gateway.stored.catalogue import Catalogue
from gateway.stored.frontier import Bounds, Frontier
from gateway.stored.intake import Intake
from gateway.stored.report import Report
from gateway.stored.robots import Robots
from gateway.stored.scope import Scope
from gateway.stored.sitemaps import Sitemaps
from gateway.stored.visitor import MAX_REDIRECTS, Moved, Outcome, Visitor
from policy import Url

Progress = Callable[[int, int], None]
"""Told how many pages are indexed, and how many are expected in all."""

_READ_AHEAD = 16


async def crawl_site(
    start: Url,
    visitor: Visitor,
    catalogue: Catalogue,
    bounds: Bounds,
    report: Report,
    progress: Progress,
) -> None:
    """`report` is true at every moment. Raises `Failure` if the crawl cannot begin."""
    landing, robots, outcome = await _land(start, visitor)
    scope = Scope.of(start, landing)
    report.site = str(scope)
    frontier = Frontier(scope, robots, bounds, report)
    intake = Intake(scope, frontier, catalogue, await catalogue.known(scope), report)
    frontier.offer(landing, 0)
    if frontier and outcome:
        await intake.take_in(*frontier.take(), outcome)
    await intake.recall()
    await _offer_listed(Sitemaps(visitor, scope, robots, report), frontier)

    ahead: deque[tuple[Url, int, asyncio.Task[Outcome]]] = deque()
    try:
        while True:
            while frontier and len(ahead) < min(_READ_AHEAD, bounds.max_pages - report.indexed):
                url, depth = frontier.take()
                ahead.append((url, depth, asyncio.create_task(visitor.visit(url))))
            expected = report.indexed + len(ahead) + len(frontier)
            progress(report.indexed, min(expected, bounds.max_pages))
            if not ahead:
                break
            url, depth, visit = ahead.popleft()
            await intake.take_in(url, depth, await visit)
    finally:
        for _, _, visit in ahead:
            visit.cancel()
        await asyncio.gather(*(visit for _, _, visit in ahead), return_exceptions=True)
    await intake.finish()
    report.cut_short |= frontier.limits_met()


async def _land(url: Url, visitor: Visitor) -> tuple[Url, Robots, Outcome | None]:
    """Follow the start's redirects, under the rules of each origin on the way."""
    robots = await visitor.arrive(url)
    for _ in range(MAX_REDIRECTS + 1):
        outcome = await visitor.visit(url) if robots.allows(url) else None
        if not isinstance(outcome, Moved):
            return url, robots, outcome
        if outcome.to.origin != url.origin:
            robots = await visitor.arrive(outcome.to)
        url = outcome.to
    raise Failure(f"nothing was crawled, since the redirects through {url} do not end")


async def _offer_listed(sitemaps: Sitemaps, frontier: Frontier) -> None:
    async with contextlib.aclosing(sitemaps.pages()) as listed:
        async for url in listed:
            frontier.offer(url, 1)
            if frontier.is_full:
                break
