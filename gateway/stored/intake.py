"""What each visit means for the index, and for where a crawl goes next."""

from gateway.pages.errors import PageError
from gateway.pages.job import Page
from gateway.stored.catalogue import Catalogue, Known, digest_of_text
from gateway.stored.frontier import Frontier
from gateway.stored.report import Report, Skip
from gateway.stored.scope import Scope
from gateway.stored.visitor import MAX_REDIRECTS, Moved, Outcome, urls_among
from policy import Url

_GONE = (404, 410)


class Intake:
    def __init__(
        self,
        scope: Scope,
        frontier: Frontier,
        catalogue: Catalogue,
        known: dict[Url, Known],
        report: Report,
    ) -> None:
        self._scope, self._frontier, self._catalogue = scope, frontier, catalogue
        self._report = report
        self._unconfirmed = known
        """What an earlier crawl indexed, and this one has not yet."""
        self._earlier_holders = {each.digest: url for url, each in known.items()}
        self._indexed: set[Url] = set()
        self._digests: set[str] = set()
        self._moves: dict[Url, Url] = {}
        self._failing: set[Url] = set()

    async def recall(self) -> None:
        """Earlier pages are visited even if nothing links to them now."""
        for url, known in list(self._unconfirmed.items()):
            self._frontier.offer(url, known.depth)
            if self._frontier.objection(url):
                await self._drop(url)

    async def take_in(self, url: Url, depth: int, outcome: Outcome) -> None:
        if isinstance(outcome, Moved):
            self._report.skipped[Skip.REDIRECT] += 1
            self._moves[url] = outcome.to
            self._frontier.offer(outcome.to, depth, first=True)
        elif isinstance(outcome, PageError):
            self._report.fail(str(url), outcome.tag, str(outcome))
            if outcome.status in _GONE:
                await self._drop(url)
            else:
                self._failing.add(url)
        else:
            # A rendered page's scripts may have led anywhere.
            await self._index(next(urls_among([outcome.url], url), url), depth, outcome)

    async def finish(self) -> None:
        """A page that has moved is dropped, unless it only points to a passing failure."""
        for url in self._moves:
            end = url
            for _ in range(MAX_REDIRECTS):
                end = self._moves.get(end, end)
            if end not in self._failing:
                await self._drop(url)

    async def _index(self, url: Url, depth: int, page: Page) -> None:
        digest, report = digest_of_text(page), self._report
        is_duplicate = url in self._indexed or digest in self._digests
        if page.document.noindex:
            report.skipped[Skip.NOINDEX] += 1
            self._follow_links(url, depth, page)
            return await self._drop(url)
        if skip := Skip.DUPLICATE if is_duplicate else self._frontier.objection(url):
            report.skipped[skip] += 1
            return await self._drop(url)
        await self._catalogue.put(url, page, self._scope, depth)
        self._indexed.add(url)
        self._digests.add(digest)
        if not (before := self._unconfirmed.pop(url, None)):
            report.added += 1
        elif before.digest != digest:
            report.updated += 1
        else:
            report.unchanged += 1
        await self._drop(self._earlier_holders.get(digest, url))
        self._follow_links(url, depth, page)

    def _follow_links(self, url: Url, depth: int, page: Page) -> None:
        for link in urls_among((link for link, _ in page.document.links), url):
            self._frontier.offer(link, depth + 1)

    async def _drop(self, url: Url) -> None:
        if self._unconfirmed.pop(url, None):
            await self._catalogue.remove_page(url)
            self._report.removed += 1
