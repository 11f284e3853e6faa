"""Takes out of Exa's reply the contents of each page that the caller's policy refuses."""

from typing import Any

from gateway.exa.replies import context_of, error_fields
from gateway.exa.requests import Json
from gateway.pages.errors import PageError
from gateway.search.handover import refusal_to_show
from gateway.search.inquiry import Inquiry
from gateway.tasks import side_by_side

# All else goes, so that a field which Exa adds later cannot carry contents past us.
_LISTING = frozenset({"id", "url", "title", "publishedDate", "author", "score", "favicon"})
_EMPTY: Json = {"text": "", "highlights": [], "summary": ""}
_HOLDERS = (
    "results",
    "citations",
    "subpages",
    "choices",
    "message",
    "delta",
    "output",
    "grounding",
)


def pages_in(value: Any) -> list[Json]:
    """Every result, citation and subpage."""
    if isinstance(value, list):
        return [page for each in value for page in pages_in(each)]
    if not isinstance(value, dict):
        return []
    inside = [page for name in _HOLDERS if name in value for page in pages_in(value[name])]
    return [value, *inside] if value.keys() & {"url", "text", "highlights"} else inside


class Scrubber:
    def __init__(self, inquiry: Inquiry, *, judges_all: bool) -> None:
        """`judges_all` when Exa writes from the results, be their contents in the reply or not."""
        self._inquiry, self._judges_all = inquiry, judges_all
        self.removed: dict[str, PageError] = {}
        """By the page's id."""

    def without_tainted_output(self, reply: Json) -> Json:
        """What Exa wrote from a refused page could quote all of it."""
        if self.removed and "output" in reply:
            self._inquiry.warn(
                "PARTIAL_RESULTS", "/outputSchema", "A source is refused, so there is no output."
            )
            return {name: value for name, value in reply.items() if name != "output"}
        return reply

    async def scrub(self, reply: Json) -> None:
        every = self._judges_all or "context" in reply
        pages = [page for page in pages_in(reply) if every or page.keys() - _LISTING]
        urls = list({str(page.get("url")) for page in pages})
        refusals = await side_by_side(refusal_to_show(self._inquiry, url) for url in urls)
        refused = {url: refusal for url, refusal in zip(urls, refusals, strict=True) if refusal}
        for page in pages:
            if refusal := refused.get(str(page.get("url"))):
                self.removed[str(page.get("id"))] = refusal
                emptied = {name: value for name, value in _EMPTY.items() if name in page}
                for name in page.keys() - _LISTING:
                    del page[name]
                page.update(emptied, error=error_fields(refusal))
        if not refused:
            return
        self._inquiry.warn(
            "PARTIAL_RESULTS", "", "The policy refuses some pages, which have no contents."
        )
        if "statuses" in reply:
            reply["results"] = [page for page in reply["results"] if "error" not in page]
        if context := reply.get("context"):
            reply["context"] = context_of(reply["results"], len(context))
