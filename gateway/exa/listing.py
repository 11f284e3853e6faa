"""What `/search` and `/findSimilar` share: their results' contents, and their price."""

import contextlib

from gateway.accounts.money import Cost
from gateway.exa.replies import context_of, error_fields, hit_fields, page_fields
from gateway.exa.requests import ContentOptions, Json, Listing, SearchRequest, TextOptions
from gateway.exa.wishes import DEFAULT_RESULTS, contents_of
from gateway.pages.errors import PageError
from gateway.search.billing import billed
from gateway.search.contents import make_readings
from gateway.search.inquiry import Inquiry
from gateway.search.results import Result, open_results
from gateway.search.routing import why_no_llm
from gateway.settings.services import Role

_MAX_FAILURES_NAMED = 3


def content_options(asked: Listing) -> ContentOptions:
    options = asked.contents or ContentOptions()
    context = options.context or asked.context
    if context and not (options.text or options.highlights or options.summary):
        options = options.model_copy(update={"text": TextOptions()})
    return options.model_copy(update={"context": context})


class Lister:
    def __init__(
        self, inquiry: Inquiry, asked: Listing, kind: str, role: Role, query: str | None = None
    ) -> None:
        """`kind` names the price."""
        self._inquiry, self._kind, self._role = inquiry, kind, role
        self._options, self._count = content_options(asked), asked.num_results or DEFAULT_RESULTS
        wish = contents_of(inquiry, self._options, self._count, query=query, path="/contents")
        freshness = wish.page.freshness
        if kind == "lite":
            freshness = freshness._replace(max_age_seconds=float("inf"))
        within = freshness.timeout_seconds or inquiry.settings.search.page_timeout_seconds
        self._wish = wish._replace(
            page=wish.page._replace(freshness=freshness, within_seconds=within)
        )
        self.page_wish, self.opens_pages = self._wish.reading, self._wish.needs_pages
        writes = isinstance(asked, SearchRequest) and asked.output_schema is not None
        # An organisation's own key pays for the search, but not for our model.
        self._uses_llm = writes or kind == "deep" or (kind == "similar" and not why_no_llm(inquiry))

    def billed(self) -> contextlib.AbstractAsyncContextManager[None]:
        prices = self._inquiry.desk.till.prices
        text, rest = self._wish.at_most(prices, self._count * self._wish.needs_pages)
        search = prices.search(self._kind, self._count)
        if self._uses_llm:
            search, rest = Cost(), rest.plus(search)
        return billed(self._inquiry, {self._role: search, "contents": text}, rest)

    async def listed(self, results: list[Result]) -> Json:
        """The results as the reply gives them. Adds their cost to the inquiry."""
        inquiry, options, by_result = self._inquiry, self._options, {}
        if self._wish.needs_pages:
            await open_results(inquiry, results, self.page_wish)
            pages = {result: result.page for result in results if result.page}
            readings = await make_readings(inquiry, [*pages.values()], self._wish)
            by_result = {
                each: page_fields(made, options) for each, made in zip(pages, readings, strict=True)
            }
            if options.filter_empty_results:
                results = [*pages]
            self._warn_of([each.outcome for each in results if isinstance(each.outcome, PageError)])
        if self._uses_llm or not inquiry.is_free(self._role):
            search = inquiry.desk.till.prices.search(self._kind, len(results))
            inquiry.cost = inquiry.cost.plus(search)
        inquiry.facts["results"] = len(results)
        listed = [
            (by_result.get(each) or self._unread(each)) | hit_fields(each) for each in results
        ]
        context = (
            {"context": context_of(listed, options.context.max_characters)}
            if options.context
            else {}
        )
        return {"results": listed, **context}

    def _unread(self, result: Result) -> Json:
        """Some clients fail the whole call if one result lacks a field that they asked for."""
        if not (self._wish.needs_pages and isinstance(result.outcome, PageError)):
            return {}
        empty = {"text": "", "highlights": [], "summary": ""}
        asked_for = {name: value for name, value in empty.items() if getattr(self._options, name)}
        return asked_for | {"error": error_fields(result.outcome)}

    def _warn_of(self, failures: list[PageError]) -> None:
        if failures:
            tags = ", ".join([*dict.fromkeys(each.tag for each in failures)][:_MAX_FAILURES_NAMED])
            message = (
                f"{len(failures)} of the pages could not be read, and have no contents: {tags}."
            )
            self._inquiry.warn("PARTIAL_RESULTS", "/contents", message)
