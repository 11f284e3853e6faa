"""The tools that one caller has: those whose scope it holds and whose role can be served."""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from gateway.exa.requests import Json
from gateway.mcp import arguments, jobs
from gateway.search.inquiry import Inquiry
from gateway.search.routing import Seat, seats_of
from gateway.settings.services import Role
from gateway.store.database import DatabaseError


class Tool(NamedTuple):
    name: str
    description: str
    scope: str
    takes: type[BaseModel]
    job: Callable[[Inquiry, Any, Json], Awaitable[str]]
    fixed: Json = {}  # noqa: RUF012
    """Fields of the API's request that the tool sets."""

    def pinned(self, name: str, description: str, seat: Seat, **fixed: str) -> Tool:
        return self._replace(
            name=name, description=description, fixed={"provider": seat.name, **fixed}
        )


FETCH = Tool(
    "fetch",
    "Read a web page, PDF or office document as Markdown. For a long one, give a query to get only "
    "the relevant passages.",
    "contents",
    arguments.Fetch,
    jobs.fetch,
)
SEARCH = Tool(
    "web_search",
    "Search the web. Gives each result's title, URL, date and an excerpt; read one with fetch.",
    "search",
    arguments.Search,
    jobs.search,
)
ANSWER = Tool(
    "web_answer",
    "Answer a question from the web, with sources.",
    "answer",
    arguments.Answer,
    jobs.answer,
)
SIMILAR = Tool(
    "find_similar", "Find pages like a given one.", "search", arguments.Similar, jobs.similar
)

_BRAVE_INDEXES = {"news": "news", "image": "images"}
_NOT_IN_A_NAME = re.compile(r"[^\w-]")


class Toolbox(NamedTuple):
    by_job: list[Tool]
    by_provider: list[Tool]

    def listed(self, inquiry: Inquiry) -> list[Tool]:
        tools = self.by_provider if inquiry.settings.mcp.provider_tools else self.by_job
        return [tool for tool in tools if tool.scope in inquiry.caller.identity.scopes]

    def named(self, name: str) -> Tool | None:
        """Listed or not: the call's own refusal says why it cannot be served."""
        known = (*self.by_job, *self.by_provider, FETCH, SEARCH, ANSWER)
        return next((tool for tool in known if tool.name == name), None)


async def toolbox_of(inquiry: Inquiry) -> Toolbox:
    def usable(role: Role) -> list[Seat]:
        return [seat for seat in seats_of(inquiry, role) if not seat.unusable]

    searchers = [seat for seat in usable("search") if seat.profile or await _has_crawled(inquiry)]
    answerers = [seat for seat in usable("answer") if seat.profile or searchers]
    fetch = [FETCH] * bool(usable("contents"))
    web = [SEARCH] * any(seat.profile for seat in searchers)
    own = [*_search_tools(searchers), *[SIMILAR] * bool(searchers), *_answer_tools(answerers)]
    return Toolbox([*web, *[ANSWER] * bool(answerers), *fetch], [*own, *fetch])


async def _has_crawled(inquiry: Inquiry) -> bool:
    try:
        return await inquiry.desk.stored.has_pages(inquiry.caller.identity.org)
    except DatabaseError:
        return False


def _search_tools(seats: list[Seat]) -> Iterator[Tool]:
    for label, seat in _labelled(seats):
        where = f"the web through {seat.name}" if seat.profile else "the sites that were crawled"
        yield SEARCH.pinned(f"{label}_search", f"Search {where}.", seat)
        if seat.profile and seat.profile.settings.kind == "brave":
            for word, category in _BRAVE_INDEXES.items():
                description = f"Search {category} through {seat.name}."
                yield SEARCH.pinned(f"{label}_{word}_search", description, seat, category=category)


def _answer_tools(seats: list[Seat]) -> Iterator[Tool]:
    for label, seat in _labelled(seats):
        yield ANSWER.pinned(f"{label}_answer", ANSWER.description, seat)


def _labelled(seats: list[Seat]) -> list[tuple[str, Seat]]:
    """The first of each kind goes by the kind, so `searxng_search` is the same everywhere."""
    labels: dict[str, Seat] = {}
    names = {seat.name for seat in seats}
    for seat in seats:
        kind = seat.profile.settings.kind if seat.profile else seat.name
        is_free = kind not in labels and kind not in names
        labels[kind if is_free else _NOT_IN_A_NAME.sub("_", seat.name)] = seat
    return list(labels.items())
