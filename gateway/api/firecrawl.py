"""Firecrawl's scrape and search. Options such as `headers` and `proxy` are accepted and unused."""

import asyncio
import contextlib
import math
from typing import Annotated, Any

import orjson
from aiohttp import web
from pydantic import BeforeValidator, Field

from gateway.api.calls import Call, needs
from gateway.api.searxng import DAYS, days_ago
from gateway.api.wire import json_response, read_json
from gateway.cache.freshness import Freshness
from gateway.exa.errors import PAGE_STATUSES, ApiError
from gateway.exa.operations import perform, read_one
from gateway.exa.requests import (
    MAX_AGE_HOURS,
    MAX_EXTRAS,
    MAX_MILLISECONDS,
    ExaModel,
    Json,
    validated,
)
from gateway.extract.document import Options, Verbosity
from gateway.pages.errors import PageError
from gateway.pages.job import Page
from gateway.search.errors import FeatureDisabled
from gateway.search.inquiry import Inquiry
from gateway.search.pages import PageWish, read_pages
from gateway.search.schemas import Schema
from gateway.search.sources import source_of

_FORMATS = ("markdown", "links", "images", "summary", "json")
_SCRAPE_FORMATS = (*_FORMATS, "html", "rawHtml")
_UNHEEDED = ("headers", "actions", "includeTags", "excludeTags", "location", "zeroDataRetention")
_SOURCES = ("web", "news", "images")
_CATEGORIES = {"github": "github", "research": "publication", "pdf": "pdf"}
_SPANS = {f"qdr:{name[0]}": days for name, days in DAYS.items()} | {"qdr:h": 1}


class _Choice(ExaModel):
    type: str = "json"
    prompt: str | None = None
    json_schema: Json | None = Field(None, alias="schema")


def _spelled_out(choice: object) -> object:
    return {"type": choice} if isinstance(choice, str) else choice


Choices = Annotated[list[Annotated[_Choice, BeforeValidator(_spelled_out)]], Field(fail_fast=True)]


class _ScrapeOptions(ExaModel):
    formats: Choices | None = None
    only_main_content: bool | None = None
    timeout: Annotated[int, Field(gt=0)] | None = None
    max_age: Annotated[int, Field(ge=0)] | None = None
    json_options: _Choice | None = None
    """Where the first version of the API has the `json` format's prompt and schema."""

    @property
    def verbosity(self) -> Verbosity:
        return "full" if self.only_main_content is False else "compact"

    @property
    def wanted(self) -> dict[str, _Choice]:
        chosen = {each.type: each for each in self.formats or ()}
        return (
            chosen | {"json": self.json_options}
            if "json" in chosen and self.json_options
            else chosen
        )


class _Scrape(_ScrapeOptions):
    url: str


class _Search(ExaModel):
    query: str
    limit: int | None = None
    sources: Choices | None = None
    categories: Choices | None = None
    tbs: str | None = None
    country: str | None = None
    include_domains: Any = None
    exclude_domains: Any = None
    scrape_options: _ScrapeOptions | None = None


@needs("contents")
async def scrape(call: Call) -> web.Response:
    inquiry, asked = call.inquiry, validated(_Scrape, await read_json(call.request))
    try:
        page, _ = await read_one(
            inquiry, asked.url, _content_options(inquiry, asked, _SCRAPE_FORMATS)
        )
    except PageError as error:
        raise _scrape_failure(error) from error
    document = _document(page, asked.url, asked) | await _html(inquiry, asked)
    return json_response({"success": True, "data": document | _warning(inquiry)})


@needs("search")
async def search(call: Call) -> web.Response:
    inquiry, asked = call.inquiry, validated(_Search, await read_json(call.request))
    sources = [each.type for each in asked.sources or ()]
    source = next((each for each in sources if each in _SOURCES), "web")
    if {*sources} - {source} or (asked.tbs and asked.tbs not in _SPANS):
        inquiry.warn(
            "IGNORED_FIELD", "", "One source is searched, and tbs may only be a qdr: span."
        )
    categories = (_CATEGORIES.get(each.type) for each in asked.categories or ())
    options = (
        asked.scrape_options if asked.scrape_options and asked.scrape_options.formats else None
    )
    body = {
        "query": asked.query,
        "numResults": asked.limit or 5,
        "category": next(categories, None) if source == "web" else source,
        "userLocation": asked.country,
        "includeDomains": asked.include_domains,
        "excludeDomains": asked.exclude_domains,
        "startPublishedDate": days_ago(_SPANS[asked.tbs]) if asked.tbs in _SPANS else None,
        "contents": options and _content_options(inquiry, options, _FORMATS),
    }
    results = (await perform(inquiry, "/search", body))["results"]
    listed = [
        _hit(position, each)
        | (_document(each, each["url"], options) if options and each["text"] else {})
        for position, each in enumerate(results, 1)
    ]
    return json_response({"success": True, "data": {source: listed}, **_warning(inquiry)})


def _content_options(inquiry: Inquiry, asked: _ScrapeOptions, offered: tuple[str, ...]) -> Json:
    wanted, extra = asked.wanted, asked.model_extra or {}
    unused = [*(name[:40] for name in wanted if name not in offered), *filter(extra.get, _UNHEEDED)]
    unused += ["storeInCache"] * (extra.get("storeInCache") is False)
    unused += ["summary beside json"] * ({"summary", "json"} <= wanted.keys())
    if unused:
        inquiry.warn("IGNORED_FIELD", "", f"This gateway does not use {', '.join(unused[:10])}.")
    written = wanted.get("json") or wanted.get("summary")
    schema = None
    if "json" in wanted:
        # Exa's {"type": "text"} would ask for prose, so the schema must be a true one.
        schema = Schema(wanted["json"].json_schema or {"type": "object"}, "schema").expanded
    return {
        "text": {"verbosity": asked.verbosity},
        "extras": {
            "links": MAX_EXTRAS * ("links" in wanted),
            "imageLinks": MAX_EXTRAS * ("images" in wanted),
        },
        "summary": written and {"query": written.prompt, "schema": schema},
        "livecrawlTimeout": asked.timeout and min(asked.timeout, MAX_MILLISECONDS),
        "maxAgeHours": asked.max_age and min(asked.max_age // 3_600_000, MAX_AGE_HOURS),
    }


def _hit(position: int, result: Json) -> Json:
    """With the names that web, news and image results each use."""
    snippet = result.get("snippet", "")
    return {
        "url": result["url"],
        "title": result["title"],
        "description": snippet,
        "snippet": snippet,
        "date": result.get("publishedDate"),
        "imageUrl": result.get("image"),
        "position": position,
    }


def _document(page: Json, asked_for: str, asked: _ScrapeOptions) -> Json:
    extras, summary = page.get("extras", {}), page.get("summary")
    metadata = {
        "title": page["title"],
        "language": page.get("language"),
        "publishedTime": page.get("publishedDate"),
        "ogImage": page.get("image"),
        "favicon": page.get("favicon"),
        "sourceURL": asked_for,
        "url": page["url"],
        "statusCode": 200,
        "cacheState": "hit" if page.get("cached") else "miss",
    }
    fields = {
        "markdown": page["text"],
        "links": extras.get("links"),
        "images": extras.get("imageLinks"),
        **(
            {"json": summary and orjson.loads(summary)}
            if "json" in asked.wanted
            else {"summary": summary}
        ),
        "metadata": {name: value for name, value in metadata.items() if value is not None},
    }
    return {name: value for name, value in fields.items() if value is not None}


async def _html(inquiry: Inquiry, asked: _Scrape) -> Json:
    """Other forms of the page that has just been read and paid for, in the time that is left."""
    forms, wanted = {}, [name for name in ("html", "rawHtml") if name in asked.wanted]
    left = asked.timeout and (asked.timeout - inquiry.milliseconds) / 1000
    with contextlib.suppress(TimeoutError, PageError, FeatureDisabled):
        async with asyncio.timeout(left):
            if "html" in wanted:
                wish = PageWish(
                    Options(verbosity=asked.verbosity, html_tags=True), Freshness(math.inf)
                )
                [page] = await read_pages(inquiry, [asked.url], wish)
                if isinstance(page, Page) and not page.provider:
                    forms["html"] = page.document.text
            if "rawHtml" in wanted:
                _, forms["rawHtml"] = await source_of(inquiry, asked.url)
    if missing := [name for name in wanted if name not in forms]:
        inquiry.warn(
            "PARTIAL_RESULTS", "", f"The page could not be read as {' or '.join(missing)}."
        )
    return forms


def _warning(inquiry: Inquiry) -> Json:
    return (
        {"warning": " ".join(each.message for each in inquiry.warnings)} if inquiry.warnings else {}
    )


def _scrape_failure(error: PageError) -> Exception:
    if error.tag.endswith("TIMEOUT"):
        return ApiError(408, "SCRAPE_TIMEOUT", str(error))
    # Firecrawl answers 500 for whatever is the site's own failure.
    return error if error.tag in PAGE_STATUSES else ApiError(500, error.tag, str(error))
