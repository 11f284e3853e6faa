"""From a request's fields to what the search layer is asked for."""

from collections.abc import Iterator
from typing import Any

from gateway.cache.freshness import STORED_ONLY, USUAL, Freshness
from gateway.exa.requests import (
    MAX_SUBPAGES,
    ContentOptions,
    ExaModel,
    Listing,
    Location,
    TextOptions,
)
from gateway.extract.document import Options
from gateway.providers.shapes import Query
from gateway.search.contents import ContentWish, SummaryWish
from gateway.search.errors import BadRequest, FeatureDisabled
from gateway.search.filters import Filters, Sites
from gateway.search.highlights import HighlightWish
from gateway.search.inquiry import Inquiry
from gateway.search.models import require_llm
from gateway.search.pages import PageWish
from gateway.search.schemas import Schema

DEFAULT_RESULTS = 10

_HIGHLIGHT_CHARACTERS, _CHARACTERS_EACH_SENTENCE = 2000, 1333
_USUAL_OPTIONS = Options()
_NOT_OFFERED = (
    "/compliance",
    "/snapshotAsOf",
    "/crawledBeforeDate",
    "/decisions",
    "/highlights/dynamic",
    "/highlights/verbosity",
)
_LIVECRAWL = {
    None: USUAL,
    "auto": USUAL._replace(stale_on_failure=True),
    "fallback": USUAL._replace(stale_on_failure=True),
    "preferred": Freshness(0, stale_on_failure=True),
    "always": Freshness(0),
    "never": STORED_ONLY,
}


def note_unused_fields(inquiry: Inquiry, asked: ExaModel) -> None:
    """Refuse what would be unsafe to ignore, and warn of the rest."""
    for path in _unused(asked, ""):
        if path.removeprefix("/contents") in _NOT_OFFERED:
            raise FeatureDisabled(
                f"This gateway does not offer {path[1:].replace('/', '.')}. Leave it out; only Exa "
                "serves it, through a provider with forward = true (SEARCH_PROVIDER=exa)."
            )
        inquiry.warn("IGNORED_FIELD", path[:200], "This gateway does not use this field.")


def _unused(model: ExaModel, parent: str) -> Iterator[str]:
    for name, value in (model.model_extra or {}).items():
        if value is not None and value is not False:
            yield f"{parent}/{name.replace('~', '~0').replace('/', '~1')}"
    for name in model.model_fields_set:
        if isinstance(value := model.__dict__.get(name), ExaModel) and value.model_fields_set:
            yield from _unused(value, f"{parent}/{type(model).model_fields[name].alias}")


def query_of(asked: Listing, text: str) -> Query:
    return Query(
        text,
        asked.num_results or DEFAULT_RESULTS,
        country=country_of(asked.user_location),
        category=asked.category and asked.category.strip().lower(),
        safe=bool(asked.moderation),
    )


def country_of(location: Location | None) -> str | None:
    return location.country.upper() if location and location.country else None


def filters_of(asked: Listing) -> Filters:
    after, before = asked.start_published_date, asked.end_published_date
    if after and before and after > before:
        raise BadRequest("startPublishedDate is after endPublishedDate.")
    return Filters(
        Sites(asked.include_domains or ()),
        Sites(asked.exclude_domains or ()),
        after,
        before,
        asked.include_text or (),
        asked.exclude_text or (),
    )


def schema_of(written: dict[str, Any] | None, field: str) -> Schema | None:
    """`{"type": "text"}` is Exa's way to ask for prose."""
    if written and written.get("type") == "text":
        Schema(written | {"type": "string"}, field)  # its description goes to the model too
        return None
    return None if written is None else Schema(written, field)


def contents_of(
    inquiry: Inquiry, asked: ContentOptions, pages: int, *, query: str | None = None, path: str = ""
) -> ContentWish:
    """`path` is where the options stand in the request."""
    if (asked.subpages or 0) * pages > MAX_SUBPAGES:
        problem = f"One request may read {MAX_SUBPAGES} subpages, counted over all of its pages."
        raise BadRequest(problem, "SUBPAGES_LIMIT_EXCEEDED")
    highlights = summary = None
    if wanted := asked.highlights:
        sentences = (wanted.num_sentences or 0) * _CHARACTERS_EACH_SENTENCE
        length = wanted.max_characters or sentences or _HIGHLIGHT_CHARACTERS
        highlights = HighlightWish(wanted.query or query, length, f"{path}/highlights")
    if asked.summary:
        require_llm(inquiry, "summary")
        schema = schema_of(asked.summary.json_schema, "summary.schema")
        summary = SummaryWish(asked.summary.query, schema)
    return ContentWish(
        PageWish(_options(asked), _freshness(asked)),
        asked.text is not None,
        highlights,
        summary,
        asked.subpages or 0,
        tuple(asked.subpage_target or ()),
        path,
    )


def _freshness(asked: ContentOptions) -> Freshness:
    wanted = _LIVECRAWL[asked.livecrawl]
    if (hours := asked.max_age_hours) is not None:
        if asked.livecrawl:
            raise BadRequest("Send maxAgeHours or livecrawl, not both.")
        wanted = STORED_ONLY if hours < 0 else Freshness(hours * 3600)
    milliseconds = asked.livecrawl_timeout
    return wanted._replace(timeout_seconds=milliseconds / 1000) if milliseconds else wanted


def _options(asked: ContentOptions) -> Options:
    if not (asked.extras or (asked.text and asked.text.model_fields_set)):
        return _USUAL_OPTIONS
    text = asked.text or TextOptions()
    include, exclude = (
        tuple(section for section in sections or () if section != "unspecified")
        for sections in (text.include_sections, text.exclude_sections)
    )
    return Options(
        text.max_characters,
        text.verbosity or "compact",
        include,
        exclude,
        bool(text.include_html_tags),
        asked.extras is not None and any(asked.extras.__dict__.values()),
    )
