"""SearXNG's JSON API, for platforms that know no other."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

from aiohttp import web

from gateway.api.calls import Call, needs
from gateway.api.wire import json_response, read_body
from gateway.exa.operations import perform
from gateway.exa.requests import Json
from gateway.providers.shapes import MAX_RESULTS
from gateway.search.errors import BadRequest
from gateway.times import stamp

ROUTES = (
    "/{before:/*}searxng{after:(?:/+search)*/*}",
    "/{before:/*}searxng/k/{key}{after:(?:/+search)*/*}",
)
"""Some clients add `/search` to the URL that they are given, and some do not."""

DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}

_PAGE_SIZE = 10
_CATEGORIES = {"news": "news", "images": "images", "science": "publication"}
_COUNTRY = re.compile(r"[a-z]{2,3}[-_]([A-Za-z]{2})")
# These clients give up after five or ten seconds.
_DATE_CHECK_MILLISECONDS = 2000


def days_ago(days: int) -> str:
    return stamp(datetime.now(UTC) - timedelta(days=days))


@needs("search", name="/searxng/search")
async def searxng(call: Call) -> web.Response:
    request = call.request
    form = await read_body(request) if request.content_type.endswith("urlencoded") else b""
    asked = dict(request.query) | dict(parse_qsl(form.decode(errors="replace")))
    if not (query := asked.get("q", "").strip()):
        raise BadRequest("No query. Send it as q.")
    page, reply = _page_number(asked.get("pageno") or "1"), Json(results=[])
    if page * _PAGE_SIZE <= MAX_RESULTS:
        reply = await perform(call.inquiry, "/search", _as_search(query, page, asked))
    ranked = list(enumerate(reply["results"], 1))[(page - 1) * _PAGE_SIZE :]
    return json_response(
        {
            "query": query,
            "results": [_result(rank, each, reply) for rank, each in ranked],
            "answers": [],
            "corrections": [],
            "infoboxes": [],
            "suggestions": [],
            "unresponsive_engines": [*call.inquiry.skipped_in("search").items()],
            "warnings": reply.get("warnings", []),
        }
    )


def _page_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and (digits := text.lstrip("0"))):
        raise BadRequest("pageno counts from 1.")
    return int(digits[:9])


def _as_search(query: str, page: int, asked: dict[str, str]) -> Json:
    """`engines` is not heeded: the operator chooses who is asked."""
    if (span := asked.get("time_range")) and span not in DAYS:
        raise BadRequest(f"time_range is one of {', '.join(DAYS)}.")
    category = asked.get("categories", "").strip()[:100]
    category = "" if "general" in category else category
    country = _COUNTRY.fullmatch(asked.get("language", ""))
    return {
        "query": query,
        "numResults": page * _PAGE_SIZE,
        "category": _CATEGORIES.get(category, category),
        "userLocation": country and country[1],
        "moderation": asked.get("safesearch") == "2",
        "startPublishedDate": days_ago(DAYS[span]) if span else None,
        "contents": {"livecrawlTimeout": _DATE_CHECK_MILLISECONDS},
    }


def _result(rank: int, result: Json, reply: Json) -> Json:
    return {
        "url": result["url"],
        "title": result["title"],
        "content": result.get("snippet", ""),
        "publishedDate": result.get("publishedDate"),
        "img_src": result.get("image") or "",
        "score": round(1 / rank, 4),
        "engine": reply["provider"],
        "engines": [reply["provider"]],
        "category": "general",
    }
