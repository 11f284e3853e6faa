"""Deep search: rewrite the query, search side by side, fuse, read, and go round again."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from gateway.providers.shapes import Query
from gateway.search import prompts
from gateway.search.errors import Unserved, Unusable
from gateway.search.filters import Filters, identity_of
from gateway.search.finder import find
from gateway.search.inquiry import Inquiry
from gateway.search.models import Task, write_structured
from gateway.search.pages import PageWish
from gateway.search.results import Result, open_results, passing
from gateway.search.routing import deadline
from gateway.search.schemas import Schema
from gateway.tasks import side_by_side

_NEW_QUERIES = 3
_FUSION_DAMPING = 60
"""Reciprocal rank fusion's usual constant (Cormack, Clarke and Büttcher, 2009)."""


@cache
def _queries_schema() -> Schema:
    queries = {"type": "array", "items": {"type": "string"}, "maxItems": _NEW_QUERIES}
    shape = {"type": "object", "properties": {"queries": queries}, "required": ["queries"]}
    return Schema(shape | {"additionalProperties": False}, "queries")


class Research:
    """No more than `research.max_sources` pages are opened, for filters and reading together."""

    def __init__(
        self,
        inquiry: Inquiry,
        query: Query,
        filters: Filters,
        wish: PageWish,
    ) -> None:
        self._inquiry, self._query, self._filters = inquiry, query, filters
        self._wish = wish._replace(options=wish.options._replace(max_characters=None))
        self._limits = inquiry.settings.research
        self._asked: list[str] = []
        self._found: dict[str, Result] = {}
        self._scores: defaultdict[str, float] = defaultdict(float)
        self._opened: set[str] = set()

    async def run(self, given: Sequence[str] = (), *, one_round: bool = False) -> list[Result]:
        """The sources that were read, best first. Raises `Unserved`."""
        try:
            async with asyncio.timeout(self._limits.timeout_seconds):
                await self._go_round(given, 1 if one_round else self._limits.max_iterations)
        except TimeoutError:
            if not self._sources():
                raise Unserved("The research passed research.timeout_seconds.") from None
            self._inquiry.warn("PARTIAL_RESULTS", "/type", "The research ran out of time.")
        return self._sources()

    async def _go_round(self, given: Sequence[str], rounds: int) -> None:
        most, query = self._limits.max_sources, self._query
        request = f"{query.text}\n\nIt is for: {query.objective}" if query.objective else query.text
        # The second half of the time is for whoever writes from the sources.
        halfway = deadline(self._limits.timeout_seconds / 2)
        queries = [query.text, *(given or await self._suggest(prompts.REWRITE, request))]
        for rounds_left in range(rounds, 0, -1):
            await self._search(queries)
            share = math.ceil((most - len(self._opened)) / rounds_left)
            await self._read(max(share, query.wanted - len(self._sources())))
            if rounds_left == 1 or len(self._opened) >= most or deadline(0) > halfway:
                return
            # The next queries leave the gateway, so no private page may shape them.
            room = self._inquiry.settings.llm.context_characters
            public = prompts.that_fit([each for each in self._sources() if not each.private], room)
            seen = await asyncio.to_thread(prompts.with_sources, request, public, room)
            if not (queries := await self._suggest(prompts.FIND_GAPS, seen)):
                return

    async def _suggest(self, instruction: str, request: str) -> list[str]:
        try:
            reply = await write_structured(
                self._inquiry, Task("fast", instruction, request), _queries_schema()
            )
        except Unserved as error:
            # With no model at all, it would be a plain search at the price of a deep one.
            if not (self._asked or isinstance(error, Unusable)):
                raise
            loss = "The research stopped early." if self._asked else "The query was not rewritten."
            self._inquiry.warn("PARTIAL_RESULTS", "/type", f"{loss} {error}")
            return []
        known = {text.casefold() for text in (self._query.text, *self._asked)}
        suggested = dict.fromkeys(map(prompts.as_search_words, reply["queries"]))
        return [text for text in suggested if text and text.casefold() not in known]

    async def _search(self, queries: list[str]) -> None:
        queries = list(dict.fromkeys(queries))
        self._asked += queries
        rankings = await side_by_side(map(self._search_one, queries))
        failures = [each for each in rankings if isinstance(each, Unserved)]
        if len(failures) == len(self._asked):
            raise failures[0]
        if failures:
            self._inquiry.warn("PARTIAL_RESULTS", "/type", f"Some searches failed. {failures[0]}")
        for ranking in rankings:
            for rank, result in enumerate(ranking if isinstance(ranking, list) else (), 1):
                identity = identity_of(result.hit.url)
                self._found.setdefault(identity, result)
                self._scores[identity] += 1 / (_FUSION_DAMPING + rank)

    async def _search_one(self, text: str) -> list[Result] | Unserved:
        query = self._query._replace(text=text, wanted=max(self._query.wanted, 10))
        try:
            return await find(self._inquiry, query, self._filters, None, role="research")
        except Unserved as error:
            return error

    async def _read(self, count: int) -> None:
        """Until that many more have passed the filters, or no more may be opened."""
        while count > 0 and (room := self._limits.max_sources - len(self._opened)):
            chosen = [each for each in self._ranking() if each not in self._opened][
                : min(count, room)
            ]
            if not chosen:
                return
            self._opened.update(chosen)
            results = [self._found[identity] for identity in chosen]
            await open_results(self._inquiry, results, self._wish)
            kept = await passing(self._inquiry, self._filters, results)
            for result in results:
                if result not in kept:
                    result.outcome = None
            count -= len(kept)

    def _ranking(self) -> list[str]:
        return sorted(self._scores, key=lambda identity: -self._scores[identity])

    def _sources(self) -> list[Result]:
        results = (self._found[identity] for identity in self._ranking())
        return [result for result in results if result.outcome is not None]
