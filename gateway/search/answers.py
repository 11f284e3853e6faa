"""Answers, by the `answer` role: ours from a search and a model, or a hosted provider's."""

import asyncio
from typing import Any, NamedTuple

from gateway.models.service import OnText
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Answerer
from gateway.providers.shapes import MAX_QUERY_CHARACTERS, Depth, Query, Question
from gateway.providers.tidy import tidy_hit
from gateway.search import prompts
from gateway.search.citations import Marks
from gateway.search.errors import FeatureDisabled, NoSources
from gateway.search.filters import Filters
from gateway.search.finder import find
from gateway.search.inquiry import Inquiry
from gateway.search.models import (
    KEPT_PRIVATE,
    Task,
    Tier,
    llm_takes_private_pages,
    write,
    write_structured,
)
from gateway.search.pages import PageWish
from gateway.search.research import Research
from gateway.search.results import Result, open_results
from gateway.search.routing import Seat, deadline, route
from gateway.search.schemas import Schema

_TIERS: dict[Depth, Tier] = {
    "fast": "fast",
    "default": "default",
    "pro": "strong",
    "research": "strong",
}
_SOURCES: dict[Depth, int] = {"fast": 5, "default": 8, "pro": 10, "research": 10}


class Written(NamedTuple):
    content: Any
    """Text, or a value that matches the schema."""
    sources: list[Result]
    cited: tuple[int, ...] = ()
    """The numbers, from 1, of those that the text points to."""
    suggestions_html: str | None = None


async def answer(
    inquiry: Inquiry,
    question: Question,
    schema: Schema | None,
    on_text: OnText | None,
    *,
    with_text: bool,
) -> Written:
    """`on_text` gets plain text as it is written, when it is we who write it."""
    settings, deep = inquiry.settings, question.depth == "research"
    inquiry.unfit = [
        name
        for name, profile in inquiry.desk.catalog.profiles.items()
        if isinstance(profile.service, Answerer) and not profile.service.can_answer(question.depth)
    ]
    wish = PageWish(within_seconds=settings.search.page_timeout_seconds)
    begun = False

    async def pass_on(text: str) -> None:
        nonlocal begun
        if on_text:
            begun = True
            await on_text(text)

    async def attempt(seat: Seat, link: Link | None) -> Written:
        if seat.profile and link and isinstance(service := seat.profile.service, Answerer):
            return await _ask_hosted(service, link, question, schema)
        words = question.text[:MAX_QUERY_CHARACTERS]
        query = Query(words, _SOURCES[question.depth], country=question.country)
        if deep:
            sources = await Research(inquiry, query, Filters(), wish).run()
        else:
            sources = await find(inquiry, query, Filters(), wish)
            await open_results(inquiry, sources, wish)
        return await write_from(inquiry, question, sources, schema, on_text and pass_on)

    seconds = settings.research.timeout_seconds if deep else settings.search.answer_timeout_seconds
    # A second answer must never be joined to the start of the first.
    written = await route(
        inquiry, "answer", attempt, deadline(seconds), may_go_on=lambda: not begun
    )
    if with_text:
        served = inquiry.desk.catalog.profiles.get(inquiry.served["answer"][0])
        if (
            served
            and isinstance(served.service, Answerer)
            and not served.service.citations_may_be_read
        ):
            inquiry.warn(
                "IGNORED_FIELD",
                "/text",
                f"The terms of {served.name} forbid reading its citations.",
            )
        else:
            await open_results(inquiry, written.sources, wish)
    return written


async def write_from(
    inquiry: Inquiry,
    question: Question,
    sources: list[Result],
    schema: Schema | None,
    on_text: OnText | None,
) -> Written:
    """Raises `NoSources`, `FeatureDisabled` or `Unserved`."""
    room = inquiry.settings.llm.context_characters
    sources = prompts.that_fit(await _fit_for_the_model(inquiry, sources), room)
    manner = (prompts.REPORT if question.depth == "research" else None, prompts.CITE)
    system = (prompts.ANSWER, *(() if schema else manner), question.system_prompt)
    task = Task(
        _TIERS[question.depth],
        "\n\n".join(filter(None, system)),
        await asyncio.to_thread(prompts.with_sources, question.text, sources, room),
        any(source.private for source in sources),
    )
    if schema:
        return Written(await write_structured(inquiry, task, schema), sources)
    marks = Marks(len(sources))

    async def pass_on(piece: str, *, last: bool = False) -> None:
        if on_text and (text := marks.feed(piece, last=last)):
            await on_text(text)

    completion = await write(inquiry, task, on_text and pass_on)
    await pass_on("", last=True)
    if completion.cut:
        inquiry.warn("TRUNCATED", "", "The text was cut at llm.max_tokens.")
    marks = Marks(len(sources))
    text = marks.feed(completion.text, last=True)
    return Written(text, sources, tuple(marks.cited))


async def _fit_for_the_model(inquiry: Inquiry, sources: list[Result]) -> list[Result]:
    if not (sources := [source for source in sources if source.text]):
        raise NoSources("The search found nothing to answer from.")
    if any(source.private for source in sources) and not await llm_takes_private_pages(inquiry):
        if not (sources := [source for source in sources if not source.private]):
            raise FeatureDisabled(f"every source is private, and {KEPT_PRIVATE}")
        inquiry.warn("PARTIAL_RESULTS", "", f"Some sources were left out: {KEPT_PRIVATE}.")
    return sources


async def _ask_hosted(
    service: Answerer, link: Link, question: Question, schema: Schema | None
) -> Written:
    given = await service.answer(
        link, question._replace(schema=schema.expanded if schema else None)
    )
    try:
        content = schema.read(given.text) if schema else given.text
    except ValueError:
        raise ProviderError(Fault.REJECTED, "its answer does not match the schema") from None
    hits = {hit.url: hit for hit in filter(None, map(tidy_hit, given.citations))}
    return Written(content, [*map(Result, hits.values())], suggestions_html=given.suggestions_html)
